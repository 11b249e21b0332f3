"""The tools that the native agent has from the start."""

from midturn.tools.base import Tool
from midturn.tools.builtin import bash, edit, find, grep, ls, read, write

BUILTIN: dict[str, Tool] = {
    tool.name: tool
    for tool in (read.TOOL, write.TOOL, edit.TOOL, bash.TOOL, grep.TOOL, find.TOOL, ls.TOOL)
}
