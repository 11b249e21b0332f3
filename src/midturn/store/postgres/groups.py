"""Writes to PostgreSQL that wait at the same time share one transaction."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from midturn.store.driver import T, Transaction
from midturn.store.postgres.line import InDoubt, Outage

WRITERS = 2  # so that a group which waits for a lock does not hold up the rest
MAX_GROUP = 256

Apply = Callable[[list[Transaction[Any]], float], Awaitable[list[Any]]]


class _Write(NamedTuple):
    transaction: Transaction[Any]
    session_id: str | None
    deadline: float
    future: asyncio.Future[Any]


class Groups:
    """`apply` commits transactions as one, trying until a deadline, and gives their results."""

    def __init__(self, apply: Apply) -> None:
        self._apply = apply
        self._waiting: list[_Write] = []
        self._writing: set[str | None] = set()  # the sessions that have a write under way
        self._writers: list[asyncio.Task[None]] = []
        self._begun: list[float] = []  # when each group that is under way began

    async def write(
        self, transaction: Transaction[T], session_id: str | None, deadline: float
    ) -> T:
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Write(transaction, session_id, deadline, future))
        self._writers = [writer for writer in self._writers if not writer.done()]
        if len(self._writers) < WRITERS:
            self._writers.append(asyncio.create_task(self._serve()))
        return await future

    def waited(self, seconds: float) -> bool:
        """Whether a group has been under way for so long."""
        return any(time.monotonic() - begun > seconds for begun in self._begun)

    async def drain(self) -> None:
        if self._writers:
            await asyncio.wait(self._writers)

    async def _serve(self) -> None:
        while group := self._next_group():
            self._begun.append(begun := time.monotonic())
            await self._commit(group)
            self._begun.remove(begun)
            self._writing -= {write.session_id for write in group}

    def _next_group(self) -> list[_Write]:
        """The oldest writes, but of each session only one at a time."""
        group: list[_Write] = []
        waiting, self._waiting = self._waiting, []
        for write in waiting:
            if len(group) == MAX_GROUP or (write.session_id and write.session_id in self._writing):
                self._waiting.append(write)
            else:
                group.append(write)
                self._writing.add(write.session_id)
        # Nodes that want the same rows lock them in the same order.
        return sorted(group, key=lambda write: write.session_id or "")

    async def _commit(self, group: list[_Write]) -> None:
        deadline = min(write.deadline for write in group)
        try:
            results = await self._apply([write.transaction for write in group], deadline)
        except InDoubt as error:
            _fail(group, error)
        except Outage as error:
            now = time.monotonic()
            _fail([write for write in group if write.deadline <= now], error)
            if patient := [write for write in group if write.deadline > now]:
                await self._commit(patient)
        except Exception as error:
            if len(group) == 1:
                _fail(group, error)
            else:  # nothing was stored, and halving finds the one at fault
                await self._commit(group[: len(group) // 2])
                await self._commit(group[len(group) // 2 :])
        else:
            for write, result in zip(group, results, strict=True):
                if not write.future.cancelled():
                    write.future.set_result(result)


def _fail(group: list[_Write], error: Exception) -> None:
    for write in group:
        if not write.future.cancelled():
            write.future.set_exception(error)
