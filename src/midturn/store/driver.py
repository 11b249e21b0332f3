"""What the store needs of a database.

A transaction is a generator that yields queries and is sent their rows. It does no I/O of its own,
so the same one runs on SQLite's threads and over PostgreSQL's socket, and can be run again.
"""

from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from midturn.store.protocol import Owner

T = TypeVar("T")


class Query(NamedTuple):
    sql: str  # with $1, $2 for its values
    values: Sequence[Any] = ()
    many: bool = False  # `values` is a list of rows, and nothing comes back
    conflict: str | None = None  # raise `Conflict` with this if a unique key is taken


Steps = Generator[Query, Sequence[Any], T]
Transaction = Callable[[], Steps[T]]


class Driver(Protocol):
    """Each driver defines the view `living (id, address)`: the owners that are alive."""

    name: str  # of the store, fit to show
    files: tuple[str, ...]

    async def read(self, transaction: Transaction[T]) -> T:
        """Run it on one snapshot, without waiting for writers."""

    async def write(self, transaction: Transaction[T], session_id: str | None = None) -> T:
        """Apply it once and durably, even if cancelled, and in order with that session's others."""

    async def join(self, owner: Owner, on_lost: Callable[[], None]) -> None: ...

    async def close(self) -> None: ...
