"""The runtime of this process: what the store can answer, and the way to open sessions."""

from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from midturn.core.arguments import checked_methods
from midturn.core.config import NATIVE
from midturn.core.entries import Entry
from midturn.core.errors import InvalidInput
from midturn.core.models import AgentInfo, ModelList
from midturn.core.status import History, Page, Status
from midturn.runtime.history import read_history
from midturn.runtime.limits import Limits
from midturn.runtime.ownership import Ownership
from midturn.session.interface import Runtime, Session
from midturn.settings.home import Home
from midturn.store.protocol import Store

if TYPE_CHECKING:
    from midturn.session.local import LocalSession


@checked_methods
class LocalRuntime(Runtime):
    def __init__(
        self, store: Store, home: Home, environ: Mapping[str, str], limits: Limits
    ) -> None:
        self.store, self.home = store, home
        self.ownership = Ownership(self, store, home, environ, limits)
        self._find = self.ownership.find

    async def create(
        self,
        cwd: str | PathLike[str] = ".",
        *,
        name: str | None = None,
        policy: Mapping[str, Any] | None = None,
        **config: Any,
    ) -> "LocalSession":
        from midturn.session import opening

        make = partial(opening.create, self.ownership.services, cwd, name, policy or {}, config)
        return await self.ownership.create(make)

    async def resume(self, session: str) -> Session:
        return await self.ownership.resume(await self._find(session))

    async def restore(
        self, cwd: str, entries: Sequence[Entry], leaf: str | None, *, name: str | None = None
    ) -> Status:
        from midturn.session import opening

        return await self.status(
            await opening.copy(self.ownership.services, cwd, entries, leaf, name=name)
        )

    async def fork(
        self, session: str, entry: str | None = None, *, name: str | None = None
    ) -> Status:
        from midturn.session import opening

        state = await self.store.state(await self._find(session))
        return await self.status(await opening.fork(self.ownership.services, state, entry, name))

    async def status(self, session: str) -> Status:
        session_id = await self._find(session)
        own = self.ownership.own(session_id)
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
        session_id = await self._find(session)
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
        await self.ownership.delete(await self._find(session))

    async def agents(self) -> list[AgentInfo]:
        from midturn.session.equipment.environment import Environment

        async with Environment.briefly(self.ownership.services, Path.cwd()) as environment:
            agents = environment.agents.values()
            return [AgentInfo(each.name, each.traits.protocol, each.problem()) for each in agents]

    async def models(self, agent: str = NATIVE, *, refresh: bool = False) -> ModelList:
        from midturn.session.equipment.environment import Environment

        async with Environment.briefly(self.ownership.services, Path.cwd()) as environment:
            return await environment.agent(agent).models(refresh=refresh)

    async def close(self) -> None:
        """Store everything, and leave no process."""
        await self.ownership.close()
        await self.store.close()
