"""Finding and ending every process that a child started.

The warden runs this file as a script once its owner is dead, so it imports nothing of midturn's.
"""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Collection, Iterator

# Inherited by every descendant, so it finds those that left both their session and their parent.
MARK = "SUPERVISED_TREE"
ORPHAN_GRACE = 1.0
KILL_ROUNDS = 100


def end(leaders: Collection[int], mark: str, grace: float, first_pid: int = 0) -> None:
    """SIGTERM the trees of these session leaders, wait up to `grace` seconds, SIGKILL the rest.

    `first_pid` spares the search of older processes, where pids cannot have come full circle.
    """
    alive = _members(leaders, mark, first_pid, set())
    _signal(leaders, alive, signal.SIGTERM)
    deadline, pause = time.monotonic() + grace, 0.001
    while alive and time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 2, 0.05)
        alive = _members(leaders, mark, first_pid, alive)
    for _ in range(KILL_ROUNDS):  # again and again, for a process may fork as it is killed
        if not alive:
            break
        _signal(leaders, alive, signal.SIGKILL)
        time.sleep(0.005)
        alive = _members(leaders, mark, first_pid, alive)


def _signal(groups: Collection[int], pids: Collection[int], number: int) -> None:
    """Signal each process once: many take a second SIGTERM as an order to skip their clean-up."""
    for pid in pids:
        with contextlib.suppress(OSError):
            if os.getpgid(pid) not in groups:
                os.kill(pid, number)
    for group in groups:
        with contextlib.suppress(OSError):
            os.killpg(group, number)


def _members(leaders: Collection[int], mark: str, first_pid: int, known: set[int]) -> set[int]:
    if sys.platform != "linux":
        return {leader for leader in leaders if _group_exists(leader)}
    marked = f"{MARK}={mark}".encode()
    found: list[int] = []
    children: dict[int, list[int]] = {}
    for pid in _pids_from(first_pid):
        fields = _read(f"/proc/{pid}/stat").rpartition(b") ")[2].split(maxsplit=4)
        if not fields or fields[0] in b"ZX":
            continue
        if pid in known or int(fields[3]) in leaders or marked in _read(f"/proc/{pid}/environ"):
            found.append(pid)
        else:
            children.setdefault(int(fields[1]), []).append(pid)
    for pid in found:
        found.extend(children.pop(pid, ()))
    return set(found)


def _pids_from(first: int) -> Iterator[int]:
    newest = int(_read("/proc/sys/kernel/ns_last_pid") or 0)
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())  # noqa: PTH208
    return (pid for pid in pids if pid >= first or newest < first)


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read()
    except OSError:  # it has ended, or is another user's
        return b""


def _group_exists(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except OSError:
        return False
    return True


if __name__ == "__main__":
    end({int(word) for word in sys.argv[2:] if word.isdigit()}, sys.argv[1], ORPHAN_GRACE)
