"""Writing: results go to stdout, and everything else to stderr."""

import asyncio
import os
import select
import sys
import time
from typing import TextIO

from midturn.cli.display.text import unpainted
from midturn.core.text import json_of

_ERASE_LINE = "\r\x1b[K"
MIN_COLUMNS = 40
FULL_PIPE_SECONDS = 0.005


class Screen:
    """The terminal's last line, which both streams and the spinner share."""

    def __init__(self) -> None:
        self.written_at = 0.0
        self.mid_line = False
        self._passing = False

    def write(self, stream: TextIO, text: str) -> None:
        if not text:
            return
        self.erase()
        if terminal := stream.isatty():
            self.written_at, self.mid_line = time.monotonic(), not text.endswith("\n")
        stream.write(text if terminal and coloured() else unpainted(text))
        stream.flush()

    def flash(self, text: str) -> None:
        """Show `text` until anything else is written."""
        if sys.stderr.isatty() and _capable() and not self.mid_line:
            sys.stderr.write(_ERASE_LINE + text)
            sys.stderr.flush()
            self._passing = True

    def erase(self) -> None:
        if self._passing:
            self._passing = False
            sys.stderr.write(_ERASE_LINE)
            sys.stderr.flush()


screen = Screen()


def say(*lines: str) -> None:
    """Write lines of safe text to stdout."""
    screen.write(sys.stdout, "".join(f"{line}\n" for line in lines))


def note(*lines: str) -> None:
    """Write lines of safe text to stderr."""
    start = "\n" if lines and screen.mid_line and sys.stderr.isatty() else ""
    screen.write(sys.stderr, start + "".join(f"{line}\n" for line in lines))


def say_json(value: object) -> None:
    say(json_of(value))


async def feed_json(value: object) -> None:
    """`say_json` for a stream, whose reader may stall: the event loop goes on meanwhile."""
    if sys.stdout.seekable() or sys.stdout.isatty():
        say_json(value)
        return
    left = memoryview(f"{json_of(value)}\n".encode())
    while left:
        if select.select([], [sys.stdout], [], 0)[1]:
            left = left[os.write(sys.stdout.fileno(), left[: select.PIPE_BUF]) :]
        else:
            await asyncio.sleep(FULL_PIPE_SECONDS)


def columns() -> int:
    import shutil

    return max(shutil.get_terminal_size().columns, MIN_COLUMNS)


def coloured() -> bool:
    """Whether a terminal should get any styling."""
    return _capable() and not os.environ.get("NO_COLOR")


def _capable() -> bool:
    return os.environ.get("TERM") != "dumb"
