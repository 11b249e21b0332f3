"""The `grep` tool."""

import re
from typing import Annotated

from msgspec import Meta

from midturn.core.permission import Action
from midturn.tools import files
from midturn.tools.base import ToolContext, ToolOutput
from midturn.tools.typed import Arguments, Count, Folder, TypedTool, said
from midturn.tools.workspace import Workspace

_LINE_END = r"[\n\r]|(?<!\\)(?:\\\\)*\\[nr]"
_BY_LINES = "No matches. A pattern sees one line at a time, without its \\n or \\r\\n."


class Grep(Arguments, frozen=True):
    pattern: Annotated[str, Meta(max_length=10_000, description="A regex in Python's syntax")]
    path: Annotated[Folder, Meta(description="A folder or a file")] = "."
    glob: Annotated[str, Meta(max_length=1000, description="Such as *.{js,ts} or !*.md")] = ""
    ignore_case: bool = False
    literal: Annotated[bool, Meta(description="The pattern is plain text")] = False
    context: Annotated[int, Meta(ge=0, le=100, description="Lines around each match")] = 0
    limit: Count = 100


async def _assess(call: Grep, workspace: Workspace) -> Action:
    return files.reading(workspace, call.path, f"grep {call.pattern!r} in")


async def _run(call: Grep, context: ToolContext) -> ToolOutput:
    from midturn.tools.builtin.scan import without_posix_classes
    from midturn.tools.builtin.search import search

    pattern = re.escape(call.pattern) if call.literal else without_posix_classes(call.pattern)
    found = await search(context, call.glob, call.limit, (pattern, call.ignore_case, call.context))
    return said(found or (_BY_LINES if re.search(_LINE_END, pattern) else "No matches."))


TOOL = TypedTool(
    "grep",
    "Search files for lines that match, shown as path:line:text. It passes over binary files, "
    "symlinks, and what .gitignore names.",
    Grep,
    _assess,
    _run,
    group="read",
)
