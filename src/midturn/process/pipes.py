"""Byte streams, and the two ends of a pipe as such. asyncio's own streams fit the protocols too."""

import asyncio
import fcntl
import os
from contextlib import suppress
from typing import IO, Protocol

CHUNK = 64 * 1024
MAX_PIPE_BYTES = 1024 * 1024  # the most that Linux lets an ordinary user's pipe hold


class Reader(Protocol):
    async def read(self, n: int, /) -> bytes:
        """Up to `n` bytes; none at the end."""


class Writer(Protocol):
    def write(self, data: bytes, /) -> None: ...

    async def drain(self) -> None:
        """Wait until the other side has caught up. Raises `OSError` if it is gone."""

    def close(self) -> None: ...


class PipeReader:
    """Reads only when asked, so a fast writer waits and nothing piles up here."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._fd = file, file.fileno()
        self._loop = asyncio.get_running_loop()
        self._ready = asyncio.Event()
        self._left: int | None = None  # the most that is still to be read
        os.set_blocking(self._fd, False)

    async def read(self, n: int = CHUNK, /) -> bytes:
        while self._left is None:
            self._ready.clear()
            self._loop.add_reader(self._fd, self._ready.set)
            try:
                await self._ready.wait()
            finally:
                if not self._file.closed:
                    self._loop.remove_reader(self._fd)
            if self._left is None and (data := self._take(n)) is not None:
                return data
        data = self._take(min(n, self._left)) if self._left else None
        self._left = self._left - len(data) if data else 0
        return data or b""

    def _take(self, n: int) -> bytes | None:
        try:
            return os.read(self._fd, n)
        except BlockingIOError:
            return None

    def widen(self) -> bool:
        """Let the pipe hold `MAX_PIPE_BYTES`, if the system allows it."""
        with suppress(AttributeError, OSError):  # only Linux can, and within a user's quota
            return bool(fcntl.fcntl(self._fd, fcntl.F_SETPIPE_SZ, MAX_PIPE_BYTES))
        return False

    def finish(self) -> None:
        """End after what the pipe now holds, although someone may still have its other end."""
        if self._left is None:
            self._left = MAX_PIPE_BYTES
            self._ready.set()

    def close(self) -> None:
        self._left = 0
        self._ready.set()
        if not self._file.closed:
            self._loop.remove_reader(self._fd)
            self._file.close()


class PipeWriter:
    """Writes at once what the pipe takes, and the rest in order as it empties."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._fd = file, file.fileno()
        self._loop = asyncio.get_running_loop()
        self._unsent = bytearray()
        self._idle = asyncio.Event()
        self._idle.set()
        os.set_blocking(self._fd, False)

    def write(self, data: bytes, /) -> None:
        if not self._file.closed:
            self._unsent += data
            self._send()

    def _send(self) -> None:
        try:
            del self._unsent[: os.write(self._fd, self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self.close()
            return
        if self._unsent and self._idle.is_set():
            self._idle.clear()
            self._loop.add_writer(self._fd, self._send)
        elif not self._unsent and not self._idle.is_set():
            self._idle.set()
            self._loop.remove_writer(self._fd)

    async def drain(self) -> None:
        await self._idle.wait()
        if self._file.closed:
            raise BrokenPipeError("the pipe is closed")

    def close(self) -> None:
        """Close at once; `drain` first to keep what is unsent."""
        if not self._file.closed:
            self._loop.remove_writer(self._fd)
            self._file.close()
            self._unsent.clear()
            self._idle.set()
