"""The `write` tool."""

from functools import partial

from msgspec.structs import replace

from midturn.core.permission import Action
from midturn.tools import files
from midturn.tools.base import ToolContext, ToolOutput
from midturn.tools.diff import CUT, Change, unified
from midturn.tools.typed import Arguments, FilePath, TypedTool, said
from midturn.tools.workspace import Workspace

MAX_COMPARED = 4 * 1024 * 1024  # bytes of the old file


class Write(Arguments, frozen=True):
    path: FilePath
    content: str


async def _assess(call: Write, workspace: Workspace) -> Action:
    action = await files.in_thread(partial(workspace.writing, call.path))
    if action.reach == "secret" or not action.path:
        return action  # a diff would show it
    diff = await files.in_thread(partial(_diff, action.path, call.content, workspace))
    return replace(action, diff=diff)


async def _run(call: Write, context: ToolContext) -> ToolOutput:
    path, workspace = files.target(context), context.workspace

    def write() -> ToolOutput:
        data = call.content.encode(errors="replace")
        with files.changing(path), files.explained("write", path, workspace):
            diff = _diff(path, call.content, workspace)
            files.replace(path, [data])
        return said(f"Wrote {len(data)} bytes to {workspace.shown(path)}.", diff=diff)

    return await files.in_thread(write)


def _diff(path: str, content: str, workspace: Workspace) -> str:
    old, size = "", 0
    with files.explained("write", path, workspace):
        try:
            with files.opened_file(path) as (file, size):
                data = file.read(MAX_COMPARED)
            if "\ufffd" in content:  # what `read` shows for bytes that are not UTF-8
                files.check_utf8(data)
            old = data.decode(errors="replace")
        except FileNotFoundError:
            pass
    diff = unified(workspace.shown(path), old, [Change(0, len(old), content[:MAX_COMPARED])])
    return diff.removesuffix(CUT) + CUT if max(size, len(content)) > MAX_COMPARED else diff


TOOL = TypedTool(
    "write",
    "Create a file, with any missing folders, or replace all of one. To change a part, use edit.",
    Write,
    _assess,
    _run,
)
