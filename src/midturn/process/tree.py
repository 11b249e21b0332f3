"""Finding and ending every process that a child started.

The warden runs this file as a script once its owner is dead, so it imports nothing of midturn's.
"""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Callable, Collection, Iterator
from functools import partial

# Inherited by every descendant, so it finds those that left both their session and their parent.
MARK = "SUPERVISED_TREE"
ORPHAN_GRACE = 1.0
KILL_ROUNDS = 100
_STATE, _PARENT, _SESSION, _STARTED = 0, 1, 3, 19  # places in /proc/PID/stat, after the name


def end(leaders: Collection[int], mark: str, grace: float, first_pid: int = 0) -> None:
    """SIGTERM the trees of these session leaders, wait up to `grace` seconds, SIGKILL the rest.

    `first_pid` spares the search of older processes, where pids cannot have come full circle.
    """
    find = partial(_members, leaders, mark, first_pid)
    _signal(leaders, alive := find(set()), signal.SIGTERM)
    _outlast(leaders, alive, find, grace)


def end_detached(leader: int, mark: str, since: float, grace: float) -> None:
    """Kill what a tree has started in other sessions since `since`, unless it ends in `grace`."""

    def find(known: set[int]) -> set[int]:
        members = ((pid, _stat(pid)) for pid in _members({leader}, mark, 0, known))
        detached = ((pid, f) for pid, f in members if f and int(f[_SESSION]) != leader)
        return {pid for pid, fields in detached if int(fields[_STARTED]) >= tick}

    tick = int(since * os.sysconf("SC_CLK_TCK"))
    _outlast((), find(set()), find, grace)


def now() -> float:
    """By the clock that dates processes."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) if sys.platform == "linux" else 0


def _outlast(
    groups: Collection[int], alive: set[int], find: Callable[[set[int]], set[int]], grace: float
) -> None:
    deadline, pause = time.monotonic() + grace, 0.001
    while alive and time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 2, 0.05)
        alive = find(alive)
    for _ in range(KILL_ROUNDS):  # again and again, for a process may fork as it is killed
        if not alive:
            break
        _signal(groups, alive, signal.SIGKILL)
        time.sleep(0.005)
        alive = find(alive)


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
        if not (fields := _stat(pid)) or fields[_STATE] in b"ZX":
            continue
        ours = pid in known or int(fields[_SESSION]) in leaders
        if ours or marked in _read(f"/proc/{pid}/environ"):
            found.append(pid)
        else:
            children.setdefault(int(fields[_PARENT]), []).append(pid)
    for pid in found:
        found.extend(children.pop(pid, ()))
    return set(found)


def _stat(pid: int) -> list[bytes]:
    return _read(f"/proc/{pid}/stat").rpartition(b") ")[2].split(maxsplit=_STARTED + 1)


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
