"""The sessions of this process, and the way to those of others.

The session's machinery and the HTTP client are each imported on first use: a process that only
forwards a change needs none of the first, and a one-shot run none of the second.
"""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from midturn.core.config import NATIVE
from midturn.core.entries import Entry, new_id
from midturn.core.errors import Conflict, InvalidInput, LimitReached, NotOwner
from midturn.core.models import AgentInfo, ModelList
from midturn.core.state import Record
from midturn.core.status import History, Page, Status
from midturn.runtime.history import read_history
from midturn.session.interface import Runtime, Session
from midturn.session.tasks import spawn
from midturn.settings.home import Home
from midturn.store.protocol import Owner, Store

if TYPE_CHECKING:
    from midturn.runtime.peers import Peers
    from midturn.server.client import RemoteRuntime
    from midturn.server.router import Router
    from midturn.session.local import LocalSession
    from midturn.session.parts import Parts
    from midturn.session.services import Services

PATIENCE_SECONDS = 30.0  # for an owner that only makes a change and leaves
POLL_SECONDS = 0.02


class Entrance(Protocol):
    """Where other processes reach this one's sessions."""

    address: str

    async def drain(self) -> None: ...

    async def close(self) -> None: ...


class LocalRuntime(Runtime):
    def __init__(
        self,
        store: Store,
        home: Home,
        environ: Mapping[str, str],
        *,
        brief: bool,
        max_sessions: int,
        max_processes: int,
    ) -> None:
        self.store, self.home, self.owner_id = store, home, new_id()
        self.open_sessions: dict[str, LocalSession] = {}
        self._environ, self._brief = environ, brief
        self._max_sessions, self._max_processes = max_sessions, max_processes
        self._opening: dict[str, asyncio.Task[LocalSession | Owner | None]] = {}
        self._creating: set[asyncio.Task[LocalSession]] = set()
        self._entrance: Entrance | None = None
        self._joining: asyncio.Task[None] | None = None
        self._closed = False

    @cached_property
    def services(self) -> "Services":
        from midturn.session.services import Services

        return Services(self.store, self.home, self._environ, self._brief, self._max_processes)

    @cached_property
    def router(self) -> "Router":
        from midturn.server.router import Router

        return Router(self, self)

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

    async def create(
        self,
        cwd: str | PathLike[str] = ".",
        *,
        name: str | None = None,
        policy: Mapping[str, Any] | None = None,
        **config: Any,
    ) -> "LocalSession":
        from midturn.session import opening

        async def create() -> "LocalSession":
            await self.join()
            return self._adopt(await opening.create(self.services, cwd, name, policy or {}, config))

        self._check_room()
        self._creating.add(task := spawn(create()))
        task.add_done_callback(self._creating.discard)
        return await asyncio.shield(task)

    async def resume(self, session: str) -> Session:
        session_id = await self.find(session)
        found = await self._take(session_id)
        return self._peers.session(session_id) if isinstance(found, Owner) else found

    async def restore(
        self, cwd: str, entries: Sequence[Entry], leaf: str | None, *, name: str | None = None
    ) -> Status:
        from midturn.session import opening

        return await self.status(await opening.copy(self.services, cwd, entries, leaf, name=name))

    async def fork(
        self, session: str, entry: str | None = None, *, name: str | None = None
    ) -> Status:
        from midturn.session import opening

        state = await self.store.state(await self.find(session))
        return await self.status(await opening.fork(self.services, state, entry, name))

    async def status(self, session: str) -> Status:
        session_id = await self.find(session)
        own = self.own(session_id)
        return await (own.status() if own else self.store.status(session_id))

    async def sessions(
        self, *, cwd: str | None = None, after: str | None = None, limit: int = 100
    ) -> Page[Status]:
        return await self.store.sessions(cwd=cwd, after=after, limit=limit)

    async def entries(
        self, session: str, *, after: str | None = None, limit: int = 1000
    ) -> Page[Entry]:
        if after is not None and not (after.isascii() and after.isdigit() and len(after) < 18):
            raise InvalidInput(f"{after[:40]!r} is not the `next` of a page")
        if limit < 1:
            raise InvalidInput(f"limit must be at least 1, not {limit}")
        session_id = await self.find(session)
        entries = await self.store.entries(session_id, after=int(after or 0), limit=limit + 1)
        return Page(entries[:limit], str(entries[limit - 1].seq) if entries[limit:] else None)

    async def branch(self, session: str) -> list[Entry]:
        status = await self.status(session)
        return await self.store.branch(status.id, status.leaf, whole=True)

    async def history(
        self, session: str, *, before: str | None = None, limit: int = 300
    ) -> History:
        return await read_history(self.store, await self.status(session), before, limit)

    async def delete(self, session: str) -> None:
        session_id = await self.find(session)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            here = session_id in self.open_sessions or session_id in self._opening
            if here or isinstance(lease := await self._lease(session_id), Owner):
                await self._peers.session(session_id).close()  # wherever it is; its readers end
                continue
            with suppress(NotOwner):  # somebody opened it again
                await self.store.delete(session_id, lease.fence)
                if reopened := self.open_sessions.get(session_id):
                    reopened.abandon()
                return
        raise Conflict(f"session {session_id} keeps being opened again")

    async def agents(self) -> list[AgentInfo]:
        from midturn.session.environment import Environment

        async with Environment.briefly(self.services, Path.cwd()) as environment:
            agents = environment.agents.values()
            return [AgentInfo(each.name, each.traits.protocol, each.problem()) for each in agents]

    async def models(self, agent: str = NATIVE, *, refresh: bool = False) -> ModelList:
        from midturn.session.environment import Environment

        async with Environment.briefly(self.services, Path.cwd()) as environment:
            return await environment.agent(agent).models(refresh=refresh)

    async def find(self, reference: str) -> str:
        return reference if reference in self.open_sessions else await self.store.find(reference)

    def own(self, session_id: str) -> "LocalSession | None":
        session = self.open_sessions.get(session_id)
        return session if session and not session.closing else None

    async def locate(self, session_id: str) -> "Session | RemoteRuntime":
        found = await self._take(session_id)
        return self._peers.of(found) if isinstance(found, Owner) else found

    async def recover(self, session_id: str) -> bool:
        """Finish what a dead owner left, and let go again. False if somebody else was first."""
        if session_id in self.open_sessions or session_id in self._opening:
            return False
        task = self._opening[session_id] = spawn(self._recover(session_id))
        return await asyncio.shield(task) is None

    async def close(self) -> None:
        """Store everything, and leave no process."""
        if self._entrance:
            await self._entrance.drain()
        self._closed = True
        await asyncio.gather(*self._opening.values(), *self._creating, return_exceptions=True)
        closings = [session.close() for session in self.open_sessions.values()]
        await asyncio.gather(*closings, return_exceptions=True)
        for part in (self._entrance, vars(self).get("_peers"), vars(self).get("services")):
            if part:
                await part.close()
        await self.store.close()

    async def _join(self) -> None:
        if self._entrance is None and not self._brief:
            from midturn.runtime.door import Door

            self._entrance = Door(self.home, self.owner_id, lambda: self.router)
        address = self._entrance.address if self._entrance else None
        await self.store.join(Owner(self.owner_id, address), self._let_go)

    def _let_go(self) -> None:
        for session in self.open_sessions.values():
            session.abandon()

    async def _take(self, session_id: str) -> "LocalSession | Owner":
        found: LocalSession | Owner | None = None
        while not (found := found or self.own(session_id)):
            if session_id not in self._opening:
                self._opening[session_id] = spawn(self._open(session_id))
            found = await asyncio.shield(self._opening[session_id])
        return found

    async def _recover(self, session_id: str) -> Owner | None:
        from midturn.session import opening

        try:
            if isinstance(lease := await self._lease(session_id), Owner):
                return lease
            await opening.recover_only(self.store, lease)
            return None
        finally:
            del self._opening[session_id]

    async def _open(self, session_id: str) -> "LocalSession | Owner":
        try:
            if closing := self.open_sessions.get(session_id):
                await closing.close()
            lease = await self._lease(session_id)
            return lease if isinstance(lease, Owner) else await self._revive(lease)
        finally:
            del self._opening[session_id]

    async def _revive(self, record: Record) -> "LocalSession":
        from midturn.session import opening

        try:
            self._check_room()
            return self._adopt(await opening.resume(self.services, record))
        except BaseException:
            await self.store.release(record.state.id, record.fence)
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

        session = LocalSession(parts, self.resume, self._forget)
        self.open_sessions[session.id] = session
        return session

    def _forget(self, session: "LocalSession") -> None:
        del self.open_sessions[session.id]

    def _check_open(self) -> None:
        if self._closed:
            raise NotOwner("this runtime is closed")

    def _check_room(self) -> None:
        if len(self.open_sessions) + len(self._creating) >= self._max_sessions:
            raise LimitReached(f"{self._max_sessions} sessions are open; close one first")
