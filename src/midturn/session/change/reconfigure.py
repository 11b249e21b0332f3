"""The one operation that changes a session's config: check, commit, tell the agent, answer."""

import asyncio
from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import Any

from msgspec.structs import replace

from midturn.agents.protocol import Outcome
from midturn.core.config import NATIVE, diff
from midturn.core.errors import HookError, InvalidInput
from midturn.core.patch import PATCH_KEYS, parse_patch
from midturn.core.permission import no_wider, tightens
from midturn.core.receipts import Receipt
from midturn.core.state import State
from midturn.session.change.live import Live
from midturn.session.change.proposal import Proposal, Request, propose
from midturn.session.change.receipts import preview, write_receipt
from midturn.session.equipment.kit import Kit
from midturn.session.stored.journal import Journal
from midturn.session.stored.revisions import activate, await_confirmation, enforce, revise
from midturn.session.tasks import uninterrupted
from midturn.settings.layers import load_settings


class Reconfigurer:
    def __init__(self, journal: Journal, kit: Kit, live: Live) -> None:
        self._journal, self._kit, self._live = journal, kit, live

    def parse(self, patch: Mapping[str, Any]) -> dict[str, Any]:
        presets = self._kit.environment.presets() if patch else {}
        if not (values := parse_patch(patch, presets, self._journal.state.config.options)):
            raise InvalidInput(f"nothing to change; keys: {', '.join(PATCH_KEYS)}", PATCH_KEYS)
        return values

    async def apply(self, request: Request, *, save_default: bool = False) -> Receipt:
        return await uninterrupted(self._apply(request, save_default))

    async def dry_run(self, request: Request) -> Receipt:
        await self._journal.recall()
        before, live = self._journal.state, self._live
        proposal = await propose(request, before, self._kit, live)
        delivery = live.serving(proposal.active.agent)
        expected = {
            key: Outcome(
                "applied", proposal.effective.get(key), proposal.resolution.reasons.get(key)
            )
            for key in (proposal.requested if delivery else ())
        }
        slow = proposal.tightening and live.timing("permission", proposal.active) != "now"
        return replace(
            self._receipt(request, proposal, before, expected),
            interrupted=live.working and (request.at == "now" or slow),
            preview=preview(proposal, before, self._journal.context),
        )

    async def _apply(self, request: Request, save_default: bool) -> Receipt:
        if save_default:
            load_settings(self._kit.services.home, None)  # a broken file stops it all, not half
        if request.values.keys() & {"agent", "model"}:
            await self._journal.recall()  # the receipt says what becomes of the history
        receipt = None
        try:
            async with self._journal.observers.postponed():
                receipt = await self._change(request)
                if save_default:
                    await self._save_default(receipt)
        except HookError as error:
            error.receipt = receipt
            raise
        return receipt

    async def _change(self, request: Request) -> Receipt:
        live, wanted = self._live, request.values.get("permission")
        if wanted is None and "permission" in request.values:
            wanted = self._kit.environment.settings.defaults.permission
        urgent = wanted is not None and tightens(self._journal.state.active.permission, wanted)
        async with AsyncExitStack() as stack:
            if not urgent:
                await stack.enter_async_context(live.exclusively())
            before, proposal = await self._commit(request)
            revision = self._journal.state.revision
            interrupted = proposal.tightening and await live.tighten()
            if request.at == "now" and self._cuts_in(request, proposal, before):
                interrupted = await live.interrupt() or interrupted
            # Behind another tightening, it may have turned out to be none.
            told = urgent and proposal.tightening and request.values.keys() == {"permission"}
            if urgent and not told:
                await stack.enter_async_context(live.exclusively())
            outcomes = await self._deliver(proposal, before, tell=not told)
            await self._expect_next_start(proposal)
            receipt = self._receipt(request, proposal, before, outcomes)
        state = self._journal.state
        return replace(
            receipt,
            revision=state.revision if receipt.failed else revision,
            interrupted=interrupted,
            running=list(state.started.values()) if proposal.tightening and not interrupted else [],
        )

    async def _commit(self, request: Request) -> tuple[State, Proposal]:
        while True:
            before, working = self._journal.state, self._live.working
            proposal = await propose(request, before, self._kit, self._live)
            async with self._journal.edit() as draft:
                state = draft.state
                if _basis(state) != _basis(before) or self._live.working != working:
                    continue  # a tightening, or the start or end of the agent's work, came between
                revise(draft, proposal.config, proposal.upcoming, request.source, request.reason)
                effective = proposal.effective
                if not self._kit.agent(proposal.config.agent).traits.stateless:
                    await_confirmation(draft, state.config)
                if self._live.must_confirm(effective.agent):  # until then, only a tightening holds
                    held = no_wider(state.effective.permission, effective.permission)
                    effective = replace(state.effective, permission=held)
                activate(draft, proposal.active, effective)
                if request.values.keys() & {"agent", "model"}:
                    draft.set(detour=request.detour)
                window = proposal.resolution.model and proposal.resolution.model.context_window
                if window or proposal.active.model != state.active.model:  # else as it was measured
                    draft.set(context_window=window)
            return before, proposal

    @staticmethod
    def _cuts_in(request: Request, proposal: Proposal, before: State) -> bool:
        """Keys that are unsupported, or wait for another agent, are no reason to interrupt."""
        supported = request.values.keys() - proposal.resolution.unsupported.keys()
        for_this_agent = proposal.active.agent == proposal.config.agent
        return bool(diff(before.active, proposal.active) or (supported and for_this_agent))

    async def _deliver(
        self, proposal: Proposal, before: State, *, tell: bool
    ) -> dict[str, Outcome]:
        live, active = self._live, proposal.active
        if (delivery := live.serving(active.agent)) is None:
            if live.delivery and live.delivery.agent.name != active.agent and not live.working:
                await live.stop()
            return {}
        outcomes = {}
        replaced = before.active.pick(diff(before.active, active))
        touched = {*proposal.requested, *replaced}
        if tell and not delivery.agent.traits.stateless:
            # Between turns, what was held goes along: an effort must be read back on its model.
            keys = [key for key in live.undelivered() if key in touched or not live.working]
            outcomes = await live.deliver(delivery, keys, replaced)
        if not delivery.usable:
            return {key: each for key, each in outcomes.items() if each.status != "applied"}
        effective = self._journal.state.effective
        for key in proposal.requested.keys() - outcomes.keys():
            earlier = delivery.outcome(proposal.config, key)
            if earlier and earlier.status != "applied":
                outcomes[key] = earlier
            elif not delivery.agent.traits.stateless and key not in delivery.undelivered(active):
                reason = proposal.resolution.reasons.get(key)
                outcomes[key] = Outcome("applied", effective.get(key), reason)
        return outcomes

    async def _expect_next_start(self, proposal: Proposal) -> None:
        """The runner that was to confirm it has gone, so the next request is another's."""
        live = self._live
        if self._journal.state.effective != proposal.effective:
            async with self._journal.edit() as draft:
                gone = not live.serving(proposal.active.agent)
                acting = live.working and not live.interrupted
                if gone and not acting and draft.state.active == proposal.active:
                    enforce(draft, proposal.effective)

    def _receipt(
        self, request: Request, proposal: Proposal, before: State, outcomes: dict[str, Outcome]
    ) -> Receipt:
        context = self._journal.context
        return write_receipt(
            request, proposal, before, outcomes, kit=self._kit, live=self._live, context=context
        )

    async def _save_default(self, receipt: Receipt) -> None:
        from midturn.settings.defaults import save_defaults

        keys = {*receipt.applied, *receipt.deferred}
        config, defaults = self._journal.state.config, self._kit.environment.settings.defaults
        other_agent = config.agent != (defaults.agent or NATIVE)
        if "agent" in keys or (other_agent and keys - {"effort", "permission"}):
            keys |= {"agent", "model", "tools"}  # these mean something only together
        await asyncio.to_thread(save_defaults, self._kit.services.home, config.pick(keys))


def _basis(state: State) -> tuple[object, ...]:
    return state.config, state.active, state.phase == "turn"
