"""Runs the tool calls of one reply."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby

from midturn.agents.protocol import Host
from midturn.core.errors import (
    HookError,
    InvalidInput,
    LimitReached,
    NotOwner,
    StoreError,
    Vetoed,
)
from midturn.core.hooks import ToolResultHook
from midturn.core.messages import AssistantMessage, Stop, ToolCall, ToolResult
from midturn.core.permission import Action
from midturn.tools.base import Tool, ToolContext, ToolError, ToolOutput

_HOST_ERRORS = (StoreError, NotOwner, HookError, LimitReached)
_NOT_RUN: dict[Stop, str] = {
    "length": "Not run: the reply reached its output limit, so its calls may be incomplete.",
    "refusal": "Not run: the provider stopped the reply that made this call.",
}


class Calls:
    """Lasts for one prompt."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._stopped = False
        self._running: set[asyncio.Future[None]] = set()  # one for each tool that is at work

    async def run(self, reply: AssistantMessage, tools: Mapping[str, Tool]) -> list[ToolResult]:
        """Record a result for each call."""

        def group(call: ToolCall) -> object:
            return (call.name in tools and tools[call.name].group) or object()

        results: list[ToolResult] = []
        for _, neighbours in groupby(reply.calls, group):
            results += await self._together(list(neighbours), tools, _NOT_RUN.get(reply.stop))
        return results

    async def stop(self) -> None:
        """Start no more calls, and wait for the tools that are at work."""
        self._stopped = True
        if self._running:
            await asyncio.wait(self._running)

    def _unless_stopped(self) -> None:
        """A cancellation can be late to reach a task, and a tool can swallow it."""
        if self._stopped:
            raise asyncio.CancelledError

    async def _together(
        self, calls: Sequence[ToolCall], tools: Mapping[str, Tool], refusal: str | None
    ) -> list[ToolResult]:
        if len(calls) == 1:
            return [await self._answer(calls[0], tools, refusal)]
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(self._answer(call, tools, refusal)) for call in calls]
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from errors.exceptions[0].__cause__
        return [task.result() for task in tasks]

    async def _answer(
        self, call: ToolCall, tools: Mapping[str, Tool], refusal: str | None
    ) -> ToolResult:
        host = self._host
        if refusal := refusal or _unusable(call, tools):
            result = ToolResult.failure(call, refusal)
        else:
            call, result = await self._execute(call, tools[call.name])
        if host.has_hook(ToolResultHook.name):
            try:
                given = (await host.run_hook(ToolResultHook(call=call, result=result))).result
                result = _result_of(call, given)
            except Vetoed as veto:
                result = ToolResult.failure(call, f"The result was withheld: {veto}")
        await host.record(result)
        self._unless_stopped()
        return result

    async def _execute(self, call: ToolCall, tool: Tool) -> tuple[ToolCall, ToolResult]:
        """The call as hooks left it, and what came of it."""
        host = self._host

        async def assess(call: ToolCall) -> Action:
            return await tool.assess(call.arguments, host.workspace)

        running = asyncio.get_running_loop().create_future()
        try:
            grant = await host.authorize(call, assess)
            self._unless_stopped()
            self._running.add(running)
            call, progress = grant.call, partial(host.progress, call.id)
            context = ToolContext(
                grant.id, host.workspace, grant.permission, grant.action, progress
            )
            return call, _result_of(call, await tool.run(call.arguments, context))
        except _HOST_ERRORS:
            raise
        except asyncio.CancelledError:
            if self._stopped or (task := asyncio.current_task()) is None or task.cancelling():
                raise
            return call, ToolResult.failure(call, "Something that the tool awaited was cancelled.")
        except (Vetoed, ToolError) as error:
            return call, ToolResult.failure(call, str(error) or type(error).__name__)
        except Exception as error:
            return call, ToolResult.failure(call, f"{type(error).__name__}: {error}")
        finally:
            self._running.discard(running)
            running.set_result(None)


def _unusable(call: ToolCall, tools: Mapping[str, Tool]) -> str | None:
    if call.name not in tools:
        return f"Not run: {InvalidInput.unknown('tool', call.name, tools)}"
    if call.broken is not None:
        return f"Not run: the arguments are not a JSON object: {call.broken[:200]}"
    return None


def _result_of(call: ToolCall, out: ToolOutput | ToolResult) -> ToolResult:
    return ToolResult(
        call.id, call.name, out.content, out.is_error, out.details, out.usage, out.terminate
    )
