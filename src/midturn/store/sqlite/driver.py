"""The SQLite driver: one thread commits in groups, and a few others read."""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any, NamedTuple, Self, cast

import apsw

from midturn.core.errors import Conflict, StoreError
from midturn.settings.home import private_folder
from midturn.store.driver import Query, Steps, T, Transaction
from midturn.store.migrations import FORMAT, SQLITE, migrate, stored_format
from midturn.store.protocol import Owner
from midturn.store.sqlite.lender import Lender
from midturn.store.sqlite.locks import Locks

BUSY_SECONDS = 30
POLL_SECONDS = 0.001
READERS = 4
MAX_GROUP = 256

_CAUSES: dict[type[Exception], str] = {
    apsw.FullError: "cannot grow: the disk is full",
    apsw.IOError: "cannot be read or written: the disk is full or failing",
    apsw.ReadOnlyError: "is read-only",
    apsw.CorruptError: "is damaged",
    apsw.NotADBError: "is damaged, or not a database",
    apsw.BusyError: f"was locked by another process for {BUSY_SECONDS} s",
    apsw.CantOpenError: "cannot be opened",
}
_creating = Lock()


class _Job(NamedTuple):
    transaction: Transaction[Any]
    future: asyncio.Future[Any]


class Sqlite:
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self.files = tuple(f"{path}{end}" for end in ("", "-wal", "-shm", "-owners"))
        self._locks = Locks(path.with_name(f"{path.name}-owners"))
        self._loop = asyncio.get_running_loop()
        self._lender = Lender(self._loop)
        self._idle: list[apsw.Connection] = []
        self._readers = ThreadPoolExecutor(READERS, "midturn-store-read")
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._writer = Thread(target=self._serve, name="midturn-store-write", daemon=True)
        self._closed = False

    @classmethod
    async def open(cls, path: Path) -> Self:
        driver = cls(path.resolve())  # so that every route to the file finds the same locks
        try:
            await driver._on_reader(driver._prepare)
        except BaseException:
            await driver.close()
            raise
        return driver

    def _prepare(self, connection: apsw.Connection) -> None:
        if _transact(connection, "BEGIN", [partial(stored_format, SQLITE, self.name)]) == [FORMAT]:
            return
        deadline = time.monotonic() + BUSY_SECONDS
        while True:  # this pragma does not wait for a lock by itself
            try:
                connection.pragma("journal_mode", "wal")
                break
            except apsw.BusyError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.005)
        _transact(connection, "BEGIN IMMEDIATE", [partial(migrate, SQLITE, self.name)])

    def _borrow(self) -> apsw.Connection:
        with suppress(IndexError):
            return self._idle.pop()
        _create_private(Path(self.name))
        connection = apsw.Connection(self.name, apsw.SQLITE_OPEN_READWRITE)
        connection.set_busy_handler(_wait_for_lock)
        connection.create_scalar_function("alive", lambda *ids: self._locks.alive(str(*ids)), 1)
        connection.execute(
            "PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY;"
            "CREATE TEMP VIEW living AS SELECT id, address FROM owners WHERE alive(id)"
        )
        return connection

    async def _on_reader(self, work: Callable[[apsw.Connection], T]) -> T:
        self._check_open()
        with self._lender:
            return await self._loop.run_in_executor(self._readers, self._connected, work)

    def _connected(self, work: Callable[[apsw.Connection], T]) -> T:
        try:
            connection = self._borrow()
            try:
                return work(connection)
            finally:
                self._idle.append(connection)
        except (apsw.Error, OSError, UnicodeError) as error:
            cause = _CAUSES.get(type(error), "cannot be used")
            if isinstance(error, apsw.CantOpenError) and not os.access(
                Path(self.name).parent, os.W_OK
            ):
                cause += ": its folder is read-only"  # even a reader needs SQLite's shared index
            raise StoreError(f"the store {self.name} {cause} ({error})") from error

    def _check_open(self) -> None:
        if self._closed:
            raise StoreError(f"the store {self.name} is closed")

    async def read(self, transaction: Transaction[T]) -> T:
        return (await self._on_reader(lambda on: _transact(on, "BEGIN", [transaction])))[0]

    async def write(self, transaction: Transaction[T], session_id: str | None = None) -> T:
        self._check_open()
        if self._writer.ident is None:
            self._writer.start()
        future: asyncio.Future[T] = self._loop.create_future()
        self._jobs.put(_Job(transaction, future))
        with self._lender:
            return await future

    def _serve(self) -> None:
        """Whatever arrived during one commit shares the next."""
        while True:
            jobs = [self._jobs.get()]
            while len(jobs) < MAX_GROUP and not self._jobs.empty():
                jobs.append(self._jobs.get())
            if group := [job for job in jobs if job]:
                self._commit(group)
            if jobs[-1] is None:
                return

    def _commit(self, group: list[_Job]) -> None:
        transactions = [job.transaction for job in group]
        try:
            outcomes = self._connected(lambda on: _transact(on, "BEGIN IMMEDIATE", transactions))
        except Exception as error:
            if len(group) > 1 and not isinstance(error.__cause__, apsw.BusyError):
                # Halving finds the one at fault, and spares good groups the cost of savepoints.
                self._commit(group[: len(group) // 2])
                self._commit(group[len(group) // 2 :])
                return
            outcomes = [error] * len(group)
        with suppress(RuntimeError):  # the loop has closed, so nobody waits
            self._loop.call_soon_threadsafe(_answer, group, outcomes)

    async def join(self, owner: Owner, on_lost: Callable[[], None]) -> None:
        await self.write(partial(self._join, owner))

    def _join(self, owner: Owner) -> Steps[None]:
        self._locks.hold(owner.id)
        dead = yield Query("DELETE FROM owners WHERE NOT alive(id) RETURNING address")
        yield Query("INSERT OR REPLACE INTO owners VALUES ($1, $2)", (owner.id, owner.address))
        in_use = yield Query("SELECT address FROM owners")
        for (address,) in set(dead) - set(in_use):
            if address and address.startswith("unix:"):
                with suppress(OSError):
                    if (socket := Path(address.removeprefix("unix:"))).is_socket():
                        socket.unlink()
        self._locks.sweep()

    async def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._jobs.put(None)
            await asyncio.to_thread(self._shut_down)

    def _shut_down(self) -> None:
        if self._writer.ident is not None:
            self._writer.join()
        self._readers.shutdown()
        self._locks.drop()
        for connection in self._idle:
            connection.close(force=True)


def _wait_for_lock(tries: int) -> bool:
    """SQLite's own waits grow to 100 ms, and would miss the pauses of a busy writer."""
    time.sleep(POLL_SECONDS)
    return tries * POLL_SECONDS < BUSY_SECONDS


def _create_private(path: Path) -> None:
    """SQLite gives its other files this one's mode."""
    if not path.parent.exists():
        private_folder(path.parent)
    # Closing any descriptor of a database drops the process's locks, so none may be connecting.
    with _creating, suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))


def _answer(group: list[_Job], outcomes: list[Any]) -> None:
    for (_, future), outcome in zip(group, outcomes, strict=True):
        if future.cancelled():
            continue
        if isinstance(outcome, Exception):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)


def _transact(
    connection: apsw.Connection, begin: str, transactions: Sequence[Transaction[T]]
) -> list[T]:
    cursor = connection.cursor()
    cursor.execute(begin)
    try:
        results = [_run(cursor, transaction()) for transaction in transactions]
        cursor.execute("COMMIT")
    finally:
        if connection.in_transaction:
            cursor.close(force=True)
            connection.execute("ROLLBACK")
    return results


def _run(cursor: apsw.Cursor, steps: Steps[T]) -> T:
    rows: Any = None
    while True:
        try:
            sql, values, many, conflict = steps.send(rows)
        except StopIteration as end:
            return cast(T, end.value)
        try:
            rows = (cursor.executemany if many else cursor.execute)(
                _numbered(sql), values
            ).fetchall()
        except apsw.ConstraintError as error:
            if conflict:
                raise Conflict(conflict) from error
            raise


@cache
def _numbered(sql: str) -> str:
    return sql.replace("$", "?")
