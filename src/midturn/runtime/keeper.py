"""A daemon's chores: recovering what dead owners left, and letting idle sessions go."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from midturn.core.errors import MidturnError, NotFound
from midturn.runtime.ownership import Ownership
from midturn.server.logs import log

if TYPE_CHECKING:
    from midturn.session.local import LocalSession

MAX_IDLE = 1000  # in memory; past that, those that have been idle longest leave early
ROUND_SECONDS = 1.0
AT_ONCE = 64
BROKEN_SECONDS = 60.0  # before a session that could not be recovered is tried again


class Keeper:
    def __init__(self, here: Ownership, idle_seconds: float) -> None:
        self._here, self._idle_seconds = here, idle_seconds
        self._broken: dict[str, float] = {}

    async def run(self) -> None:
        while True:
            with suppress(MidturnError):  # the store is down; the next round tries again
                await self._recover_orphans()
            await self._evict_idle()
            await asyncio.sleep(min(ROUND_SECONDS, self._idle_seconds))

    async def _recover_orphans(self) -> None:
        now = time.monotonic()
        self._broken = {each: until for each, until in self._broken.items() if until > now}
        orphans = [each for each in await self._here.store.orphans() if each not in self._broken]
        for at in range(0, len(orphans), AT_ONCE):
            await asyncio.gather(*map(self._recover, orphans[at : at + AT_ONCE]))

    async def _recover(self, session_id: str) -> None:
        try:
            if await self._here.recover(session_id):
                log("recovered", session=session_id)
        except NotFound:
            pass
        except Exception as error:
            self._broken[session_id] = time.monotonic() + BROKEN_SECONDS
            log("not_recovered", logging.ERROR, error, session=session_id)

    async def _evict_idle(self) -> None:
        sessions = self._here.sessions.values()
        idle = {each: since for each in sessions if (since := self._idle_since(each))}
        longest_first = sorted(idle, key=idle.__getitem__)
        expired = sum(since < time.time() - self._idle_seconds for since in idle.values())
        leaving = longest_first[: max(expired, len(idle) - MAX_IDLE)]
        for at in range(0, len(leaving), AT_ONCE):
            batch = (self._evict(each, idle[each]) for each in leaving[at : at + AT_ONCE])
            await asyncio.gather(*batch, return_exceptions=True)

    async def _evict(self, session: "LocalSession", since: float) -> None:
        if self._idle_since(session) == since:  # nothing comes between this look and the closing
            await session.close()

    def _idle_since(self, session: "LocalSession") -> float | None:
        changed, used = session.idle_since, self._here.router.unused_since(session)
        return None if changed is None or used is None else max(changed, used)
