"""The PostgreSQL driver. It rides out a restart, and applies each write exactly once."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, Self, cast

import asyncpg
from asyncpg import Connection

from midturn.core.errors import Conflict, MidturnError, StoreError
from midturn.store.driver import Query, Steps, T, Transaction
from midturn.store.lease import BEAT_SECONDS, LEASE_SECONDS, Lease
from midturn.store.line import Line, shown
from midturn.store.migrations import FORMAT, POSTGRES, migrate, stored_format
from midturn.store.protocol import Owner

LINES = 8
RETRY_SECONDS = 15
OPEN_SECONDS = 1
MIGRATION_LOCK = int.from_bytes(b"midturn")

_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"
# Each write raises its line's number in the same transaction. So a retry waits for the attempt
# before it, and changes no row if that one committed.
_BEGIN_ONCE = (
    _BEGIN + "; INSERT INTO writes VALUES ('{}', {}, now()) ON CONFLICT (line) DO UPDATE"
    " SET number = excluded.number, time = excluded.time WHERE writes.number < excluded.number"
)


class Postgres:
    def __init__(self, url: str) -> None:
        self.name = shown(url)
        self.files: tuple[str, ...] = ()
        self._lines = [Line(url) for _ in range(LINES)]
        self._free = self._lines.copy()
        self._turns = asyncio.Semaphore(LINES)
        self._own = Line(url)  # so that a heartbeat waits behind nothing
        self._lease: Lease | None = None
        self._heartbeat: asyncio.Task[None] | None = None
        self._writing: dict[object, asyncio.Task[Any]] = {}  # each session's newest write
        self._closed = False

    @classmethod
    async def open(cls, url: str) -> Self:
        driver = cls(url)
        try:
            await driver._on_line(lambda line: line.run(driver._prepare, OPEN_SECONDS))
        except BaseException:
            await driver.close()
            raise
        return driver

    async def _prepare(self, connection: Connection) -> None:
        if await _read(partial(stored_format, POSTGRES, self.name), connection) < FORMAT:
            await connection.execute(f"{_BEGIN}; SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
            if not await connection.fetch("SELECT FROM pg_namespace WHERE nspname = 'midturn'"):
                await connection.execute("CREATE SCHEMA midturn")
            await _run(migrate(POSTGRES, self.name), connection)
            await connection.execute("COMMIT")

    async def _on_line(self, work: Callable[[Line], Awaitable[T]]) -> T:
        async with self._turns:
            line = self._free.pop()
            try:
                return await work(line)
            finally:
                self._free.append(line)

    def _give_up_at(self) -> float:
        if self._closed:
            raise StoreError(f"the store {self.name} is closed")
        return time.monotonic() + RETRY_SECONDS

    async def read(self, transaction: Transaction[T]) -> T:
        deadline, work = self._give_up_at(), partial(_read, transaction)
        return await self._on_line(lambda line: line.run(work, deadline - time.monotonic()))

    async def write(self, transaction: Transaction[T], session_id: str | None = None) -> T:
        key, work = session_id or object(), partial(self._once, transaction, self._give_up_at())
        task = asyncio.create_task(self._after(self._writing.get(key), work))
        task.add_done_callback(partial(self._written, key))
        self._writing[key] = task
        return await asyncio.shield(task)

    async def _after(
        self, earlier: asyncio.Task[Any] | None, work: Callable[[Line], Awaitable[T]]
    ) -> T:
        if earlier:
            await asyncio.wait([earlier])
        return await self._on_line(work)

    def _written(self, key: object, task: asyncio.Task[Any]) -> None:
        if self._writing.get(key) is task:
            del self._writing[key]

    async def _once(self, transaction: Transaction[T], deadline: float, line: Line) -> T:
        line.writes += 1
        begin = _BEGIN_ONCE.format(line.id, line.writes)
        in_doubt: list[T] = []  # the result of the attempt whose COMMIT was sent

        async def attempt(connection: Connection) -> T:
            if self._lease and not self._lease.held:
                await self._lease.renew(connection)  # or what it acquires could be taken at once
            if await connection.execute(begin) == "INSERT 0 1":
                in_doubt.clear()
                in_doubt.append(await _run(transaction(), connection))
            await connection.execute("COMMIT")
            return in_doubt[0]

        try:
            return await line.run(attempt, deadline - time.monotonic())
        except StoreError as error:
            if in_doubt:
                raise StoreError(f"{error}; the last change may or may not be stored") from None
            raise

    async def join(self, owner: Owner, on_lost: Callable[[], None]) -> None:
        await self._stop_beating()
        await self.write(_sweep)
        lease = Lease(owner, on_lost)
        await self._own.run(lease.renew, RETRY_SECONDS)
        self._lease, self._heartbeat = lease, asyncio.create_task(self._beat(lease))

    async def _beat(self, lease: Lease) -> None:
        while True:
            await asyncio.sleep(BEAT_SECONDS)
            with suppress(MidturnError, TimeoutError):  # the lease's own timer tells of a loss
                async with asyncio.timeout(LEASE_SECONDS):
                    await self._own.run(lease.renew, LEASE_SECONDS)

    async def _stop_beating(self) -> None:
        if self._lease and self._heartbeat:
            self._heartbeat.cancel()
            await asyncio.wait([self._heartbeat])
            self._lease.forget()
        self._lease = self._heartbeat = None

    async def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        try:
            if self._writing:
                await asyncio.wait(self._writing.values())
            for _ in range(LINES):  # the reads under way
                await self._turns.acquire()
            if lease := self._lease:
                await self._stop_beating()
                with suppress(MidturnError, TimeoutError):  # then it expires by itself
                    async with asyncio.timeout(OPEN_SECONDS):
                        await self._own.run(lease.end, 0)
        finally:
            for line in (*self._lines, self._own):
                line.hang_up()


def _sweep() -> Steps[None]:
    yield Query("DELETE FROM owners WHERE expires < now() - interval '1 hour'")
    yield Query("DELETE FROM writes WHERE time < now() - interval '1 day'")


async def _read(transaction: Transaction[T], connection: Connection) -> T:
    await connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    result = await _run(transaction(), connection)
    await connection.execute("COMMIT")
    return result


async def _run(steps: Steps[T], connection: Connection) -> T:
    rows: Any = None
    while True:
        try:
            query = steps.send(rows)
        except StopIteration as end:
            return cast(T, end.value)
        try:
            if query.many:
                rows = await connection.executemany(query.sql, query.values)
            else:
                rows = await connection.fetch(query.sql, *query.values)
        except asyncpg.UniqueViolationError:
            if query.conflict:
                raise Conflict(query.conflict) from None
            raise
