"""What a turn does when its model fails: move down the fallback list, wait, or give up."""

import asyncio
import time

from midturn.core.config import NATIVE, Config
from midturn.core.errors import AgentError, InvalidInput
from midturn.core.events import Notice
from midturn.core.state import Detour
from midturn.session.change.proposal import Request
from midturn.session.change.reconfigure import Reconfigurer
from midturn.session.equipment.kit import Kit
from midturn.session.stored.journal import Journal


class Fallback:
    """Made for one turn, in which each candidate is tried once."""

    def __init__(self, journal: Journal, kit: Kit, reconfigurer: Reconfigurer) -> None:
        self._journal, self._kit, self._reconfigurer = journal, kit, reconfigurer
        self._failed: set[tuple[str, str | None]] = set()
        self._tried: set[str] = set()
        self._waited = 0.0

    async def come_back(self) -> None:
        """Between turns, once the cooldown is over, return to what was first chosen."""
        detour = self._journal.state.detour
        if detour and time.time() >= detour.until:
            values = {"agent": detour.agent, "model": detour.model}
            if not await self._switch(Request(values, "now", "restore", "the cooldown is over")):
                await self._journal.must(lambda draft: draft.set(detour=None))

    async def mend(self, error: AgentError, served: Config) -> bool:
        """True if the turn can go on."""
        if error.kind not in ("quota", "outage"):
            return False
        state = self._journal.state
        policy = self._kit.environment.policy(state.policy)
        self._failed.add((state.active.agent, state.active.model))
        who = served.model if served.agent == NATIVE else served.agent
        reason = f"{who} failed: {str(error).removeprefix(f'{who}: ')}"
        if policy.fallback and (state.config.agent, state.config.model) not in self._failed:
            # The user's own switch, held for the next turn, comes before any on the list.
            values = state.config.pick(("agent", "model"))
            return await self._switch(Request(values, "now", "set", reason))
        until = max(time.time() + policy.fallback_cooldown, error.resets_at or 0)
        detour = state.detour or Detour(state.config.agent, state.config.model, until)
        for candidate in policy.fallback:
            agent, model = self._kit.environment.candidate(candidate)
            spent = (agent, model) in self._failed or (model is None and agent == served.agent)
            if candidate not in self._tried and not spent:
                self._tried.add(candidate)
                values = {"agent": agent} | ({"model": model} if model else {})
                if await self._switch(Request(values, "now", "fallback", reason, detour=detour)):
                    return True
        return await self._wait(error, policy.wait_for_quota)

    async def _switch(self, request: Request) -> bool:
        try:
            receipt = await self._reconfigurer.apply(request)
        except InvalidInput as error:
            problem = str(error)
        else:
            if not receipt.failed:
                return True
            problem = f"{receipt.settings[receipt.failed[0]].reason}"
        target = ":".join(filter(None, request.values.values())).removeprefix(f"{NATIVE}:")
        await self._journal.emit(Notice("fallback", f"cannot go to {target}: {problem}"))
        return False

    async def _wait(self, error: AgentError, allowed: float) -> bool:
        if error.kind != "quota" or error.resets_at is None:
            return False
        seconds = max(error.resets_at - time.time(), 1.0)
        if self._waited + seconds > allowed:
            return False
        self._waited += seconds
        await self._journal.emit(Notice("quota", f"waiting {seconds:.0f} s for the quota to reset"))
        state = self._journal.state
        while seconds > 0 and self._journal.state.active == state.active:  # a switch ends the wait
            await asyncio.sleep(min(seconds, 0.25))
            seconds -= 0.25
        return True
