"""The PostgreSQL driver. It rides out a restart, and applies each write exactly once."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Self

from asyncpg import Connection

from midturn.core.errors import MidturnError, StoreError
from midturn.store.driver import Query, Steps, T, Transaction
from midturn.store.migrations import FORMAT, POSTGRES, migrate, stored_format
from midturn.store.postgres import lockstep
from midturn.store.postgres.groups import Groups
from midturn.store.postgres.lease import BEAT_SECONDS, LEASE_SECONDS, Lease
from midturn.store.postgres.line import InDoubt, Line, end_silent, shown
from midturn.store.protocol import Owner

LINES = 8
RETRY_SECONDS = 15
OPEN_SECONDS = 1
STUCK_SECONDS = 0.1  # a write that takes longer may be waiting for a frozen node
MIGRATION_LOCK = int.from_bytes(b"midturn")

_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"
# Each group raises its line's number in the same transaction. So a retry waits for the attempt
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
        self._groups = Groups(self._once)
        self._closed = False

    @classmethod
    async def open(cls, url: str) -> Self:
        driver = cls(url)
        try:
            async with driver._line() as line:
                await line.run(driver._prepare, OPEN_SECONDS)
        except BaseException:
            await driver.close()
            raise
        return driver

    async def _prepare(self, connection: Connection) -> None:
        if await _read(partial(stored_format, POSTGRES, self.name), connection) < FORMAT:
            await connection.execute(f"{_BEGIN}; SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
            if not await connection.fetch("SELECT FROM pg_namespace WHERE nspname = 'midturn'"):
                await connection.execute("CREATE SCHEMA midturn")
            await lockstep.run([partial(migrate, POSTGRES, self.name)], connection)
            await connection.execute("COMMIT")

    @asynccontextmanager
    async def _line(self) -> AsyncIterator[Line]:
        async with self._turns:
            line = self._free.pop()
            try:
                yield line
            finally:
                self._free.append(line)

    def _give_up_at(self) -> float:
        if self._closed:
            raise StoreError(f"the store {self.name} is closed")
        return time.monotonic() + RETRY_SECONDS

    async def read(self, transaction: Transaction[T]) -> T:
        deadline = self._give_up_at()
        async with self._line() as line:
            return await line.run(partial(_read, transaction), deadline - time.monotonic())

    async def write(self, transaction: Transaction[T], session_id: str | None = None) -> T:
        return await self._groups.write(transaction, session_id, self._give_up_at())

    async def _once(self, transactions: list[Transaction[T]], deadline: float) -> list[T]:
        in_doubt: list[T] = []  # the results of the attempt whose COMMIT was sent

        async def attempt(connection: Connection) -> list[T]:
            if self._lease and not self._lease.held:
                await self._lease.renew(connection)  # or what it acquires could be taken at once
            if await connection.execute(begin) == "INSERT 0 1":
                in_doubt.clear()
                in_doubt.extend(await lockstep.run(transactions, connection))
            await connection.execute("COMMIT")
            return in_doubt

        async with self._line() as line:
            line.writes += 1
            begin = _BEGIN_ONCE.format(line.id, line.writes)
            try:
                return await line.run(attempt, deadline - time.monotonic())
            except MidturnError as error:
                if in_doubt:
                    raise InDoubt(f"{error}; the last change may or may not be stored") from None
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
                    if self._groups.waited(STUCK_SECONDS):
                        await self._own.run(end_silent, 0)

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
            await self._groups.drain()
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
    [results] = await lockstep.run([partial(_if_one_query, transaction)], connection)
    if not results:
        await connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        results = await lockstep.run([transaction], connection)
        await connection.execute("COMMIT")
    return results[0]


def _if_one_query(transaction: Transaction[T]) -> Steps[list[T]]:
    """Its result, or none. Most reads are one query, which is a snapshot without a BEGIN."""
    steps = transaction()
    try:
        steps.send((yield next(steps)))
    except StopIteration as end:
        return [end.value]
    return []
