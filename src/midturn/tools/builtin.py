"""The tools that the native agent has from the start."""

from midturn.tools import bash, edit, find, grep, ls, read, write
from midturn.tools.base import Tool

BUILTIN: dict[str, Tool] = {
    tool.name: tool
    for tool in (read.TOOL, write.TOOL, edit.TOOL, bash.TOOL, grep.TOOL, find.TOOL, ls.TOOL)
}
