"""The work of one turn: prompting the runner until nothing is left to answer."""

import asyncio
from collections.abc import Callable

from midturn.agents.protocol import Prompt
from midturn.core.entries import MessageEntry
from midturn.core.errors import AgentError, InvalidInput, Vetoed
from midturn.core.events import Notice, TurnEnd
from midturn.core.hooks import BeforeTurnHook
from midturn.core.messages import AssistantMessage, CustomMessage
from midturn.core.patch import storable
from midturn.core.state import AgentMemory
from midturn.session.change.delivery import Delivery
from midturn.session.parts import Parts
from midturn.session.running.fallback import Fallback
from midturn.session.running.handoff import kept, prompt_for
from midturn.session.stored import steps
from midturn.session.stored.draft import Draft
from midturn.session.tasks import spawn

SILENCE_SECONDS = 60.0
WIND_DOWN_SECONDS = 2.0


class Work:
    def __init__(self, parts: Parts, number: int, text: str) -> None:
        self._parts, self._number, self._text = parts, number, text
        self._fallback = Fallback(parts.journal, parts.kit, parts.reconfigurer)
        self._overflowed = False

    async def run(self) -> None:
        parts = self._parts
        await self._prepare()
        while True:
            await parts.budget.check()
            unfinished = await self._attempt()
            async with parts.journal.edit() as draft:
                policy = parts.kit.environment.policy(draft.state.policy)
                if not (
                    steps.release(draft, "steer", policy.steering)
                    or unfinished
                    or steps.release(draft, "follow_up", policy.follow_up)
                ):
                    # In one transaction with the look at the queues, so that none is stranded.
                    steps.end_turn(draft, TurnEnd(self._number, "done"), "the turn ended")
                    return

    async def _prepare(self) -> None:
        parts = self._parts
        kit, journal = parts.kit, parts.journal
        await journal.recall()
        await self._fallback.come_back()
        config = journal.state.active
        if kit.usable_agent(config.agent).traits.stateless:
            kit.notices += await kit.toolbox.connect() + kit.toolbox.newly_missing(config.tools)
        hook = await parts.host.run_hook(BeforeTurnHook(self._text))
        if hook.system_prompt is not None and not kit.agent(config.agent).traits.stateless:
            raise InvalidInput(f"a before_turn hook cannot replace {config.agent}'s system prompt")
        parts.host.system_prompt = hook.system_prompt
        messages = [storable("a hook's message", each, CustomMessage) for each in hook.messages]
        notices, kit.notices = kit.notices, []
        async with journal.edit() as draft:
            for text in notices:
                draft.emit(Notice("setup", text))
            for message in messages:
                draft.place(MessageEntry(message))

    async def _attempt(self) -> bool:
        """One prompt to the runner. True if it was cut short, and the turn must go on."""
        parts = self._parts
        live, host = parts.live, parts.host
        try:
            await self._prompt()
        except AgentError as error:
            if not live.interrupted:
                await self.close_step("the agent failed", str(error))
                if await self._mend(error):
                    return True
                raise
        interrupted, live.interrupted = live.interrupted, False
        await parts.journal.soon(host.remembering())
        if not interrupted:
            await parts.journal.soon(self._closing("the agent stopped"))  # with the turn's end
            return False
        await self.close_step("the settings changed")
        return not self._answered()

    async def _prompt(self) -> None:
        parts = self._parts
        journal, live, host = parts.journal, parts.live, parts.host
        running = None
        try:
            async with live.exclusively():
                host.served, live.interrupted = journal.state.effective, False
                delivery = await live.ready(host)
                live.working = True
                running = spawn(delivery.runner.prompt(prompt := self._compose(delivery)))
                told = host.told
            await self._watch(running, delivery.agent.name)
        except BaseException:
            if running:
                await self._wind_down(running, delivery, prompt)
            raise
        finally:
            live.working = False
            dropped = delivery.runner.dropped if running else None
            if dropped and told and (ids := kept(dropped, told, journal.context)) is not None:
                await self._unsay(delivery, ids[-1] if ids else None)

    async def _unsay(self, delivery: Delivery, told: str | None) -> None:
        """Everything after `told` is given to the agent again, with its next prompt."""
        self._parts.host.told, name = None, delivery.agent.name

        def write(draft: Draft) -> None:
            config = draft.state.agents.get(name, AgentMemory()).config
            memory = AgentMemory(config, delivery.runner.conversation, told, forgot=True)
            draft.set(agents=draft.state.agents | {name: memory})

        await self._parts.journal.must(write)

    def _compose(self, delivery: Delivery) -> Prompt:
        journal, name = self._parts.journal, delivery.agent.name
        if delivery.agent.traits.stateless:
            return Prompt((), ())
        self._parts.host.told = journal.context.ids[-1]
        memory = journal.state.agents.get(name)
        return prompt_for(name, delivery.runner.conversation, memory, journal.context)

    async def _watch(self, running: asyncio.Task[None], agent: str) -> None:
        journal, said_at = self._parts.journal, None
        while True:
            pulse = journal.feed.pulse
            if (await asyncio.wait([running], timeout=SILENCE_SECONDS))[0]:
                return running.result()
            if pulse == journal.feed.pulse != said_at and not self._parts.gate.asking:
                text = f"nothing from {agent} for {SILENCE_SECONDS:g} s; abort to stop it"
                await journal.emit(Notice("silence", text))
                said_at = journal.feed.pulse

    async def _wind_down(
        self, running: asyncio.Task[None], delivery: Delivery, prompt: Prompt
    ) -> None:
        """The prompt did not end well. Leave no agent at work that nobody listens to."""
        parts = self._parts
        gave_up = running.done() and not running.cancelled() and running.exception()
        if not isinstance(gave_up, AgentError):
            await spawn(parts.live.halt())  # in a cancelled task, Python 3.11.2's timeouts fail
            await asyncio.wait([running], timeout=WIND_DOWN_SECONDS)
            if (running.cancel() or gave_up) and not delivery.agent.traits.stateless:
                delivery.stale = "its turn was cut short"
        unheard, parts.host.told = parts.host.told, None
        if unheard and prompt.missed:  # how much of the handoff it took in is not known
            delivery.stale = "its handoff was cut short"
            await parts.journal.must(lambda draft: _forget(draft, delivery.agent.name))

    async def close_step(self, why: str, error: str | None = None) -> None:
        await self._parts.journal.must(self._closing(why, error))

    def _closing(self, why: str, error: str | None = None) -> Callable[[Draft], None]:
        reply = self._parts.host.unfinished_reply("error" if error else "aborted", error)

        def write(draft: Draft) -> None:
            if reply:
                steps.record(draft, reply)
            steps.close_step(draft, why)

        return write

    def _answered(self) -> bool:
        """Whether an interruption came only after the last word. Only our own agent can tell."""
        parts = self._parts
        replies = (m for m in reversed(parts.journal.context.messages) if m.role != "custom")
        last = next(replies, None)
        own = parts.kit.agent(parts.host.served.agent).traits.stateless
        return own and isinstance(last, AssistantMessage) and last.stop == "stop"

    async def _mend(self, error: AgentError) -> bool:
        parts = self._parts
        served, state = parts.host.served, parts.journal.state
        own = parts.kit.agent(served.agent).traits.stateless
        if served.agent != state.effective.agent or (own and served.model != state.effective.model):
            return True  # the user has already switched away from what failed
        if error.kind != "overflow":
            return await self._fallback.mend(error, served)
        context = parts.journal.context
        since = context.messages[context.fresh_from :]
        got_on = any(isinstance(m, AssistantMessage) and m.stop != "error" for m in since)
        if self._overflowed and not got_on:
            return False  # compacting did not help
        if not parts.kit.environment.policy(state.policy).auto_compact:
            return False
        try:
            await parts.compactor.compact()
        except (InvalidInput, Vetoed):
            return False
        if not own:
            await parts.live.stop()
        self._overflowed = True
        return True


def _forget(draft: Draft, agent: str) -> None:
    if memory := draft.state.agents.get(agent):
        draft.set(agents=draft.state.agents | {agent: AgentMemory(memory.config)})
