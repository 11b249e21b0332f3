"""The life of a session's runner: started on demand, kept in step with the store, stopped."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from typing import Any

from midturn.agents.protocol import Host, Outcome, Timing
from midturn.core.config import Config
from midturn.core.errors import AgentError, LimitReached
from midturn.core.permission import widens
from midturn.core.state import AgentMemory
from midturn.session.change.delivery import TIGHTEN_SECONDS, Delivery
from midturn.session.equipment.kit import Kit
from midturn.session.stored.journal import Journal
from midturn.session.stored.revisions import activate, enforce, revise
from midturn.session.tasks import spawn, uninterrupted

ABORT_SECONDS = 5.0
IDLE_SECONDS = 600.0


class Live:
    def __init__(self, journal: Journal, kit: Kit) -> None:
        self._journal, self._kit = journal, kit
        self._lock = asyncio.Lock()
        self._idle_timer: asyncio.TimerHandle | None = None
        self.delivery: Delivery | None = None
        self.working = False  # the runner has a prompt
        self.interrupted = False  # its work was cut short for a change, and must go on

    @asynccontextmanager
    async def exclusively(self) -> AsyncIterator[None]:
        """Changes, and the runner's start, go one at a time. Observers hear of them afterwards."""
        async with self._journal.observers.postponed(), self._lock:
            yield

    @property
    def in_use(self) -> bool:
        return self._lock.locked() or self in self._kit.services.processes

    def serving(self, agent: str) -> Delivery | None:
        """The runner, if it can take a change for `agent`."""
        delivery = self.delivery
        return delivery if delivery and delivery.usable and delivery.agent.name == agent else None

    def must_confirm(self, agent: str) -> bool:
        """Whether a runner of `agent` is at hand with a config of its own."""
        delivery = self.delivery
        if delivery is None or delivery.agent.name != agent or delivery.agent.traits.stateless:
            return False
        in_force = self._journal.state.effective.agent == agent  # else it is left from before
        return in_force and (delivery.usable or self.working)

    def timing(self, key: str, config: Config) -> Timing:
        if self.working and not self.interrupted and self.delivery:
            return self.delivery.runner.timing(key, config)
        return "now" if key == "permission" else "next_request"

    def undelivered(self) -> list[str]:
        return self.delivery.undelivered(self._journal.state.active) if self.delivery else []

    async def ready(self, host: Host) -> Delivery:
        """A runner that has the whole active config. Hold the lock until it has its prompt."""
        fresh = False
        while True:
            active = self._journal.state.active
            agent = self._kit.usable_agent(active.agent)
            if reason := agent.cannot_hold(active.permission):
                raise AgentError(reason, "invalid")
            delivery = self.serving(active.agent)
            if delivery is None or delivery.agent is not agent:
                if fresh and self.delivery and self.delivery.agent is agent:
                    raise AgentError(self.delivery.stale or f"{agent.name} ended as it started")
                await self._start(host, active)
                fresh = True
            elif delivery.changing_permission:  # a tightening, after which it may be stale
                await delivery.told.wait()
            elif keys := delivery.undelivered(active):
                outcomes = await self.deliver(delivery, keys, {})
                for key, outcome in outcomes.items():
                    still = self._journal.state.active.get(key) == active.get(key)
                    if outcome.status == "failed" and still:  # nothing to go back to
                        raise AgentError(f"{agent.name} refused {key}: {outcome.reason}", "invalid")
            else:
                return delivery

    async def deliver(
        self, delivery: Delivery, keys: Collection[str], replaced: Mapping[str, Any]
    ) -> dict[str, Outcome]:
        """Tell the runner of `keys`, a widening last, and store what it made of them.

        A refused key goes back to the value that it has just `replaced`, which has a receipt
        even if the agent never got it; or else to the last one that the agent confirmed.
        """
        state = self._journal.state
        active, was = state.active, state.confirmed.get("permission", state.active.permission)
        last = ["permission"] if "permission" in keys and widens(was, active.permission) else []
        outcomes = await delivery.tell(active, [key for key in keys if key not in last])
        if last and self._journal.state.active.permission == active.permission:
            if failed := [key for key, each in outcomes.items() if each.status == "failed"]:
                reason = f"not widened, because {', '.join(failed)} failed"
                outcomes["permission"] = delivery.refuse(active, "permission", reason)
            else:
                outcomes |= await delivery.tell(active, last)
        # A key may have come back to the value that the agent had all along.
        await self._confirm(delivery, active, delivery.applied(active) | outcomes)
        await self._roll_back(active, outcomes, replaced)
        return outcomes

    async def tighten(self) -> bool:
        """Hold the agent to the active permission at once. True if that interrupted it."""
        delivery, active = self.delivery, self._journal.state.active
        if delivery is None or delivery.agent.traits.stateless:
            return False
        if not delivery.runner.alive:  # its turn fails for that, and must not be taken up again
            await delivery.runner.close()
            return False
        # A change that is still on its way could land after this one.
        askable = not delivery.changing_permission and delivery.agent.name == active.agent
        askable = askable and not delivery.agent.cannot_hold(active.permission)
        if askable and self.timing("permission", active) == "now":
            if await self._tell_permission(delivery):
                return False
            askable = False
        interrupted = await self.interrupt()
        if askable and not delivery.changing_permission:
            await self._tell_permission(delivery)
        return interrupted

    async def interrupt(self) -> bool:
        """Cut the step short, so that the turn goes on under the new config."""
        if not self.working:
            return False
        self.interrupted = True
        await self.halt()
        return True

    async def halt(self) -> None:
        """Return once the agent does nothing more: because it stopped, or because it was ended."""
        if not (self.working and (delivery := self.delivery)):
            return
        try:
            async with asyncio.timeout(ABORT_SECONDS):
                await delivery.runner.abort()
        except (AgentError, TimeoutError):
            delivery.stale = f"{delivery.agent.name} did not stop when it was asked to"
            await delivery.runner.close()

    def rest(self) -> None:
        """The turn is over. An outside agent that stays idle is stopped, and resumed on demand."""
        if self._idle_timer:
            self._idle_timer.cancel()
        if self in self._kit.services.processes:
            self._idle_timer = asyncio.get_running_loop().call_later(
                IDLE_SECONDS, self.yield_if_idle
            )

    def yield_if_idle(self) -> bool:
        if idle := self._journal.state.phase == "idle" and not self._lock.locked():
            self.stop()
        return idle

    def stop(self) -> asyncio.Future[None]:
        """From this call on, a change is deferred. Await it to know that the runner has ended."""
        delivery, self.delivery = self.delivery, None
        if self._idle_timer:
            self._idle_timer.cancel()
        if self in (processes := self._kit.services.processes):
            processes.remove(self)
        return asyncio.shield(spawn(delivery.runner.close() if delivery else asyncio.sleep(0)))

    async def _start(self, host: Host, config: Config) -> None:
        if self.delivery:
            await self.stop()
        agent, services = self._kit.agent(config.agent), self._kit.services
        if not agent.traits.stateless:
            full = len(services.processes) >= services.max_processes
            if full and not any(each.yield_if_idle() for each in services.processes):
                raise LimitReached(f"all {services.max_processes} agent processes are busy")
            services.processes.append(self)
        memory = self._journal.state.agents.get(config.agent, AgentMemory())
        try:
            runner = await agent.start(host, config, memory.conversation)
        except BaseException:
            self.stop()
            raise
        self.delivery = Delivery(agent, runner)

    async def _tell_permission(self, delivery: Delivery) -> bool:
        active = self._journal.state.active
        outcome = (await delivery.tell(active, ["permission"], TIGHTEN_SECONDS)).get("permission")
        if outcome is None or outcome.status != "applied":
            delivery.stale = delivery.stale or (outcome and outcome.reason) or "it was refused"
            return False
        await uninterrupted(self._confirm(delivery, active, {"permission": outcome}))
        return True

    async def _confirm(
        self, delivery: Delivery, told: Config, outcomes: Mapping[str, Outcome]
    ) -> None:
        async with self._journal.edit() as draft:
            state = draft.state
            # The turn may have ended meanwhile, and brought in a held agent or model.
            if delivery.agent.name != state.active.agent:
                return
            current = [key for key in outcomes if told.get(key) == state.active.get(key)]
            if delivery.outcome(state.active, "model") is None:  # effort was read on another
                current = [key for key in current if key != "effort"]
            values = {k: outcomes[k].effective for k in current if outcomes[k].status != "failed"}
            if "permission" in values:  # the gate goes by our ladder, whatever the agent calls it
                values["permission"] = told.permission
            applied = [key for key in current if outcomes[key].status == "applied"]
            done = [key for key in applied if state.config.get(key) == state.active.get(key)]
            draft.set(confirmed={k: v for k, v in state.confirmed.items() if k not in done})
            enforce(draft, state.effective.updated(values))
            if state.active == state.config:
                draft.set(upcoming=draft.state.effective)

    async def _roll_back(
        self, told: Config, outcomes: Mapping[str, Outcome], replaced: Mapping[str, Any]
    ) -> None:
        state = self._journal.state
        refused = {
            key: outcome.reason
            for key, outcome in outcomes.items()
            if outcome.status != "applied" and key in state.confirmed
            if told.get(key) == state.active.get(key)
        }
        if not refused:
            return
        old = {key: replaced.get(key, state.confirmed[key]) for key in refused}
        meant = await self._kit.comes_to(state.active.updated(old))
        reason = "; ".join(f"{key} {told.get(key)!r}: {why}" for key, why in refused.items())
        async with self._journal.edit() as draft:
            state = draft.state
            old = {key: value for key, value in old.items() if key in state.confirmed}
            same = {k: v for k, v in old.items() if state.config.get(k) == told.get(k)}
            config, upcoming = state.config.updated(same), state.upcoming.updated(meant.pick(same))
            revise(draft, config, upcoming, "rollback", f"{told.agent} refused {reason}")
            draft.set(confirmed={k: v for k, v in state.confirmed.items() if v != config.get(k)})
            activate(draft, state.active.updated(old), state.effective.updated(meant.pick(old)))
