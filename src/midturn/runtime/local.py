"""The sessions of this process, and the way to those of others."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from midturn.core.config import NATIVE
from midturn.core.entries import Entry, new_id
from midturn.core.errors import Conflict, InvalidInput, LimitReached, NotOwner, Unreachable
from midturn.core.models import AgentInfo, ModelList
from midturn.core.state import Record
from midturn.core.status import Page, Status
from midturn.runtime.door import Door
from midturn.session import opening
from midturn.session.environment import Environment
from midturn.session.interface import Runtime, Session
from midturn.session.local import LocalSession
from midturn.session.parts import Parts
from midturn.session.services import Services
from midturn.session.tasks import spawn
from midturn.settings.token import read_token
from midturn.store.protocol import Owner

if TYPE_CHECKING:
    from midturn.server.client import RemoteRuntime

MAX_SESSIONS = 20_000
PATIENCE_SECONDS = 30.0  # for an owner that only makes a change and leaves
POLL_SECONDS = 0.02


class LocalRuntime(Runtime):
    def __init__(self, services: Services, *, max_sessions: int = MAX_SESSIONS) -> None:
        self.services, self.store = services, services.store
        self.open_sessions: dict[str, LocalSession] = {}
        self._max_sessions = max_sessions
        self._opening: dict[str, asyncio.Task[Session]] = {}
        self._peers: dict[str, RemoteRuntime] = {}
        self._door: Door | None = None
        self._joining: asyncio.Task[None] | None = None
        self._closed = False

    async def join(self, address: str | None = None) -> None:
        """Become an owner that others reach at `address`, or else at a socket of its own."""
        if self._closed:
            raise NotOwner("this runtime is closed")
        if self._joining is None or (self._joining.done() and self._joining.exception()):
            self._joining = spawn(self._join(address))
        await asyncio.shield(self._joining)

    async def create(
        self,
        cwd: str | PathLike[str] = ".",
        *,
        name: str | None = None,
        policy: Mapping[str, Any] | None = None,
        **config: Any,
    ) -> LocalSession:
        async def create() -> LocalSession:
            self._check_room()
            await self.join()
            return self._adopt(await opening.create(self.services, cwd, name, policy or {}, config))

        return await asyncio.shield(spawn(create()))

    async def resume(self, session: str) -> Session:
        if (own := self.open_sessions.get(session)) and not own.closing:
            return own
        session_id = await self.store.find(session)
        if session_id not in self._opening:
            task = self._opening[session_id] = spawn(self._open(session_id))
            task.add_done_callback(lambda _: self._opening.pop(session_id))
        return await asyncio.shield(self._opening[session_id])

    async def restore(
        self, cwd: str, entries: Sequence[Entry], leaf: str | None, *, name: str | None = None
    ) -> Status:
        return await self.status(await opening.copy(self.services, cwd, entries, leaf, name=name))

    async def status(self, session: str) -> Status:
        if own := self.open_sessions.get(session):
            return await own.status()
        return await self.store.status(await self.store.find(session))

    async def sessions(
        self, *, cwd: str | None = None, after: str | None = None, limit: int = 100
    ) -> Page[Status]:
        return await self.store.sessions(cwd=cwd, after=after, limit=limit)

    async def entries(
        self, session: str, *, after: str | None = None, limit: int = 1000
    ) -> Page[Entry]:
        if after is not None and not (after.isascii() and after.isdigit() and len(after) < 18):
            raise InvalidInput(f"{after[:40]!r} is not the `next` of a page")
        session_id = await self.store.find(session)
        entries = await self.store.entries(session_id, after=int(after or 0), limit=limit + 1)
        return Page(entries[:limit], str(entries[limit - 1].seq) if entries[limit:] else None)

    async def delete(self, session: str) -> None:
        session_id = await self.store.find(session)
        if own := self.open_sessions.get(session_id):
            await own.close()
        lease = await self._lease(session_id)
        if isinstance(lease, Owner):
            await self._peer(lease).delete(session_id)
        else:
            await self.store.delete(session_id, lease.fence)

    async def agents(self) -> list[AgentInfo]:
        async with Environment.briefly(self.services, Path.cwd()) as environment:
            agents = environment.agents.values()
            return [AgentInfo(each.name, each.traits.protocol, each.problem()) for each in agents]

    async def models(self, agent: str = NATIVE, *, refresh: bool = False) -> ModelList:
        async with Environment.briefly(self.services, Path.cwd()) as environment:
            return await environment.agent(agent).models(refresh=refresh)

    async def close(self) -> None:
        """Store everything, and leave no process."""
        self._closed = True
        await asyncio.gather(*self._opening.values(), return_exceptions=True)
        closings = [session.close() for session in self.open_sessions.values()]
        await asyncio.gather(*closings, return_exceptions=True)
        if self._door:
            await self._door.close()
        for peer in self._peers.values():
            await peer.close()
        await self.services.close()
        await self.store.close()

    async def _join(self, address: str | None) -> None:
        owner_id = new_id()
        if address is None and not self.services.brief:
            self._door = self._door or await Door.open(self, self.services.home, owner_id)
            address = self._door.address
        await self.store.join(Owner(owner_id, address), self._let_go)

    def _let_go(self) -> None:
        for session in self.open_sessions.values():
            session.abandon()

    async def _open(self, session_id: str) -> Session:
        if own := self.open_sessions.get(session_id):
            if not own.closing:
                return own
            await own.close()
        self._check_room()
        lease = await self._lease(session_id)
        if isinstance(lease, Owner):
            return self._peer(lease).session(session_id)
        try:
            return self._adopt(await opening.resume(self.services, lease))
        except BaseException:
            await self.store.release(session_id, lease.fence)
            raise

    async def _lease(self, session_id: str) -> Record | Owner:
        """The lease, or the owner that has it and can be reached."""
        await self.join()
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (
            isinstance(lease := await self.store.acquire(session_id), Owner) and not lease.address
        ):
            if time.monotonic() > deadline:
                raise Conflict(f"another process has held session {session_id} for too long")
            await asyncio.sleep(POLL_SECONDS)
        return lease

    def _peer(self, owner: Owner) -> "RemoteRuntime":
        from midturn.server.client import RemoteRuntime

        if owner.address is None:
            raise Unreachable("the session's owner has no address")
        if owner.address not in self._peers:
            token = read_token(self.services.home)
            self._peers[owner.address] = RemoteRuntime(owner.address, token, forwarding=True)
        return self._peers[owner.address]

    def _adopt(self, parts: Parts) -> LocalSession:
        session = LocalSession(parts, self.resume, lambda gone: self.open_sessions.pop(gone.id))
        self.open_sessions[session.id] = session
        return session

    def _check_room(self) -> None:
        if len(self.open_sessions) >= self._max_sessions:
            raise LimitReached(f"{self._max_sessions} sessions are open; close one first")
