"""The session, as its runner sees it."""

from collections.abc import Awaitable, Callable
from typing import Literal, cast

from msgspec.structs import replace

from midturn.agents.protocol import Grant, H, Step
from midturn.core.config import Config
from midturn.core.entries import MessageEntry, new_id
from midturn.core.errors import HookError, InvalidInput, Vetoed
from midturn.core.events import (
    ConfigDrifted,
    Notice,
    Retry,
    SavePoint,
    StepStart,
    TextDelta,
    ThinkingDelta,
    ToolDelta,
)
from midturn.core.hooks import ToolCallHook, ToolResultHook
from midturn.core.messages import (
    AssistantMessage,
    Stop,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    Usage,
)
from midturn.core.patch import storable
from midturn.core.permission import PERMISSIONS, Action, Permission, tightens
from midturn.core.state import AgentMemory
from midturn.session.change.live import Live
from midturn.session.equipment.hooks import Hooks
from midturn.session.equipment.kit import Kit
from midturn.session.equipment.plans import ProposePlan, with_plan_tool
from midturn.session.running.budget import Budget
from midturn.session.running.compaction import Compactor
from midturn.session.running.gate import Gate, mark_started
from midturn.session.stored import steps
from midturn.session.stored.draft import Draft
from midturn.session.stored.journal import Journal
from midturn.session.stored.revisions import announce_effective
from midturn.session.stored.rulings import switched_off
from midturn.session.tasks import spawn
from midturn.tools.base import Tool
from midturn.tools.workspace import Workspace


