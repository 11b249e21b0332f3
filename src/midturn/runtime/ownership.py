"""Which sessions this process has: taking their leases, finding who else has one, letting go.

The session's machinery and the HTTP client are each imported on first use: a process that only
forwards a change needs none of the first, and a one-shot run none of the second.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Protocol, TypeVar

from midturn.core.entries import new_id
from midturn.core.errors import Conflict, LimitReached, NotOwner
from midturn.core.state import Record
from midturn.runtime.limits import Limits
from midturn.session.interface import Runtime, Session
from midturn.session.tasks import kept, spawn
from midturn.settings.home import Home
from midturn.store.protocol import Owner, Store

if TYPE_CHECKING:
    from midturn.runtime.peers import Peers
    from midturn.server.client.runtime import RemoteRuntime
    from midturn.server.router import Router
    from midturn.session.equipment.services import Services
    from midturn.session.local import LocalSession
    from midturn.session.parts import Parts

PATIENCE_SECONDS = 30.0  # for an owner that only makes a change and leaves
POLL_SECONDS = 0.02
Found = TypeVar("Found", bound="LocalSession | Owner | None")


class Entrance(Protocol):
    """Where other processes reach this one's sessions."""

    address: str

    async def drain(self) -> None: ...

    async def close(self) -> None: ...


