"""Opening exactly the file that was authorised, whatever has become of its symlinks since."""

import asyncio
import contextlib
import errno
import os
import stat
import threading
from codecs import getincrementaldecoder
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO, TypeVar

from midturn.core.messages import well_formed
from midturn.core.permission import Action
from midturn.tools.base import ToolContext, ToolError
from midturn.tools.diff import PIECE
from midturn.tools.workspace import Workspace

T = TypeVar("T")

MAX_LINES = 2000  # of any tool's output
MAX_BYTES = 50 * 1024

_STEP = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
_CHANGING = [threading.Lock() for _ in range(64)]


def reading(workspace: Workspace, path: str, verb: str = "read") -> Action:
    """Like `Workspace.reading`, but it also finds what a sandboxed command put in its /tmp."""
    if path.startswith("/tmp/") and not os.path.lexists(path):
        private = f"{workspace.temporary}{path.removeprefix('/tmp')}"
        if os.path.lexists(private):
            path = private
    return workspace.reading(path, verb)


def target(context: ToolContext) -> str:
    assert context.action.path, "the action did not come from this tool"
    return context.action.path


def changing(path: str) -> threading.Lock:
    """Held while a file is changed, for sessions in one process may share a folder."""
    return _CHANGING[hash(path) % len(_CHANGING)]


async def in_thread(work: Callable[[], T]) -> T:
    """A thread cannot be stopped, so a cancellation waits for it: nothing happens afterwards."""
    future = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        await asyncio.gather(future, return_exceptions=True)
        raise


@contextlib.contextmanager
def explained(verb: str, path: str, workspace: Workspace) -> Iterator[None]:
    """Turn the system's error into one for the model."""
    try:
        yield
    except OSError as error:
        why = error.strerror or str(error)
        if error.errno == errno.ELOOP:
            why = "its path has a loop of symlinks, or changed after it was authorised"
        elif error.errno == errno.ENOENT:
            why = f"it does not exist{_near(path, workspace)}"
        raise ToolError(well_formed(f"Cannot {verb} {workspace.shown(path)}: {why}")) from None


@contextlib.contextmanager
def opened(path: str) -> Iterator[int]:
    """A descriptor of the ordinary file or the folder at the resolved `path`."""
    with _parent(path) as (folder, name):
        _status(name, folder)  # merely to open a device or a FIFO can have an effect
        file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        yield file
    finally:
        os.close(file)


@contextlib.contextmanager
def opened_file(path: str) -> Iterator[tuple[BinaryIO, int]]:
    """The ordinary file at the resolved `path`, and its size."""
    with opened(path) as descriptor:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError("it is a folder")
        with open(descriptor, "rb", buffering=8192, closefd=False) as file:
            yield file, status.st_size


def check_utf8(data: bytes) -> None:
    """In pieces, as decoding a large file at once would hold up every other thread."""
    decode = getincrementaldecoder("utf-8")().decode
    try:
        for at in range(0, len(data), PIECE):
            decode(data[at : at + PIECE], at + PIECE >= len(data))
    except UnicodeError:
        raise OSError(
            "it is not UTF-8, and the new text has characters beyond ASCII that would damage it; "
            "edit around them, or use iconv in bash"
        ) from None


def replace(path: str, pieces: Iterable[bytes]) -> None:
    """Give the resolved `path` this content, all at once, keeping its mode and owner."""
    with _parent(path, create=True) as (folder, name):
        try:
            old = _status(name, folder)
        except FileNotFoundError:
            old = None
        if old and stat.S_ISDIR(old.st_mode):
            raise OSError("it is a folder")
        if old and not os.access(name, os.W_OK, dir_fd=folder):
            raise OSError("it is read-only")
        draft = f".midturn-{os.urandom(6).hex()}.tmp"
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        try:
            with os.fdopen(
                os.open(draft, flags, 0o600 if old else 0o666, dir_fd=folder), "wb"
            ) as file:
                file.writelines(pieces)
                file.flush()
                if old:
                    with contextlib.suppress(OSError):  # only root may give a file away
                        os.fchown(file.fileno(), old.st_uid, old.st_gid)
                    os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
                os.fsync(file.fileno())
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=folder)


def _status(name: str, folder: int) -> os.stat_result:
    status = os.lstat(name, dir_fd=folder)
    if stat.S_ISLNK(status.st_mode):
        raise OSError(errno.ELOOP, name)
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
        raise OSError("it is a device, a socket or a FIFO, not an ordinary file")
    return status


@contextlib.contextmanager
def _parent(path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
    """The folder that holds `path`, reached without following any symlink, and the last name."""
    *steps, name = path[1:].split("/")
    folder = os.open("/", _STEP)
    try:
        for step in steps:
            if create and not os.access(step, os.F_OK, dir_fd=folder):
                with contextlib.suppress(FileExistsError):
                    os.mkdir(step, dir_fd=folder)
            try:
                inner = os.open(step, _STEP, dir_fd=folder)
            except NotADirectoryError:
                _status(step, folder)
                raise OSError(f"{step} is not a folder") from None
            os.close(folder)
            folder = inner
        yield folder, name or "."
    finally:
        os.close(folder)


def _near(path: str, workspace: Workspace) -> str:
    from itertools import islice

    from midturn.core.errors import near_matches

    folder, _, name = path.rpartition("/")
    try:
        with opened(folder or "/") as descriptor, os.scandir(descriptor) as entries:
            near = near_matches(name, [entry.name for entry in islice(entries, 500)])
    except OSError:
        return ""
    shown = [workspace.shown(f"{folder}/{name}") for name in near]
    return f"; did you mean {' or '.join(shown)}?" if near else ""