class SessionHost:
    def __init__(
        self,
        journal: Journal,
        kit: Kit,
        live: Live,
        hooks: Hooks,
        gate: Gate,
        compactor: Compactor,
        budget: Budget,
    ) -> None:
        self._journal, self._kit, self._live = journal, kit, live
        self._hooks, self._gate, self._compactor, self._budget = hooks, gate, compactor, budget
        self._reply_id = self._step_id = new_id()
        self._reply = AssistantMessage(())  # the latest
        self._results: list[ToolResult] = []  # of its calls
        self.served = journal.state.effective  # by the latest step
        self.system_prompt: str | None = None  # a hook's, for this turn
        self.told: str | None = None  # where the open prompt ends, until the agent shows it heard

    @property
    def session_id(self) -> str:
        return self._journal.state.id

    @property
    def workspace(self) -> Workspace:
        return self._kit.environment.workspace

    @property
    def permission(self) -> Permission:
        return self._journal.state.effective.permission

    async def begin_step(self, served: Config | None = None) -> Step:
        journal, kit = self._journal, self._kit
        if served is None:
            await self._compactor.compact_if_full(self._reply, self._results)
        self._step_id = self._reply_id
        while True:
            async with journal.edit() as draft:
                steps.place_pending(draft)
                config = self.served = served or draft.state.effective
                draft.set(in_flight=config)
                draft.emit(StepStart(config))
                announce_effective(draft, config, self._live.undelivered())
            # A change that was acknowledged before the request leaves must be in it.
            if served or journal.state.effective == config:
                break
        resources, context = kit.resources, journal.context
        if self.system_prompt is not None:
            resources = replace(resources, system_prompt=self.system_prompt)
        tools = self._tools()
        return Step(
            config=with_plan_tool(config, tools),
            baseline=with_plan_tool(context.baseline or config, tools),
            messages=context.messages,
            tools=tools,
            resources=resources,
            options=kit.options,
        )

    async def stream(self, kind: Literal["text", "thinking"], text: str) -> None:
        journal = self._journal
        delta = journal.feed.extend(
            TextDelta if kind == "text" else ThinkingDelta, self._reply_id, text
        )
        await journal.observers.tell_delta(delta)

    async def progress(self, call_id: str, text: str) -> None:
        await self._journal.observers.tell_delta(
            self._journal.feed.extend(ToolDelta, call_id, text)
        )

    async def record(self, message: AssistantMessage | ToolResult) -> None:
        if isinstance(message, AssistantMessage):
            entry = MessageEntry(message, id=self._reply_id)
            self._step_id, self._reply_id = self._reply_id, new_id()
            self._reply, self._results = message, []
        else:
            self._results.append(message := _storable(message))
            entry = MessageEntry(message)
        remember = self.remembering()

        def write(draft: Draft) -> None:
            remember(draft)
            steps.record(draft, entry)

        await self._journal.soon(write)

    async def charge(self, usage: Usage) -> None:
        async with self._journal.edit() as draft:
            steps.charge(draft, self.served.agent, self.served.model, usage)
            draft.set(context_tokens=usage.tokens or draft.state.context_tokens)

    async def authorize(
        self, call: ToolCall, assess: Callable[[ToolCall], Awaitable[Action]]
    ) -> Grant:
        self._check_offered(call)
        if self.has_hook(ToolCallHook.name):
            try:
                hook = await self.run_hook(ToolCallHook(call))
            except HookError as error:
                raise Vetoed(f"Blocked: {error}") from error
            call = replace(call, arguments=hook.call.arguments)
        action = await assess(call)
        policy = self._kit.environment.policy(self._journal.state.policy)
        preset = policy.after_plan if action.reach == "plan" else None
        reads_a_file = self._stateless() and action.reach == "read" and action.path is not None
        await self._gate.admit(call, action, preset, harmless=reads_a_file)
        self._check_offered(call)
        return Grant(self._occasion(call), call, action, self.permission)

    async def started(self, call: ToolCall, summary: str) -> None:
        await self._journal.must(lambda draft: mark_started(draft, call, summary))

    async def measured(self, tokens: int, window: int) -> None:
        await self._journal.soon(lambda d: d.set(context_tokens=tokens, context_window=window))

    def has_hook(self, name: str) -> bool:
        return self._hooks.has(name, self._journal.state.active.agent)

    async def run_hook(self, hook: H) -> H:
        await self._journal.flush()  # a hook hears of nothing that is not stored
        state = self._journal.state
        if isinstance(hook, ToolCallHook | ToolResultHook):
            occasion = self._occasion(hook.call)
        else:
            occasion = f"{state.id}/{state.leaf}"
        return await self._hooks.run(hook, state.active.agent, occasion)

    async def save_point(self) -> None:
        goes_on = not all(result.terminate for result in self._results)
        # Another agent took its steering at once. After a last step, the turn looks for more.
        steerable = goes_on and self._stateless()

        def write(draft: Draft) -> None:
            if not draft.open_calls:
                steps.place_pending(draft)
                if steerable:
                    policy = self._kit.environment.policy(draft.state.policy)
                    steps.release(draft, "steer", policy.steering)
                draft.emit(SavePoint())

        await self._journal.soon(write)
        if goes_on:
            await self._budget.check()

    async def report(self, event: Notice | Retry | ConfigDrifted) -> None:
        if isinstance(event, ConfigDrifted) and (delivery := self._live.delivery):
            delivery.forget(event.key)
            narrower = event.actual in PERMISSIONS and tightens(self.permission, event.actual)
            if event.key == "permission" and not narrower:
                spawn(self._live.tighten())
        if isinstance(event, Retry):
            self._reply_id = new_id()
        async with self._journal.edit() as draft:
            draft.set(retries=draft.state.retries + isinstance(event, Retry))
            draft.emit(event)

    def remembering(self) -> Callable[[Draft], None]:
        """The write that says that the agent has heard its prompt."""
        told, self.told, delivery = self.told, None, self._live.delivery
        if told is None or delivery is None:
            return lambda draft: None
        name, conversation = delivery.agent.name, delivery.runner.conversation

        def write(draft: Draft) -> None:
            memory = draft.state.agents.get(name, AgentMemory())
            memory = replace(memory, conversation=conversation, told=told, forgot=False)
            draft.set(agents=draft.state.agents | {name: memory})

        return write

    def unfinished_reply(self, stop: Stop, error: str | None) -> MessageEntry | None:
        """As much of the open reply as was streamed."""
        feed, served = self._journal.feed, self.served
        reply_id, self._reply_id = self._reply_id, new_id()
        thinking, text = feed.so_far(ThinkingDelta, reply_id), feed.so_far(TextDelta, reply_id)
        if not (thinking or text):
            return None
        content = tuple(block for block in (Thinking(thinking), Text(text)) if block.text)
        message = AssistantMessage(
            content, served.agent, served.model, served.effort, stop, error=error
        )
        return MessageEntry(message, id=reply_id)

    def _stateless(self) -> bool:
        return self._live.delivery is not None and self._live.delivery.agent.traits.stateless

    def _tools(self) -> dict[str, Tool]:
        tools = self._kit.toolbox.tools
        if self._kit.environment.policy(self._journal.state.policy).after_plan:
            return tools | {ProposePlan.spec.name: ProposePlan()}
        return tools

    def _check_offered(self, call: ToolCall) -> None:
        if reason := switched_off(self._journal.state, call):
            raise Vetoed(reason)
        if self._stateless() and call.name not in self._tools():
            raise Vetoed(f"Refused: the tool {call.name} is no longer there.")

    def _occasion(self, call: ToolCall) -> str:
        return f"{self.session_id}/{self._step_id}/{call.id}"


def _storable(result: ToolResult) -> ToolResult:
    """A tool or a hook may return anything, and one bad result must not block the log."""
    try:
        return cast(ToolResult, storable("The tool ran, but its result", result, ToolResult))
    except InvalidInput as error:
        failure = ToolResult.failure(ToolCall(result.call_id, result.name, {}), str(error))
        # The runner has the original, and the save point must agree on whether it goes on.
        return replace(failure, terminate=bool(result.terminate))
