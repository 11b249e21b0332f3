"""Reading and writing the user's small files."""

import os
from pathlib import Path

from midturn.settings.home import private_folder


def write_private(path: Path, content: bytes, *, replace: bool = True) -> None:
    """Write all or nothing, durably, for its owner only. Without `replace`, the first wins."""
    if not path.parent.exists():
        private_folder(path.parent)
    draft = path.with_name(f".{path.name}.{os.urandom(6).hex()}")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if replace:
            draft.replace(path)
        else:
            path.hardlink_to(draft)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def read_start(path: Path, size: int) -> bytes | None:
    """Up to `size` bytes of a regular file, or None when nothing is there."""
    if not path.is_file():
        if os.path.lexists(path):  # a dead link, or a pipe or device that might never end
            raise OSError(0, "not a regular file")
        return None
    with path.open("rb") as file:
        return file.read(size)
