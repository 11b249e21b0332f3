"""`midturn.import_session()` and `midturn.export_session()`, for any runtime."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from msgspec import Struct

from midturn.core.arguments import checked
from midturn.core.errors import Conflict, InvalidInput, LimitReached
from midturn.core.patch import one_of
from midturn.core.status import Status
from midturn.session.interface import Runtime

if TYPE_CHECKING:
    from midturn.transfer.reading import Reading

Format = Literal["jsonl", "markdown"]
FORMATS: tuple[Format, ...] = get_args(Format)
PAGE = 1000  # entries


class Imported(Struct, frozen=True):
    status: Status
    entries: int
    problems: list[str]  # what was left out of the file, each with the number of its line
    notices: list[str]  # how the session differs from what the file asked for


@checked
async def import_session(
    runtime: Runtime,
    file: str | os.PathLike[str],
    *,
    name: str | None = None,
    cwd: str | os.PathLike[str] | None = None,
    progress: Callable[[float], None] | None = None,
) -> Imported:
    """Make a new session of a JSONL file that Pi or `export_session` wrote.

    `progress` is called from another thread, with the share of the file that has been read.
    """
    read = await asyncio.to_thread(_read, Path(file).expanduser(), progress)
    notices = []
    if cwd is None and read.cwd and Path(read.cwd).is_absolute() and os.path.isdir(read.cwd):  # noqa: PTH112
        cwd = read.cwd
    elif cwd is None:
        cwd = Path.cwd()
        notices.append(f"its folder {(read.cwd or '')[:200]!r} is not here, so it works in {cwd}")
    folder = str(Path(cwd).expanduser().absolute())
    try:
        wanted = read.name if name is None else name
        status = await runtime.restore(folder, read.entries, read.leaf, name=wanted)
    except Conflict as taken:
        if name is not None or read.name is None:
            raise
        status = await runtime.restore(folder, read.entries, read.leaf)
        notices.append(f"{taken}, so this one has no name")
    if read.config and read.config.permission != (held := status.config.permission):
        notices.append(f"its permission is your default, {held}, and not {read.config.permission}")
    return Imported(status, len(read.entries), read.problems, notices)


@checked
async def export_session(runtime: Runtime, session: str, format: Format = "jsonl") -> str:
    """The whole tree as JSONL, or the active branch as Markdown. The session may be running."""
    return "".join([piece async for piece in exported(runtime, session, format)])


async def exported(runtime: Runtime, session: str, format: Format) -> AsyncIterator[str]:
    """The same, a page at a time."""
    pieces = {"jsonl": _jsonl, "markdown": _markdown}[one_of("format", format, FORMATS)]
    async for piece in pieces(runtime, await runtime.status(session)):
        yield piece


async def _jsonl(runtime: Runtime, status: Status) -> AsyncIterator[str]:
    from midturn.transfer.writing import first_line, last_line, to_jsonl

    yield first_line(status)
    after: str | None = "0"
    while after:
        page = await runtime.entries(status.id, after=after, limit=PAGE)
        yield await asyncio.to_thread(to_jsonl, [e for e in page.items if e.seq <= status.seq])
        after = page.next
    await runtime.status(status.id)  # had it just been deleted, the last page would be empty
    yield last_line(status)


async def _markdown(runtime: Runtime, status: Status) -> AsyncIterator[str]:
    from midturn.transfer.markdown import heading, to_markdown

    branch = await runtime.branch(status.id)
    yield heading(status)
    for at in range(0, len(branch), PAGE):
        yield await asyncio.to_thread(to_markdown, branch[at : at + PAGE])


def _read(path: Path, progress: Callable[[float], None] | None) -> "Reading":
    from midturn.transfer.reading import MAX_BYTES, check_size, read_session

    try:
        with path.open("rb") as file:
            check_size(os.fstat(file.fileno()).st_size)
            return read_session(file.read(MAX_BYTES + 1), progress)  # a pipe has no size
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None
    except (InvalidInput, LimitReached) as error:
        raise type(error)(f"{path}: {error}") from None
