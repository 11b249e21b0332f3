"""The terminal: finished lines go to its scrollback, above the part that is drawn again."""

import os
import shutil
import sys
from collections.abc import Sequence
from typing import Any

from prompt_toolkit.application import Application
from prompt_toolkit.data_structures import Size
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.output.vt100 import Vt100_Output

from midturn.cli.chat.folding import fitted
from midturn.cli.display.output import coloured
from midturn.cli.display.remarks import remark
from midturn.cli.display.text import Style, unpainted

LEAST_COLUMNS = 12
BEGIN_FRAME, END_FRAME = "\x1b[?2026h", "\x1b[?2026l"  # a terminal that can, shows it at once


class Terminal(Vt100_Output):
    def __init__(self) -> None:
        depth = ColorDepth.DEPTH_4_BIT if coloured() else ColorDepth.DEPTH_1_BIT
        super().__init__(sys.stdout, _size, default_color_depth=depth, enable_cpr=False)
        self.prints = 0
        self._lines: list[str] = []
        self._app: Application[Any] | None = None
        self._in_frame = False

    @property
    def columns(self) -> int:
        return max(self.get_size().columns - 1, LEAST_COLUMNS)  # the last one makes some wrap

    @property
    def rows(self) -> int:
        return self.get_size().rows

    def print(self, lines: Sequence[str], *, apart: bool = True) -> None:
        """Add lines of safe text to the scrollback, after an empty one if they stand `apart`."""
        if lines:
            self.prints += 1
            self._lines += [""] * apart + fitted(lines, self.columns)
            self.redraw()

    def remark(self, label: str, text: str, style: Style = "yellow") -> None:
        self.print(remark(label, text, style, width=self.columns))

    def redraw(self) -> None:
        if self._app:
            self._app.invalidate()

    def host(self, app: Application[Any]) -> None:
        self._app = app
        app.before_render += self._begin_frame
        app.after_render += self._end_frame

    def drain(self) -> None:
        """Write what was printed, where the cursor is."""
        self.write_raw(as_wanted("".join(f"{line}\r\n" for line in self._lines)))
        self._lines = []
        self.flush()

    def flush(self) -> None:
        if not self._in_frame:  # one write a frame: no flicker, and no moment without paste mode
            super().flush()

    def _begin_frame(self, app: Application[Any]) -> None:
        os.set_blocking(0, True)  # the event loop unsets this, for stdout and the shell too
        self._in_frame = True
        self.write_raw(BEGIN_FRAME)
        if self._lines:
            app.renderer.erase()
            self.drain()

    def _end_frame(self, _: Application[Any]) -> None:
        self._in_frame = False
        self.write_raw(END_FRAME)
        self.flush()


def as_wanted(text: str) -> str:
    return text if coloured() else unpainted(text)


def _size() -> Size:
    try:
        columns, rows = os.get_terminal_size(1)  # COLUMNS would not follow a resize
    except OSError:
        columns = rows = 0
    return Size(rows, columns) if rows and columns else Size(*shutil.get_terminal_size()[::-1])
