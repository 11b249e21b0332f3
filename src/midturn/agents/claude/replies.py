"""Claude Code's replies and tool results, told to a recorder."""

from midturn.agents.claude import wire
from midturn.agents.outside.recorder import Recorder
from midturn.agents.protocol import Host
from midturn.core.events import Retry
from midturn.core.messages import Stop, ToolCall, Usage
from midturn.process.frames import Json
from midturn.providers.apis.anthropic import STOPS, usage_of

Result = tuple[Json, str | None]  # a tool_result block, and the diff of its call


class Replies:
    """A reply comes as a stream of events and then again block by block; after a broken stream,
    only block by block. Its calls may run, and even end, while it is still streaming."""

    def __init__(self, recorder: Recorder, host: Host) -> None:
        self._recorder, self._host = recorder, host
        self._streamed: str | None = None  # the id of the open reply, if it came as events
        self._streaming = False
        self._counts: Json = {}
        self._stop: Stop = "stop"
        self._has_calls = False
        self._results: list[Result] = []

    @property
    def usage(self) -> Usage:
        """Of the open reply."""
        return usage_of(self._counts, Usage())

    async def event(self, event: Json) -> None:
        match event["type"]:
            case "content_block_delta":
                delta = event["delta"]
                if delta["type"] == "text_delta":
                    await self._recorder.delta("text", delta["text"])
                elif delta["type"] == "thinking_delta":
                    await self._recorder.delta("thinking", delta["thinking"])
            case "message_start":
                await self._recorder.begin()
                self._streamed, self._streaming = event["message"]["id"], True
                self._counts = event["message"].get("usage") or {}
            case "message_delta":
                counts = event.get("usage") or {}
                self._counts |= {name: count for name, count in counts.items() if count}
                self._stop = STOPS.get(event["delta"].get("stop_reason"), "stop")
            case "message_stop":
                self._streaming = False
                await self.before_calls()

    async def blocks(self, message: Json) -> None:
        streamed = self._streamed is not None and message["id"].endswith(self._streamed)
        if not streamed:
            if self._streamed:
                await self.retry(Retry(1, 0, "the stream broke"))
            self._streaming, self._counts = False, message.get("usage") or {}
            self._stop = STOPS.get(message.get("stop_reason", ""), "stop")
        for block in message["content"]:
            if block["type"] == "tool_use":
                self._has_calls = True
                await self._recorder.call(ToolCall(block["id"], block["name"], block["input"]))
            elif block["type"] in ("text", "thinking") and not streamed:
                await self._recorder.delta(block["type"], block[block["type"]])

    async def result(self, block: Json, diff: str | None) -> None:
        if block["tool_use_id"] in self._recorder.calls:
            self._results.append((block, diff))
            await self.before_calls()

    async def before_calls(self) -> None:
        """Store a whole reply before its calls run. The last reply waits for the turn's cost."""
        if not self._streaming and (self._has_calls or self._results):
            await self.close()

    async def retry(self, event: Retry) -> None:
        """The request is made again. What it said is void, unless a call of it has run."""
        if self._results:
            await self.close()
        self._recorder.discard()
        self._streaming, self._has_calls, self._counts = False, False, {}
        self._streamed = None
        await self._host.report(event)

    async def close(self) -> None:
        """Record all that is held back."""
        counts, stop, results = self._counts, self._stop, self._results
        if counts or self._has_calls:
            self._recorder.spend(self.usage)
            await self._recorder.end_reply(stop)
        self._counts, self._stop, self._results = {}, "stop", []
        self._streamed, self._streaming, self._has_calls = None, False, False
        for block, diff in results:
            content, failed = wire.content_from(block.get("content")), bool(block.get("is_error"))
            await self._recorder.result(block["tool_use_id"], content, is_error=failed, diff=diff)
