"""The limit on what a session may cost."""

from contextlib import suppress

from midturn.core.config import NATIVE, Config
from midturn.core.errors import InvalidInput, LimitReached
from midturn.core.events import Notice
from midturn.session.change.proposal import Request
from midturn.session.change.reconfigure import Reconfigurer
from midturn.session.equipment.kit import Kit
from midturn.session.stored.journal import Journal


class Budget:
    def __init__(self, journal: Journal, kit: Kit, reconfigurer: Reconfigurer) -> None:
        self._journal, self._kit, self._reconfigurer = journal, kit, reconfigurer
        self._looked_at: set[str | None] = set()  # models, for their prices

    async def check(self) -> None:
        """Before more is spent: past the limit, apply the cheaper preset once, or else stop."""
        state = self._journal.state
        policy = self._kit.environment.policy(state.policy)
        limit = policy.cost_limit
        if limit is None or state.economized_at == limit:
            return
        await self._journal.flush()  # the last reply's cost
        if (state := self._journal.state).cost < limit:
            await self._warn_if_unpriced(state.active)
            return
        reason = f"the session has cost ${state.cost:.4g}, and its limit is ${limit:g}"
        if policy.cost_preset is None:
            raise LimitReached(f"{reason}; raise cost_limit to go on")
        try:
            values = self._reconfigurer.parse({"preset": policy.cost_preset})
            # Our own agent is between steps. Another may already have sent its next request.
            between = self._kit.agent(state.active.agent).traits.stateless and "agent" not in values
            request = Request(values, None if between else "now", "limit", reason)
            receipt = await self._reconfigurer.apply(request)
        except InvalidInput as error:
            raise LimitReached(f"{reason}, and its cheaper preset fails: {error}") from error
        if receipt.failed:
            raise LimitReached(f"{reason}, and the agent refused its cheaper preset")
        await self._journal.must(lambda draft: draft.set(economized_at=limit))

    async def _warn_if_unpriced(self, config: Config) -> None:
        if config.agent != NATIVE or config.model in self._looked_at:
            return
        self._looked_at.add(config.model)
        with suppress(InvalidInput):  # the turn will say why the model cannot be used
            if (model := (await self._kit.resolve(config)).model) and not model.prices:
                text = f"{model.id} has no prices, so the cost limit does not count it"
                await self._journal.emit(Notice("unpriced", f"{text}; give them in the settings"))
