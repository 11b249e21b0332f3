"""A peer whose other side is a child process."""

import asyncio
import contextlib
from typing import Self

from midturn.process.child import Child
from midturn.process.frames import JSON_RPC, Dialect
from midturn.process.peer import Peer

EXIT_WAIT = 1.0  # seconds from the end of its output to the exit that explains it


class Connection(Peer):
    """When either ends, so does the other, and errors say how the child exited."""

    def __init__(self, child: Child, name: str, dialect: Dialect = JSON_RPC) -> None:
        super().__init__(child.stdout, child.stdin, name=name, dialect=dialect)
        self.child = child
        self.ended = asyncio.create_task(self._end_child())  # done once the whole tree is gone

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.end()

    async def end(self) -> None:
        """Close, and wait until the child's whole tree is gone."""
        self.close(f"{self.name} was stopped")
        await asyncio.shield(self.ended)

    async def _end_child(self) -> None:
        await asyncio.shield(self.closed)
        await self.child.close()

    async def _why_gone(self) -> str:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.child.wait(), EXIT_WAIT)
        if self.child.returncode is None:
            return await super()._why_gone()
        return f"{self.name} {self.child.describe_exit()}"
