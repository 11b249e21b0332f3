"""The `grep` tool."""

import re
from typing import Annotated

from msgspec import Meta

from midturn.core.permission import Action
from midturn.tools import files
from midturn.tools.base import ToolContext, ToolOutput
from midturn.tools.typed import Arguments, Count, Folder, TypedTool
from midturn.tools.workspace import Workspace

# Models write these as they would for grep, and Python would silently match something else.
_POSIX_CLASSES = {
    "[:alnum:]": "a-zA-Z0-9",
    "[:alpha:]": "a-zA-Z",
    "[:ascii:]": r"\x00-\x7f",
    "[:blank:]": r" \t",
    "[:cntrl:]": r"\x00-\x1f\x7f",
    "[:digit:]": "0-9",
    "[:graph:]": "!-~",
    "[:lower:]": "a-z",
    "[:print:]": " -~",
    "[:punct:]": r"!-/:-@\[-`{-~",
    "[:space:]": r"\s",
    "[:upper:]": "A-Z",
    "[:word:]": r"\w",
    "[:xdigit:]": "0-9a-fA-F",
}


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
    from midturn.tools.builtin.search import search

    pattern = re.escape(call.pattern) if call.literal else _in_python(call.pattern)
    return await search(context, call.glob, call.limit, (pattern, call.ignore_case, call.context))


def _in_python(pattern: str) -> str:
    return re.sub(r"\\.|\[:\w+:\]", lambda found: _POSIX_CLASSES.get(found[0], found[0]), pattern)


TOOL = TypedTool(
    "grep",
    "Search files for lines that match, shown as path:line:text. It passes over binary files, "
    "symlinks, and what .gitignore names.",
    Grep,
    _assess,
    _run,
    group="read",
)
