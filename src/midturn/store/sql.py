"""The store, over either driver."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial

from midturn.core.entries import Entry
from midturn.core.errors import StoreError
from midturn.core.events import StoredEvent
from midturn.core.state import Record, State
from midturn.core.status import Page, Status
from midturn.store import bulk, reads, writes
from midturn.store.driver import Driver
from midturn.store.protocol import Commit, Owner

RETRY_SECONDS = 1
FIRST_SWEEP_SECONDS = 1  # so that a process which leaves in a moment is spared it
SWEEP_SECONDS = 60


class SqlStore:
    """Implements `Store`."""

    def __init__(self, driver: Driver) -> None:
        self._driver, self.files = driver, driver.files
        self._owner: str | None = None
        self._held: dict[str, int] = {}  # the fence of each session that this owner has
        self._chores: set[asyncio.Task[None]] = set()

    async def join(self, owner: Owner, on_lost: Callable[[], None]) -> None:
        await self._driver.join(owner, partial(self._lose, on_lost))
        if self._owner is None:
            self._begin(self._sweep())
        self._owner = owner.id

    def _begin(self, chore: Coroutine[None, None, None]) -> None:
        self._chores.add(task := asyncio.create_task(chore))
        task.add_done_callback(self._chores.discard)

    async def _sweep(self) -> None:
        await asyncio.sleep(FIRST_SWEEP_SECONDS)
        while True:
            with suppress(StoreError):
                await bulk.sweep(self._driver)
            await asyncio.sleep(SWEEP_SECONDS)

    def _lose(self, on_lost: Callable[[], None]) -> None:
        """Let go of everything, or it would look owned again once this owner is seen alive."""
        if self._held:
            self._begin(self._release_when_possible(self._held))
            self._held = {}
        on_lost()

    async def _release_when_possible(self, fences: dict[str, int]) -> None:
        while True:
            with suppress(StoreError):
                return await self._driver.write(partial(writes.release, fences))
            await asyncio.sleep(RETRY_SECONDS)

    def _joined(self) -> str:
        if self._owner is None:
            raise StoreError("join the store before taking a lease")
        return self._owner

    def _forget(self, session_id: str, fence: int) -> None:
        if self._held.get(session_id) == fence:
            del self._held[session_id]

    async def owner(self, owner_id: str | None) -> Owner | None:
        return await self._driver.read(partial(reads.owner, owner_id)) if owner_id else None

    async def holder(self, session_id: str) -> Owner | None:
        return (await self._driver.read(partial(reads.lease, session_id)))[1]

    async def create(self, commit: Commit, *, leased: bool) -> None:
        if leased:
            await self._driver.write(
                partial(writes.create, commit, self._joined()), commit.state.id
            )
            self._held[commit.state.id] = 1
        else:
            await bulk.create(self._driver, commit)

    async def acquire(self, session_id: str) -> Record | Owner:
        transaction = partial(writes.acquire, session_id, self._joined())
        found = await self._driver.write(transaction, session_id)
        if isinstance(found, Record):
            self._held[session_id] = found.fence
        return found

    async def release(self, session_id: str, fence: int) -> None:
        try:
            await self._driver.write(partial(writes.release, {session_id: fence}), session_id)
        except StoreError:  # or nobody could have the session while this process lives
            self._begin(self._release_when_possible({session_id: fence}))
            raise
        self._forget(session_id, fence)

    async def commit(self, commit: Commit, fence: int) -> None:
        await self._driver.write(partial(writes.commit, commit, fence), commit.state.id)

    async def delete(self, session_id: str, fence: int) -> None:
        await bulk.delete(self._driver, session_id, fence)
        self._forget(session_id, fence)

    async def find(self, reference: str) -> str:
        return await self._driver.read(partial(reads.find, reference))

    async def state(self, session_id: str) -> State:
        return await self._driver.read(partial(reads.state, session_id))

    async def status(self, session_id: str) -> Status:
        return await self._driver.read(partial(reads.status, session_id))

    async def sessions(
        self, *, cwd: str | None = None, after: str | None = None, limit: int = 100
    ) -> Page[Status]:
        return await self._driver.read(partial(reads.sessions, cwd, after, limit))

    async def orphans(self) -> list[str]:
        return await self._driver.read(reads.orphans)

    async def entry(self, session_id: str, reference: str) -> Entry:
        return await self._driver.read(partial(reads.entry, session_id, reference))

    async def entries(
        self, session_id: str, *, after: int = 0, limit: int | None = None
    ) -> list[Entry]:
        return await self._driver.read(partial(reads.entries, session_id, after, limit))

    async def branch(self, session_id: str, leaf: str | None, *, whole: bool) -> list[Entry]:
        return await self._driver.read(partial(reads.branch, session_id, leaf, whole))

    async def events(self, session_id: str, *, after: int, limit: int) -> list[StoredEvent]:
        return await self._driver.read(partial(reads.events, session_id, after, limit))

    async def dump(self, session_id: str) -> Commit:
        return await self._driver.read(partial(reads.dump, session_id))

    async def catch_up(self, known: State, news: Commit) -> None:
        await self._driver.write(partial(writes.catch_up, known, news), known.id)

    async def claim(self, key: str, request: bytes) -> tuple[bytes, bytes | None] | None:
        return await self._driver.write(partial(writes.claim, key, request))

    async def settle(self, key: str, answer: bytes | None) -> None:
        await self._driver.write(partial(writes.settle, key, answer))

    async def close(self) -> None:
        for task in self._chores:
            task.cancel()
        await self._driver.close()
