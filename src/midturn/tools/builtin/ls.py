"""The `ls` tool."""

import heapq
import os
from functools import partial

from midturn.core.permission import Action
from midturn.tools import files
from midturn.tools.base import ToolContext, ToolOutput
from midturn.tools.files import MAX_BYTES
from midturn.tools.typed import Arguments, Count, Folder, TypedTool, said
from midturn.tools.workspace import Workspace


class Ls(Arguments, frozen=True):
    path: Folder = "."
    limit: Count = 500


async def _assess(call: Ls, workspace: Workspace) -> Action:
    return files.reading(workspace, call.path, "list")


async def _run(call: Ls, context: ToolContext) -> ToolOutput:
    path = files.target(context)
    with files.explained("list", path, context.workspace):
        return said(await files.in_thread(partial(_listing, path, call.limit)))


def _listing(path: str, limit: int) -> str:
    with files.opened(path) as folder, os.scandir(folder) as entries:
        names = [
            entry.name + ("@" if entry.is_symlink() else "/" if entry.is_dir() else "")
            for entry in entries
        ]
    shown, size = [], 0
    for name in heapq.nsmallest(limit, names, key=lambda name: (name.casefold(), name)):
        if (size := size + len(os.fsencode(name)) + 1) > MAX_BYTES:
            break
        shown.append(name)
    if len(shown) < len(names):
        shown.append(f"[{len(shown)} of {len(names)} entries. Raise limit, or use find.]")
    return "\n".join(shown) or "[The folder is empty.]"


TOOL = TypedTool(
    "ls",
    "List a folder, hidden entries too. A folder's name ends in /, and a symlink's in @.",
    Ls,
    _assess,
    _run,
    group="read",
)
