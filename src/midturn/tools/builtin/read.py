"""The `read` tool."""

from functools import partial
from typing import Annotated, BinaryIO

from msgspec import Meta

from midturn.core.permission import Action
from midturn.tools import files, images
from midturn.tools.base import ToolContext, ToolError, ToolOutput
from midturn.tools.builtin.progress import reporting
from midturn.tools.files import MAX_BYTES, MAX_LINES
from midturn.tools.typed import Arguments, Count, FilePath, TypedTool, said
from midturn.tools.workspace import Workspace

SMALL = 256 * 1024  # bytes; read in less time than a thread takes to answer
MAX_COUNTED = 64 * 1024 * 1024  # bytes after the part shown, whose lines are worth counting
MAX_SKIPPED = 4 * 1024**3  # bytes before it


class Read(Arguments, frozen=True):
    path: FilePath
    offset: Annotated[int, Meta(ge=0, description="The first line to show, from 1")] = 1
    limit: Annotated[Count, Meta(description="How many lines")] = MAX_LINES


async def _assess(call: Read, workspace: Workspace) -> Action:
    return files.reading(workspace, call.path)


async def _run(call: Read, context: ToolContext) -> ToolOutput:
    path = files.target(context)
    with files.explained("read", path, context.workspace), files.opened_file(path) as (file, size):
        head = file.read(1024)
        file.seek(0)
        if images.SIGNATURE.match(head):
            return ToolOutput(await files.in_thread(partial(images.prepared, file)))
        if b"\0" in head:
            raise OSError(f"it is binary or UTF-16 ({size:,} bytes), not UTF-8 text or an image")
        page = partial(_page, file, size, max(call.offset, 1), min(call.limit, MAX_LINES))
        if size <= SMALL:
            return said(page())
        async with reporting(context, lambda: f"{file.tell():,} bytes so far"):
            return said(await files.in_thread(page))


def _page(file: BinaryIO, size: int, first: int, limit: int) -> str:
    skipped = _skip(file, first - 1)
    start = file.tell()
    data = file.read(MAX_BYTES + 1)
    if not data:
        if first == 1:
            return "[The file is empty.]"
        raise ToolError(f"offset {first} is past the end: the file has {skipped} lines")
    if len(data) <= MAX_BYTES and data.count(b"\n", 0, -1) < limit:
        return _text(data)

    lines = data[:MAX_BYTES].split(b"\n", limit)[:-1]
    if not lines:
        return (
            f"{_text(data[:MAX_BYTES])}\n\n[Line {first} is cut at {MAX_BYTES} bytes. For the rest "
            f"of it, use bash: tail -c +{start + MAX_BYTES + 1} FILE | head -c {MAX_BYTES}. "
            f"The next line is offset={first + 1}.]"
        )
    shown = b"\n".join(lines) + b"\n"
    last, end = first + len(lines) - 1, file.seek(start + len(shown))
    total = last + _skip(file, size) if size - end <= MAX_COUNTED else f"a file of {size:,} bytes"
    return f"{_text(shown)}\n[Lines {first}-{last} of {total}. Continue with offset={last + 1}.]"


def _skip(file: BinaryIO, lines: int) -> int:
    """Move on by `lines`, and say how many there were."""
    passed, unfinished = 0, False
    while passed < lines and (chunk := file.read(SMALL)):
        if passed + (count := chunk.count(b"\n")) >= lines:
            file.seek(-len(chunk.split(b"\n", lines - passed)[-1]), 1)
            return lines
        if file.tell() > MAX_SKIPPED:
            raise ToolError(f"That offset is over {MAX_SKIPPED:,} bytes into the file; use bash")
        passed, unfinished = passed + count, not chunk.endswith(b"\n")
    return passed + unfinished


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")


TOOL = TypedTool(
    "read",
    "Read a text file, or look at an image (PNG, JPEG, GIF, WebP, BMP, TIFF). Text stops at "
    f"{MAX_LINES} lines or {MAX_BYTES // 1024} KiB, and the result then says how to continue.",
    Read,
    _assess,
    _run,
    group="read",
)
