"""The one small process that ends its owner's children when the owner dies, however it dies."""

import contextlib
import itertools
import os
import subprocess
import sys
import threading
from collections.abc import Iterator

from midturn.process import tree

# A shell waits in a tenth of Python's memory. Its input ends when the kernel closes our end.
_SCRIPT = """
trap '' HUP INT TERM
live=' '
while read -r verb id; do
    case $verb in
        watch) live="$live$id " ;;
        forget) live="${live%% $id *} ${live#* $id }" ;;
    esac
done
[ "$live" = ' ' ] || exec "$@" $live
"""


class Warden:
    def __init__(self) -> None:
        self._start_afresh()
        os.register_at_fork(after_in_child=self._leave_to_parent)

    def _start_afresh(self) -> None:
        self._owner = os.urandom(8).hex() + "."
        self._serials = itertools.count()
        self._live: set[int | str] = set()
        self._lock = threading.Lock()  # event loops in several threads share one warden
        self._process: subprocess.Popen[bytes] | None = None

    def _leave_to_parent(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()
        self._start_afresh()

    @contextlib.contextmanager
    def spawning(self) -> Iterator[str]:
        """Give the mark of a new tree, and cover it for the moment in which it has no pid."""
        mark = f"{self._owner}{next(self._serials)}."
        self.watch(mark)
        try:
            yield mark
        finally:
            self.forget(mark)

    def watch(self, leader: int | str) -> None:
        with self._lock:
            self._tell(f"watch {leader}\n")
            self._live.add(leader)

    def forget(self, leader: int | str) -> None:
        with self._lock:
            self._tell(f"forget {leader}\n")
            self._live.remove(leader)

    def _tell(self, line: str) -> None:
        if self._process is None or self._process.poll() is not None:
            sweep = [sys.executable, "-I", "-S", tree.__file__, self._owner]
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _SCRIPT, "midturn-warden", *sweep],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                cwd="/",
                env={},
                start_new_session=True,
            )
            line = "".join(f"watch {leader}\n" for leader in self._live) + line
        assert self._process.stdin
        self._process.stdin.write(line.encode())


WARDEN = Warden()
