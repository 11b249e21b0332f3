"""One connection to PostgreSQL, which is made again whenever it breaks."""

import asyncio
import os
import re
import time
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

import asyncpg
from asyncpg import Connection

from midturn.core.errors import InvalidInput, MidturnError, StoreError
from midturn.store.driver import T

CONNECT_SECONDS = 3
COMMAND_SECONDS = 30
SILENCE_MS = 3500  # a process that freezes in a transaction must not keep rows from the next owner

_SESSION = {
    "application_name": "midturn",
    "search_path": "midturn",
    "synchronous_commit": "on",
    "idle_in_transaction_session_timeout": str(SILENCE_MS),
    # Every query has its index. Statistics from before a session grew must not argue against it.
    "enable_seqscan": "off",
    "enable_sort": "off",
    "jit": "off",
}
_END_SILENT = (
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
    " WHERE application_name = 'midturn' AND wait_event_type = 'Client'"
    f" AND state_change < now() - interval '{SILENCE_MS} ms' AND pid IN ("
    " SELECT unnest(pg_blocking_pids(pid)) FROM pg_stat_activity"
    " WHERE datname = current_database() AND wait_event_type = 'Lock')"
)
_PASSING = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.TransactionRollbackError,
    asyncpg.TooManyConnectionsError,
    asyncpg.IdleInTransactionSessionTimeoutError,
)
_BAD_URL = (
    "the store's URL is not valid: give postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
    "with any of @ / ? # in the password percent-encoded"
)


class Outage(StoreError):
    """The store did not answer in time."""


class InDoubt(StoreError):
    """A COMMIT was sent, and what came of it is not known."""


def shown(url: str) -> str:
    """The URL without its credentials. Refuses one where they cannot be told from the rest."""
    try:
        parts = urlsplit(url)
    except ValueError:
        raise InvalidInput(_BAD_URL) from None
    stray = "@" in parts.path + parts.fragment + parts.query.partition("=")[0]
    if stray or parts.netloc.count("@") > 1:
        raise InvalidInput(_BAD_URL)
    return f"postgresql://{parts.netloc.rpartition('@')[2]}{parts.path}"


async def end_silent(connection: Connection) -> None:
    """End the connections that keep others waiting for a client who has fallen silent.

    PostgreSQL's own timeout runs only between statements, and not between the rows of one.
    """
    await connection.fetch(_END_SILENT)


class Line:
    def __init__(self, url: str) -> None:
        self.id = os.urandom(8).hex()
        self.writes = 0
        self._url = url
        self._connection: Connection | None = None

    async def run(self, work: Callable[[Connection], Awaitable[T]], patience: float) -> T:
        """Do `work`; after a fault that may pass, again and again for `patience` seconds."""
        deadline, delay = None, 0.0
        while True:
            try:
                return await self._attempt(work)
            except (*_PASSING, asyncpg.PostgresError) as error:
                passing = isinstance(error, _PASSING)
                if not passing or (deadline and time.monotonic() > deadline):
                    kind, what = (Outage, "does not answer") if passing else (StoreError, "refused")
                    cause = str(error).partition("\n")[0] or "timed out"
                    raise kind(f"the store {shown(self._url)} {what}: {cause}") from None
            deadline = deadline or time.monotonic() + patience
            await asyncio.sleep(delay)
            delay = min(delay + 0.05, 0.25)

    async def _attempt(self, work: Callable[[Connection], Awaitable[T]]) -> T:
        if self._connection is None or self._connection.is_closed():
            await self._connect()
        connection: Connection = self._connection
        try:
            try:
                return await work(connection)
            except MidturnError:
                if connection.is_in_transaction():
                    await connection.execute("ROLLBACK")
                raise
        except BaseException as error:
            if not isinstance(error, MidturnError):
                self.hang_up()
            raise

    async def _connect(self) -> None:
        try:
            connection = await asyncpg.connect(
                self._url,
                timeout=CONNECT_SECONDS,
                command_timeout=COMMAND_SECONDS,
                server_settings=_SESSION,
            )
        except (ValueError, OverflowError):  # their text may quote the password
            raise InvalidInput(_BAD_URL) from None
        await connection.set_type_codec(
            "text", schema="pg_catalog", encoder=_escape, decoder=_unescape
        )
        self._connection = connection

    def hang_up(self) -> None:
        if self._connection:
            self._connection.terminate()
            self._connection = None


def _escape(text: str) -> str:
    """PostgreSQL's text cannot hold NUL. This keeps the order, and prefixes."""
    return text.replace("\x01", "\x01\x02").replace("\x00", "\x01\x01")


def _unescape(text: str) -> str:
    return re.sub("\x01(.)", lambda found: chr(ord(found[1]) - 1), text) if "\x01" in text else text
