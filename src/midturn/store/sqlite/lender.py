"""Lets the store's threads run beside an event loop that never rests."""

import asyncio
import time

CHECK_SECONDS = 0.002
CHECK_WHEN_IDLE_SECONDS = 0.01
SLICE_SECONDS = 0.0001
MAX_SLICES = 8


class Lender:
    """While any `with` block is open, a busy loop pauses now and then to lend out the GIL.

    apsw drops the GIL around every call into SQLite. A busy loop drops it for a moment on each
    round and takes it straight back, which also restarts the timer that would force a handover.
    Unaided, one commit can then take seconds.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._open = 0
        self._timer: asyncio.TimerHandle

    def __enter__(self) -> None:
        self._open += 1
        if self._open == 1:
            self._check_in(CHECK_SECONDS)

    def __exit__(self, *_: object) -> None:
        self._open -= 1
        if not self._open:
            self._timer.cancel()

    def _check_in(self, seconds: float) -> None:
        self._timer = self._loop.call_later(seconds, self._check, time.thread_time() + seconds / 4)

    def _check(self, busy_from: float) -> None:
        if time.thread_time() < busy_from:
            return self._check_in(CHECK_WHEN_IDLE_SECONDS)
        for _ in range(MAX_SLICES):
            used = time.process_time()
            time.sleep(SLICE_SECONDS)
            if time.process_time() - used < SLICE_SECONDS / 2:  # done, or waiting for the disk
                break
        return self._check_in(CHECK_SECONDS)
