"""Keeping a command from creating a protected path that does not exist yet.

A mount needs something to cover, so a placeholder stands there while any command runs. What cannot
have one is put right afterwards. This file is also a program, which tidies up for an owner that
was killed, so it imports only the standard library.
"""

import contextlib
import fcntl
import json
import os
import shutil
import stat
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

MARK = stat.S_ISVTX  # tells any process that this is a placeholder
OPEN = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_WAIT_FOR_DEATH = "trap '' HUP INT TERM; read -r _ || exec \"$@\""


class Guard:
    """`held` has each placeholder's text, or None for a folder. `watched` has each symlink's
    target, or None where nothing may appear; what does is moved into `aside`.
    """

    def __init__(
        self, held: Mapping[str, str | None], watched: Mapping[str, str | None], aside: str
    ) -> None:
        self._held, self._watched, self._aside = held, watched, aside
        self._locks: dict[str, tuple[int, bool]] = {}
        self._janitor: subprocess.Popen[bytes] | None = None

    def start(self, program: Sequence[str]) -> None:
        job = json.dumps([self._held, self._watched, self._aside])
        self._janitor = subprocess.Popen(
            ["/bin/sh", "-c", _WAIT_FOR_DEATH, "midturn-guard", *program, job],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={},
            start_new_session=True,
        )
        for path, content in self._held.items():
            while not self._hold(path, content):
                pass

    def finish(self) -> list[str]:
        """Remove the placeholders that no other command needs. Gives the paths put right."""
        try:
            undone = [path for path, link in self._watched.items() if self._put_right(path, link)]
        finally:
            for path, content in self._held.items():
                with contextlib.suppress(OSError):
                    self._release(path, content)
            if self._janitor:
                self._janitor.communicate(b"\n")
        return undone

    def _hold(self, path: str, content: str | None) -> bool:
        """False when another command removed it just then."""
        try:
            _create(Path(path), content)
            created = True
        except FileExistsError:
            created = False
        except OSError:
            if os.access(Path(path).parent, os.W_OK) or _owned(Path(path).parent):
                raise
            return True  # the command cannot create it either
        with contextlib.suppress(FileNotFoundError), contextlib.ExitStack() as failing:
            lock = os.open(path, OPEN)
            failing.callback(os.close, lock)
            fcntl.flock(lock, fcntl.LOCK_SH)
            if os.path.samestat(os.fstat(lock), os.lstat(path)):
                self._locks[path] = lock, created
                failing.pop_all()
        return path in self._locks

    def _release(self, path: str, content: str | None) -> None:
        lock, created = (
            self._locks.pop(path) if path in self._locks else (os.open(path, OPEN), False)
        )
        try:
            # Removing it would also take away the mount in another command's sandbox.
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            status = os.fstat(lock)
            if not (created or status.st_mode & MARK) or not os.path.samestat(
                status, os.lstat(path)
            ):
                return
            if content is None and not any(Path(path).iterdir()):
                Path(path).rmdir()
            elif content is not None and os.read(lock, 100) == content.encode():
                Path(path).unlink()
            else:  # someone outside the sandbox has taken it into use
                os.fchmod(lock, stat.S_IMODE(status.st_mode) & ~MARK)
        finally:
            os.close(lock)

    def _put_right(self, name: str, link: str | None) -> bool:
        path = Path(name)
        present = os.path.lexists(path)
        if (link is None and not present) or (path.is_symlink() and os.readlink(path) == link):  # noqa: PTH115
            return False
        if present:
            # What lies behind a symlink on the way there is not the command's work.
            planted = next((above for above in reversed(path.parents) if above.is_symlink()), path)
            Path(self._aside).mkdir(0o700, parents=True, exist_ok=True)
            shutil.move(planted, Path(self._aside, f"{time.time_ns()}-{planted.name}"))
        if link is not None:
            path.symlink_to(link)
        return True


def is_free(path: Path) -> bool:
    """Whether there is nothing at `path`, or only a placeholder."""
    try:
        return bool(path.lstat().st_mode & MARK)
    except FileNotFoundError:
        return True


def _owned(path: Path) -> bool:
    return path.stat().st_uid == os.getuid() and not os.statvfs(path).f_flag & os.ST_RDONLY


def _create(path: Path, content: str | None) -> None:
    if content is None:
        path.mkdir(MARK | 0o755)
    else:
        with os.fdopen(
            os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, MARK | 0o644), "w"
        ) as file:
            file.write(content)


if __name__ == "__main__":
    time.sleep(0.5)  # the sandbox dies with its owner, but not in the same instant
    Guard(*json.loads(sys.argv[1])).finish()