class Ownership:
    """Implements the router's `Node`."""

    def __init__(
        self, runtime: Runtime, store: Store, home: Home, environ: Mapping[str, str], limits: Limits
    ) -> None:
        self.runtime, self.store, self.home = runtime, store, home
        self.owner_id = new_id()
        self.sessions: dict[str, LocalSession] = {}
        self._environ, self._limits = environ, limits
        self._opening: dict[str, asyncio.Task[LocalSession | Owner | None]] = {}
        self._creating: set[asyncio.Task[LocalSession]] = set()
        self._entrance: Entrance | None = None
        self._joining: asyncio.Task[None] | None = None
        self._closed = False

    @cached_property
    def services(self) -> "Services":
        from midturn.session.equipment.services import Services

        limits = self._limits
        return Services(self.store, self.home, self._environ, limits.brief, limits.processes)

    @cached_property
    def router(self) -> "Router":
        from midturn.server.router import Router

        return Router(self.runtime, self)

    @cached_property
    def _peers(self) -> "Peers":
        from midturn.runtime.peers import Peers

        return Peers(self)

    async def join(self, entrance: Entrance | None = None) -> None:
        """Become an owner that others reach at `entrance`, or else at a socket of its own."""
        self._check_open()
        if self._joining is None or (self._joining.done() and self._joining.exception()):
            self._entrance = self._entrance or entrance
            self._joining = spawn(self._join())
        await asyncio.shield(self._joining)

    async def find(self, reference: str) -> str:
        return reference if reference in self.sessions else await self.store.find(reference)

    def own(self, session_id: str) -> "LocalSession | None":
        session = self.sessions.get(session_id)
        return session if session and not session.closing else None

    async def locate(self, session_id: str) -> "Session | RemoteRuntime":
        found = await self._take(session_id)
        return self._peers.of(found) if isinstance(found, Owner) else found

    async def resume(self, session_id: str) -> Session:
        found = await self._take(session_id)
        return self._peers.session(session_id) if isinstance(found, Owner) else found

    async def create(self, make: Callable[[str], Awaitable["Parts"]]) -> "LocalSession":
        """Own the session that `make` stores under an id, even if the caller gives up."""
        session_id = new_id()

        async def create() -> "LocalSession":
            await self.join()
            return self._adopt(await make(session_id))

        self._check_room()
        return await asyncio.shield(kept(self._alone(session_id, create), self._creating))

    async def delete(self, session_id: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not await self._if_free(session_id, lambda r: self.store.delete(session_id, r.fence)):
            if time.monotonic() > deadline:
                raise Conflict(f"session {session_id} keeps being opened again")
            await self._peers.session(session_id).close()  # wherever it is; its readers end

    async def recover(self, session_id: str) -> bool:
        """Finish what a dead owner left, and let go again. False if somebody else was first."""
        from midturn.session import opening

        return await self._if_free(session_id, partial(opening.recover_only, self.store))

    async def close(self) -> None:
        if self._entrance:
            await self._entrance.drain()
        self._closed = True
        await asyncio.gather(*self._opening.values(), return_exceptions=True)
        closings = [session.close() for session in self.sessions.values()]
        await asyncio.gather(*closings, return_exceptions=True)
        for part in (self._entrance, vars(self).get("_peers"), vars(self).get("services")):
            if part:
                await part.close()

    async def _join(self) -> None:
        if self._entrance is None and not self._limits.brief:
            from midturn.runtime.door import Door

            self._entrance = Door(self.home, self.owner_id, lambda: self.router)
        address = self._entrance.address if self._entrance else None
        await self.store.join(Owner(self.owner_id, address), self._let_go)

    def _let_go(self) -> None:
        for session in self.sessions.values():
            session.abandon()

    def _alone(self, session_id: str, work: Callable[[], Awaitable[Found]]) -> asyncio.Task[Found]:
        """Whoever wants the session waits for `work`: a second lease would shut out the first."""

        async def run() -> Found:
            try:
                return await work()
            finally:
                del self._opening[session_id]

        task = self._opening[session_id] = spawn(run())
        return task

    async def _take(self, session_id: str) -> "LocalSession | Owner":
        found: LocalSession | Owner | None = None
        while not (found := found or self.own(session_id)):
            if session_id not in self._opening:
                self._alone(session_id, partial(self._open, session_id))
            found = await asyncio.shield(self._opening[session_id])
        return found

    async def _if_free(self, session_id: str, work: Callable[[Record], Awaitable[None]]) -> bool:
        """Do `work` under the lease, and let go again. False if somebody has the session."""

        async def leased() -> Owner | None:
            if isinstance(lease := await self._lease(session_id), Owner):
                return lease
            try:
                await work(lease)
            finally:
                await self.store.release(session_id, lease.fence)
            return None

        if session_id in self.sessions or session_id in self._opening:
            return False
        return await asyncio.shield(self._alone(session_id, leased)) is None

    async def _open(self, session_id: str) -> "LocalSession | Owner":
        if closing := self.sessions.get(session_id):
            await closing.close()
        if isinstance(lease := await self._lease(session_id), Owner):
            return lease
        from midturn.session import opening

        try:
            self._check_room()
            return self._adopt(await opening.resume(self.services, lease))
        except BaseException:
            await self.store.release(session_id, lease.fence)
            raise

    async def _lease(self, session_id: str) -> Record | Owner:
        """The lease, or the owner that has it and can be reached."""
        self._check_open()
        holder = await self.store.holder(session_id)  # so that forwarding takes no commit
        if holder and holder.address and holder.id != self.owner_id:
            return holder
        await self.join()
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (
            isinstance(lease := await self.store.acquire(session_id), Owner) and not lease.address
        ):
            if time.monotonic() > deadline:
                raise Conflict(f"another process has held session {session_id} for too long")
            await asyncio.sleep(POLL_SECONDS)
        return lease

    def _adopt(self, parts: "Parts") -> "LocalSession":
        from midturn.session.local import LocalSession

        session = LocalSession(parts, self.runtime.resume, self._forget)
        self.sessions[session.id] = session
        return session

    def _forget(self, session: "LocalSession") -> None:
        del self.sessions[session.id]

    def _check_open(self) -> None:
        if self._closed:
            raise NotOwner("this runtime is closed")

    def _check_room(self) -> None:
        if len(self.sessions) + len(self._creating) >= self._limits.sessions:
            raise LimitReached(f"{self._limits.sessions} sessions are open; close one first")
