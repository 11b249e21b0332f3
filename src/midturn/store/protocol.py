"""What a session needs of its store. Every method raises `StoreError` when the store fails."""

from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct

from midturn.core.entries import Entry
from midturn.core.events import StoredEvent
from midturn.core.state import Record, State, Waiting
from midturn.core.status import Page, Status


class Commit(Struct, frozen=True):
    """One transaction: the new present, and what it adds to the history."""

    state: State
    entries: Sequence[Entry] = ()
    events: Sequence[StoredEvent] = ()  # except those that `announce` derives from the entries
    added: Sequence[Waiting] = ()
    removed: Sequence[str] = ()  # ids of what waits no longer; removed before `added` is added


class Owner(Struct, frozen=True):
    id: str
    address: str | None  # `unix:PATH` or a URL; None for one that lets go in a moment


class Store(Protocol):
    files: tuple[str, ...]  # on this machine; no tool may reach them below `full`

    async def join(self, owner: Owner, on_lost: Callable[[], None]) -> None:
        """Let this process hold leases, until it closes the store or dies.

        `on_lost` is called whenever others may have taken it for dead.
        """

    async def owner(self, owner_id: str | None) -> Owner | None:
        """That owner, if it is alive."""

    async def holder(self, session_id: str) -> Owner | None:
        """The living owner of that session, if it has one."""

    async def create(self, commit: Commit, *, leased: bool) -> None:
        """Store a new session, at fence 1. Raises `Conflict` when its name is taken.

        A `leased` one has an id that was never used, and next to no history. Any other is a copy,
        of any length: other writes do not wait for it, and it appears whole or not at all.
        """

    async def acquire(self, session_id: str) -> Record | Owner:
        """Take the lease and raise the fence, or give the other, living owner that has it."""

    async def release(self, session_id: str, fence: int) -> None: ...

    async def commit(self, commit: Commit, fence: int) -> None:
        """Return once it is durable. Raises `NotOwner` behind the fence; `Conflict` for a name."""

    async def delete(self, session_id: str, fence: int) -> None:
        """It is gone at once for every reader. Other writes do not wait for its history to go."""

    async def find(self, reference: str) -> str:
        """The id of the session with this id, name or unique id prefix. Raises `NotFound`."""

    async def state(self, session_id: str) -> State: ...

    async def status(self, session_id: str) -> Status: ...

    async def sessions(
        self, *, cwd: str | None = None, after: str | None = None, limit: int = 100
    ) -> Page[Status]:
        """The most recently changed first."""

    async def orphans(self) -> list[str]:
        """Sessions that are not idle and have no living owner."""

    async def entry(self, session_id: str, reference: str) -> Entry:
        """The entry with this id or unique id prefix. Raises `NotFound`."""

    async def entries(
        self, session_id: str, *, after: int = 0, limit: int | None = None
    ) -> list[Entry]:
        """Entries of all branches whose `seq` is past `after`, in the order of storing."""

    async def branch(self, session_id: str, leaf: str | None, *, whole: bool) -> list[Entry]:
        """The path to `leaf`: from the root, or only from what its newest compaction kept."""

    async def events(self, session_id: str, *, after: int, limit: int) -> list[StoredEvent]:
        """Events whose `seq` is past `after`, those of the entries among them."""

    async def dump(self, session_id: str) -> Commit:
        """The whole session at one moment, as `create` takes it. It needs no lease."""

    async def catch_up(self, known: State, news: Commit) -> None:
        """Commit without a lease, replacing all that waits.

        Raises `Conflict` while a living owner has the session, or if its state is not `known`.
        """

    async def claim(self, key: str, request: bytes) -> tuple[bytes, bytes | None] | None:
        """Claim an idempotency key for a day, or give the earlier request and its answer."""

    async def settle(self, key: str, answer: bytes | None) -> None:
        """Keep the answer to a claimed key. None gives the claim up."""

    async def close(self) -> None: ...
