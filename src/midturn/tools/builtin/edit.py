"""The `edit` tool."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from functools import partial
from itertools import pairwise
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from midturn.core.permission import Action
from midturn.tools import files
from midturn.tools.base import ToolContext, ToolError, ToolOutput
from midturn.tools.builtin.matching import Document
from midturn.tools.diff import Change, applied, pieces, unified
from midturn.tools.typed import Arguments, FilePath, TypedTool, said, tidied
from midturn.tools.workspace import Workspace

MAX_SIZE = 128 * 1024 * 1024  # bytes


class Replacement(Arguments, frozen=True):
    old_text: Annotated[str, Meta(min_length=1, description="As it is in the file")]
    new_text: str
    replace_all: Annotated[bool, Meta(description="Else old_text must be there once")] = False


class Edit(Arguments, frozen=True):
    path: FilePath
    edits: Annotated[list[Replacement], Meta(min_length=1, max_length=1000)]


def _tidy(arguments: dict[str, Any]) -> dict[str, Any]:
    """Models also give one edit without its list, or the list as JSON text."""
    arguments = tidied(arguments)
    single = {key: arguments.pop(key) for key in Replacement.__struct_fields__ if key in arguments}
    edits = arguments.get("edits", [])
    if isinstance(edits, str):
        edits = msgspec.json.decode(edits)
    edits = [*(edits if isinstance(edits, list) else [edits]), *([single] if single else [])]
    return {**arguments, "edits": [tidied(e) if isinstance(e, dict) else e for e in edits]}


async def _assess(call: Edit, workspace: Workspace) -> Action:
    action = await files.in_thread(partial(workspace.writing, call.path, "edit"))
    if action.reach == "secret" or not action.path:
        return action  # a diff, or even an error, would tell what it holds
    *_, diff = await files.in_thread(partial(_planned, call, action.path, workspace))
    return replace(action, diff=diff)


async def _run(call: Edit, context: ToolContext) -> ToolOutput:
    path, workspace = files.target(context), context.workspace

    def edit() -> ToolOutput:
        with files.changing(path), files.explained("edit", path, workspace):
            text, changes, diff = _planned(call, path, workspace)
            files.replace(path, pieces(text, changes, 0, len(text)))
        return said(f"Edited {workspace.shown(path)}.", diff=diff)

    return await files.in_thread(edit)


def _planned(call: Edit, path: str, workspace: Workspace) -> tuple[bytes, list[Change[bytes]], str]:
    """The file's text, the changes to it, and their diff."""
    with files.explained("edit", path, workspace), files.opened_file(path) as (file, size):
        if size > MAX_SIZE:
            raise OSError(f"it is over {MAX_SIZE // 2**20} MiB; use bash")
        text = file.read()
        if text.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            raise OSError("it is UTF-16; use iconv in bash")
        changes = _changes(text, call.edits)
        if not all(change.text.isascii() for change in changes):
            files.check_utf8(text)
    if all(text[start:end] == new for start, end, new in changes):
        raise ToolError("Nothing was changed: new_text gives what the file already has.")
    return text, changes, unified(workspace.shown(path), text, changes)


def _changes(text: bytes, edits: list[Replacement]) -> list[Change[bytes]]:
    document = Document(text)
    if not text.endswith(b"\n") and any(edit.old_text.endswith("\n") for edit in edits):
        # The last line may be quoted with the end that it lacks.
        document = Document(text + document.line_end(len(text)))
    matches = []
    for index, edit in enumerate(edits):
        old, new = edit.old_text.encode(errors="replace"), edit.new_text.encode(errors="replace")
        try:
            found = document.changes(old, new, everywhere=edit.replace_all)
        except ToolError as error:
            raise ToolError(f"Nothing was changed. edits[{index}]: {error}") from None
        matches += [(match, index) for match in found]
    matches.sort()
    for (earlier, first), (later, second) in pairwise(matches):
        if earlier[-1].end > later[0].start:
            raise ToolError(
                f"Nothing was changed: edits[{first}] and edits[{second}] overlap. Make them one."
            )
    changes = [change for match, _ in matches for change in match]
    last, _ = matches[-1]
    if last[-1].end > len(text):
        tail = re.sub(rb"\r?\n\Z", b"", applied(document.text, last, last[0].start))
        changes[-len(last) :] = [Change(last[0].start, len(text), tail)]
    return changes


TOOL = TypedTool(
    "edit",
    "Replace parts of a file. Every old_text is looked for in the file as it is now, not after "
    "the earlier edits; they must not overlap. All the edits are made, or none.",
    Edit,
    _assess,
    _run,
    tidy=_tidy,
)
