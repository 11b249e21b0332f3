"""Cutting a byte stream into lines of bounded length."""

from collections.abc import AsyncIterator

from midturn.core.errors import LimitReached
from midturn.process.pipes import CHUNK, Reader

MAX_LINE = 64 * 1024 * 1024


async def read_lines(reader: Reader, limit: int = MAX_LINE) -> AsyncIterator[list[bytes]]:
    """The lines that each read completes, without their ends. Raises `LimitReached`."""
    unfinished: list[bytes] = []
    size = 0
    while chunk := await reader.read(min(CHUNK, limit)):
        *lines, rest = chunk.split(b"\n")
        size += len(lines[0] if lines else rest)
        if size > limit:
            raise LimitReached(f"a line is longer than the limit of {limit:,} bytes")
        if lines:
            lines[0] = b"".join([*unfinished, lines[0]])
            unfinished, size = [], len(rest)
            yield lines
        unfinished.append(rest)
    if size:
        yield [b"".join(unfinished)]
