"""From an agent's deltas, calls and results to valid steps."""

from collections.abc import Callable
from typing import Literal

from midturn.agents.protocol import Host
from midturn.core.config import Config
from midturn.core.messages import (
    AssistantMessage,
    Content,
    Stop,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    Usage,
    content_of,
)

Kind = Literal["text", "thinking"]
STILL_RUNNING = "The call was still running when the agent went on."


class Recorder:
    """Records one turn. Only the task that runs the turn may call it.

    A step is one reply, then a result for each of its calls. An agent that marks its requests
    says so with `begin` and `end_reply`; for any other, they follow from the order of things.
    """

    def __init__(self, host: Host, served: Callable[[], Config]) -> None:
        self._host, self._served = host, served
        self.config: Config | None = None  # what serves the open step
        self.calls: dict[str, ToolCall] = {}  # all of this turn's
        self.running: dict[str, float] = {}  # calls that were let start, each with when
        self.refusals: dict[str, str] = {}  # those that were not, each with why
        self._blocks: list[tuple[Kind, list[str]] | ToolCall] = []  # of the reply not yet recorded
        self._usage = Usage()
        self._awaited: dict[str, ToolCall] = {}  # recorded, and without a result
        self._early: list[ToolResult] = []  # results of calls that are not yet recorded

    @property
    def replying(self) -> bool:
        """Whether the open reply has anything in it."""
        return bool(self._blocks)

    async def begin(self) -> None:
        """A model request starts, unless one is open."""
        while self._awaited:  # should a real result still come, it is recorded as a later step
            await self.result(next(iter(self._awaited)), content_of(STILL_RUNNING))
        if self.config is None:
            self.config = self._served()
            await self._host.begin_step(self.config)

    async def delta(self, kind: Kind, text: str) -> None:
        if not text:
            return
        if self.config is None or self._awaited:
            await self.begin()
        last = self._blocks[-1] if self._blocks else None
        if isinstance(last, tuple) and last[0] == kind:
            last[1].append(text)
        else:
            self._blocks.append((kind, [text]))
        await self._host.stream(kind, text)

    async def call(self, call: ToolCall) -> None:
        """Add a call to the open reply, or give it its full arguments if it is there already.

        A call that starts while recorded ones still run becomes the next step.
        """
        known, self.calls[call.id] = self.calls.get(call.id), call
        if known is not None and known in self._blocks:
            self._blocks[self._blocks.index(known)] = call
        elif call.id not in self._awaited:
            if not self._awaited:
                await self.begin()
            self._blocks.append(call)

    def spend(self, usage: Usage) -> None:
        """Count `usage` to the next reply that is recorded."""
        self._usage += usage

    def discard(self) -> None:
        """Drop the open reply: its request is made again."""
        self._blocks = []

    async def end_reply(self, stop: Stop = "stop") -> None:
        """Record the open reply, if there is one and its turn has come."""
        if self._awaited or (self.config is None and not self._blocks):
            return
        await self.begin()
        assert self.config
        config, blocks, usage, early = self.config, self._blocks, self._usage, self._early
        self._blocks, self._usage, self._early = [], Usage(), []
        self._awaited = {block.id: block for block in blocks if isinstance(block, ToolCall)}
        content = tuple(
            block if isinstance(block, ToolCall) else _joined(*block) for block in blocks
        )
        stop = "tool_calls" if self._awaited else stop
        await self._host.record(
            AssistantMessage(content, config.agent, config.model, config.effort, stop, usage)
        )
        if not self._awaited:
            await self._end_step()
        for result in early:
            await self._record(result)

    async def result(
        self, call_id: str, content: Content, *, is_error: bool = False, diff: str | None = None
    ) -> None:
        """Record the result of a call that was given to `call`; a refusal in our own words."""
        call = self.calls[call_id]
        if (why := self.refusals.pop(call_id, None)) and is_error:
            content = content_of(why)
        self.running.pop(call_id, None)
        await self.call(call)
        details = {"diff": diff} if diff and not is_error else None
        result = ToolResult(call_id, call.name, content, is_error, details)
        if call_id in self._awaited:
            await self._record(result)
        else:
            self._early.append(result)
            await self.end_reply()

    async def finish(self) -> None:
        """The agent stopped of its own accord: leave nothing open."""
        if self._blocks:
            await self.begin()
        await self.end_reply()  # even an empty one: the model may have had nothing to say

    async def _record(self, result: ToolResult) -> None:
        if self._awaited.pop(result.call_id, None):
            await self._host.record(result)
            if not self._awaited:
                await self._end_step()

    async def _end_step(self) -> None:
        self.config = None
        await self._host.save_point()
        if self._blocks:
            await self.end_reply()


def _joined(kind: Kind, parts: list[str]) -> Text | Thinking:
    return (Text if kind == "text" else Thinking)("".join(parts))
