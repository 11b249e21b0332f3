"""Asking the person at the terminal, without holding up the event loop."""

import asyncio
import os
import sys
import termios
from contextlib import suppress

from midturn.cli.display.output import screen
from midturn.cli.display.text import paint

MAX_LINE_BYTES = 4096


class Keyboard:
    def __init__(self, device: str) -> None:
        self._device = device

    @classmethod
    def find(cls) -> "Keyboard | None":
        """The terminal that shows stderr, even when stdin is a pipe; not for a background job."""
        if not sys.stderr.isatty():
            return None
        with suppress(OSError):
            return cls("/dev/tty") if os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp() else None
        return cls(os.ttyname(sys.stdin.fileno())) if sys.stdin.isatty() else None

    async def ask(self, question: str) -> str:
        loop, typed = asyncio.get_running_loop(), asyncio.Event()
        # Opened anew, as the event loop makes it non-blocking, which stdout must not become.
        device = os.open(self._device, os.O_RDONLY | os.O_NOCTTY)
        try:
            termios.tcflush(device, termios.TCIFLUSH)  # what was typed ahead is not an answer
            screen.write(sys.stderr, paint(question, "bold"))
            loop.add_reader(device, typed.set)
            await typed.wait()
            line = os.read(device, MAX_LINE_BYTES).decode(errors="replace")
        finally:
            loop.remove_reader(device)
            os.close(device)
        screen.mid_line = not line.endswith("\n")
        return line.strip()
