"""The `find` tool."""

from typing import Annotated

from msgspec import Meta

from midturn.core.permission import Action
from midturn.tools import files
from midturn.tools.base import ToolContext, ToolOutput
from midturn.tools.typed import Arguments, Count, Folder, TypedTool, said
from midturn.tools.workspace import Workspace


class Find(Arguments, frozen=True):
    pattern: Annotated[str, Meta(max_length=1000, description="Such as *.py or src/**/*.{c,h}")]
    path: Folder = "."
    limit: Count = 1000


async def _assess(call: Find, workspace: Workspace) -> Action:
    return files.reading(workspace, call.path, f"find {call.pattern!r} in")


async def _run(call: Find, context: ToolContext) -> ToolOutput:
    from midturn.tools.builtin.search import search

    return said(await search(context, call.pattern, call.limit) or "No matches.")


TOOL = TypedTool(
    "find",
    "List the files and folders that match a glob, at any depth, except what .gitignore names.",
    Find,
    _assess,
    _run,
    group="read",
)
