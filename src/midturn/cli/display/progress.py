"""A sign of life while the terminal would otherwise be still."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from midturn.cli.display.output import columns, screen
from midturn.cli.display.text import one_line

FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
FRAME_SECONDS = 0.125
STILL_SECONDS = 1.0


@contextmanager
def progress(doing: str | Callable[[], str]) -> Iterator[None]:
    """Spin on stderr, if that is a terminal, whenever the block has written nothing for a while."""
    loop, began = asyncio.get_running_loop(), time.monotonic()
    timer: asyncio.TimerHandle

    def draw() -> None:
        nonlocal timer
        still = time.monotonic() - max(began, screen.written_at)
        if still >= STILL_SECONDS:
            frame = FRAMES[int(still / FRAME_SECONDS) % len(FRAMES)]
            text = one_line(doing if isinstance(doing, str) else doing(), columns() - 12)
            screen.flash(f"{frame} {text} {still:.0f}s")
        timer = loop.call_later(FRAME_SECONDS, draw)

    timer = loop.call_later(STILL_SECONDS, draw)
    try:
        yield
    finally:
        timer.cancel()
        screen.erase()
