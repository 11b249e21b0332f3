"""Who is alive on this machine: an owner lives exactly while it holds its file's flock."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from midturn.settings.home import private_folder

_descriptors: set[int] = set()


def _drop_inherited() -> None:
    """A forked child shares the lock, and would keep its dead parent alive."""
    while _descriptors:
        os.close(_descriptors.pop())


os.register_at_fork(after_in_child=_drop_inherited)


class Locks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: dict[str, int] = {}

    def _file(self, owner_id: str) -> Path:
        return self._folder / owner_id.encode().hex()

    def hold(self, owner_id: str) -> None:
        private_folder(self._folder)
        while owner_id not in self._held:
            descriptor = os.open(self._file(owner_id), os.O_RDWR | os.O_CREAT, 0o600)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            if os.fstat(descriptor).st_nlink:
                _descriptors.add(descriptor)
                self._held[owner_id] = descriptor
            else:  # it was swept before it was locked
                os.close(descriptor)

    def alive(self, owner_id: str) -> bool:
        if owner_id in self._held:
            return True
        with _probe(self._file(owner_id)) as locked:
            return locked

    def sweep(self) -> None:
        for file in self._folder.iterdir():
            with _probe(file) as locked:
                if not locked:
                    file.unlink(missing_ok=True)

    def drop(self) -> None:
        while self._held:
            owner_id, descriptor = self._held.popitem()
            with suppress(OSError):
                self._file(owner_id).unlink()
            _descriptors.discard(descriptor)
            os.close(descriptor)


@contextmanager
def _probe(file: Path) -> Iterator[bool]:
    """Whether an owner holds it. Probes share the lock, so that none takes another for an owner."""
    try:
        opened = file.open("rb", buffering=0)
    except FileNotFoundError:
        yield False
        return
    with opened:
        try:
            fcntl.flock(opened, fcntl.LOCK_SH | fcntl.LOCK_NB)
            locked = False
        except BlockingIOError:
            locked = True
        yield locked
