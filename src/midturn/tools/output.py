"""Output of any length in flat memory: its end for the model, and the whole of it in a file."""

import contextlib
import os
import re
import time
from pathlib import Path

from midturn.tools.files import MAX_BYTES, MAX_LINES
from midturn.tools.workspace import Workspace

MAX_SPILL = 32 * 1024 * 1024  # bytes in one file
MAX_SPILLS = 16  # files in one session

_TERMINAL_CODES = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\a\x1b\n]*(?:\a|\x1b\\)|[\0\x1b]|\r(?=\n)"


class Output:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._tail = b""
        self._spill: Path | None = None
        self._spilled = 0
        self.size = 0

    def add(self, data: bytes) -> None:
        self.size += len(data)
        if self.size > MAX_BYTES and self._spilled == 0:
            self._keep(self._tail + data)
        elif self.size - len(data) == self._spilled > 0:
            self._keep(data)
        self._tail = (
            data[-MAX_BYTES:] if len(data) >= MAX_BYTES else (self._tail + data)[-MAX_BYTES:]
        )

    def last(self, count: int) -> bytes:
        return self._tail[-count:]

    def text(self) -> str:
        """The end, after a note on where the rest is if this is not all."""
        lines = self._tail.removesuffix(b"\n").split(b"\n")
        if self.size <= MAX_BYTES and len(lines) <= MAX_LINES:
            return readable(self._tail.decode(errors="replace"))
        if self.size <= MAX_BYTES:
            self._keep(self._tail)
        lines = lines[1:][-MAX_LINES:] or lines  # the first may have lost its start
        end = b"\n".join(lines) + b"\n" * self._tail.endswith(b"\n")
        note = f"Only the end is shown, of {self.size:,} bytes."
        if self._spilled > 0:
            part = (
                "All of it is" if self._spilled == self.size else f"The first {self._spilled:,} are"
            )
            note += f" {part} in {self._spill}"
        return f"[{note}]\n{readable(end.decode(errors='replace'))}"

    def _keep(self, data: bytes) -> None:
        if not (data := data[: MAX_SPILL - self._spilled]):
            return
        try:
            self._spill = self._spill or self._new_spill()
            with self._spill.open("ab") as file:
                file.write(data)
            self._spilled += len(data)
        except OSError:  # a full disk costs the copy, not the command
            self._spilled = self._spilled or -1

    def _new_spill(self) -> Path:
        folder = self._workspace.scratch_folder("output")
        for old in sorted(folder.iterdir())[: 1 - MAX_SPILLS]:
            with contextlib.suppress(FileNotFoundError):
                old.unlink()
        return folder / f"{time.time_ns():x}{os.urandom(2).hex()}.txt"


def readable(text: str) -> str:
    return re.sub(_TERMINAL_CODES, "", text)


def ending_notes(code: int | None, signal: int | str | None) -> list[str]:
    """How a command ended, unless it succeeded."""
    if signal:
        return [f"Ended by signal {signal}."]
    return [f"Exit code {code}."] if code else []


def with_notes(output: str, notes: list[str]) -> str:
    """A command's result, whichever agent ran it."""
    if notes:
        return f"{output.rstrip()}\n\n[{' '.join(notes)}]".lstrip("\n")
    return output or "[No output.]"


def bounded(text: str, workspace: Workspace) -> str:
    """`text`, cut as a command's output is."""
    data = text.encode(errors="replace")
    if len(data) <= MAX_BYTES:
        return data.decode()
    output = Output(workspace)
    output.add(data)
    return output.text()
