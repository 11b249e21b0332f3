"""The real program in a pseudo-terminal, seen through a screen emulator."""

import asyncio
import fcntl
import os
import struct
import termios
from contextlib import asynccontextmanager, suppress

import pyte

from tests.support.cli import PROGRAM, started

PATIENCE_SECONDS = 30
ENTER, ESC, TAB, SHIFT_TAB, UP, DOWN = "\r", "\x1b", "\t", "\x1b[Z", "\x1b[A", "\x1b[B"
DIM, BLINK, NORMAL, STEADY = 2, 5, 22, 25


def ctrl(letter):
    return chr(ord(letter) - ord("a") + 1)


def pasted(text):
    return f"\x1b[200~{text}\x1b[201~"


class Screen(pyte.Screen):
    """It keeps what scrolls away. pyte has no dim text, so that is kept as blinking."""

    def __init__(self, columns, rows):
        super().__init__(columns, rows)
        self.scrollback = []

    def index(self):
        if self.cursor.y == self.lines - 1:
            self.scrollback.append(self.row(0))
        super().index()

    def row(self, number):
        cells = self.buffer[number]
        return "".join(cells[x].data for x in range(self.columns)).rstrip()

    def select_graphic_rendition(self, *codes, **_):
        meant = {DIM: [BLINK], NORMAL: [NORMAL, STEADY]}
        super().select_graphic_rendition(*(c for code in codes for c in meant.get(code, [code])))


class Window:
    def __init__(self, device, columns, rows):
        self.device, self.raw, self.process = device, bytearray(), None
        self.screen = Screen(columns, rows)
        self._stream, self._stirred = pyte.ByteStream(self.screen), asyncio.Event()
        self.resize(columns, rows)
        os.set_blocking(device, False)
        asyncio.get_running_loop().add_reader(device, self._read)

    @property
    def rows(self):
        return [self.screen.row(number) for number in range(self.screen.lines)]

    @property
    def text(self):
        """The scrollback and the screen."""
        return "\n".join([*self.screen.scrollback, *self.rows]).rstrip()

    @property
    def input(self):
        """The last row that starts with the prompt's mark, down to the rule under it."""
        return self.text.rpartition("\n❯")[2].partition("\n──")[0].strip()

    @property
    def footer(self):
        """What is under the input: any menu, the status line and any hint."""
        return self.text.rpartition("────\n")[2]

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.device, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    async def type(self, *keys):
        data = "".join(keys).encode()
        while data:
            with suppress(BlockingIOError):
                data = data[os.write(self.device, data) :]
            await asyncio.sleep(0)

    async def send(self, text):
        await self.type(text, ENTER)

    async def until(self, holds):
        """Wait for a whole frame of which `holds()` is true."""
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                while self._mid_frame() or not holds():
                    self._stirred.clear()
                    await self._stirred.wait()
        assert holds(), self.text

    async def shows(self, *texts):
        await self.until(lambda: all(text in self.text for text in texts))

    async def footer_shows(self, text):
        await self.until(lambda: text in self.footer)

    async def ready(self):
        await self.until(lambda: self.input.startswith("Ask anything"))

    async def exit_code(self):
        async with asyncio.timeout(PATIENCE_SECONDS):
            code = await self.process.wait()
        while self._read():
            pass
        return code

    def _mid_frame(self):
        return self.raw.rfind(b"\x1b[?2026h") > self.raw.rfind(b"\x1b[?2026l")

    def _read(self):
        with suppress(BlockingIOError):
            self.raw += (data := os.read(self.device, 65536))
            self._stream.feed(data)
            self._stirred.set()
            return data


@asynccontextmanager
async def in_window(*arguments, columns=80, rows=30, env=None, **how):
    ours, theirs = os.openpty()
    window = Window(ours, columns, rows)
    take_it = ("/bin/sh", "-c", f'exec "$@" <>{os.ttyname(theirs)} >&0 2>&0', "sh", *PROGRAM)
    env = {"TERM": "xterm-256color", "LANG": "C.UTF-8"} | (env or {})
    try:
        async with started(*arguments, program=take_it, env=os.environ | env, **how) as process:
            window.process = process
            yield window
    finally:
        asyncio.get_running_loop().remove_reader(ours)
        os.close(ours)
        os.close(theirs)
