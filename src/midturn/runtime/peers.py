"""The other owners that a runtime has had to reach."""

import asyncio
from typing import TYPE_CHECKING, Any

from midturn.server.client.runtime import RemoteRuntime
from midturn.server.client.session import RemoteSession
from midturn.session.interface import Session
from midturn.session.tasks import cancel_all, spawn
from midturn.settings.token import read_token
from midturn.store.protocol import Owner

if TYPE_CHECKING:
    from midturn.runtime.ownership import Ownership

MAX_PEERS = 256  # each `midturn run` has an address of its own


class Peers:
    def __init__(self, here: "Ownership") -> None:
        self._here = here
        self._known: dict[Owner, RemoteRuntime] = {}  # the one used longest ago first
        self._tasks: set[asyncio.Task[Any]] = set()

    def session(self, session_id: str) -> Session:
        """A handle that looks for the owner at each call, and takes the session if it has none."""
        return RemoteSession(session_id, self._here.runtime, self._here.router, self._tasks)

    def of(self, owner: Owner) -> RemoteRuntime:
        known, here = self._known, self._here

        async def deposed() -> bool:
            return await here.store.owner(owner.id) is None

        if owner not in known:
            address, token = str(owner.address), read_token(here.home)
            known[owner] = RemoteRuntime(address, token, forwarding=True, deposed=deposed)
        known[owner] = known.pop(owner)
        if len(known) > MAX_PEERS:
            spawn(known.pop(next(iter(known))).close())
        return known[owner]

    async def close(self) -> None:
        await cancel_all(self._tasks)
        while self._known:
            await self._known.popitem()[1].close()
