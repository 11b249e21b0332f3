"""From the notifications of one turn of Codex's to steps.

Codex marks no request. Each ends with its token count, which comes after its tools' results.
"""

from midturn.agents.codex import items
from midturn.agents.codex.wire import usage_from
from midturn.agents.outside.recorder import Kind, Recorder
from midturn.agents.protocol import Host
from midturn.core.events import Retry
from midturn.core.messages import ToolResult, Usage
from midturn.process import tree
from midturn.process.frames import Json

_DELTAS: dict[str, Kind] = {
    "item/agentMessage/delta": "text",
    "item/plan/delta": "text",
    "item/reasoning/summaryTextDelta": "thinking",
    "item/reasoning/textDelta": "thinking",
}


class Steps:
    def __init__(self, host: Host, recorder: Recorder) -> None:
        self._host, self._recorder, self._workspace = host, recorder, host.workspace
        self.open: dict[str, Json] = {}  # the items of the calls that have no result yet
        self._unannounced: set[str] = set()  # calls that may yet be put to the user
        self._background: set[str] = set()  # commands that Codex no longer waits for
        self._late: list[ToolResult] = []  # their results, which must not split a reply
        self._streamed: dict[Kind, str] = {}  # the item that each kind of text last came from
        self._used_tools = self._compacting = False
        self._retries = 0
        self._began = tree.now()  # this step: Codex tells of a command only once it has started

    async def take(self, method: str, body: Json) -> None:
        if method in _DELTAS:
            await self._say(_DELTAS[method], body["itemId"], body["delta"])
        elif method == "item/started":
            await self._started(body["item"])
        elif method == "item/completed":
            await self._completed(body["item"])
        elif method == "item/reasoning/summaryPartAdded" and body["summaryIndex"]:
            await self._recorder.delta("thinking", "\n\n")
        elif method == "item/commandExecution/outputDelta" and body["itemId"] in self.open:
            await self._host.progress(body["itemId"], body["delta"])
        elif method == "item/mcpToolCall/progress":
            await self._host.progress(body["itemId"], body["message"] + "\n")
        elif method == "item/commandExecution/terminalInteraction":
            self._used_tools = True
        elif method == "thread/tokenUsage/updated" and body.get("is_new"):
            await self._request_ended(usage_from(last := body["tokenUsage"]["last"]))
            if window := body["tokenUsage"].get("modelContextWindow"):
                await self._host.measured(last["totalTokens"], window)
        elif method == "error" and body["willRetry"]:
            await self._retry(body["error"])

    async def asked(self, item: Json) -> None:
        """The gate announces this call, if it lets it start."""
        if item["type"] == items.GRANT:
            await self._started(item)
        self._unannounced.discard(item["id"])

    async def _say(self, kind: Kind, item_id: str, text: str) -> None:
        if self._streamed.get(kind, item_id) != item_id:
            text = f"\n\n{text}"
        self._streamed[kind] = item_id
        await self._recorder.delta(kind, text)

    async def _started(self, item: Json) -> None:
        if item["type"] == "contextCompaction":
            self._compacting = True
        elif item["type"] in items.CALLS and item["id"] not in self.open:
            self.open[item["id"]], self._used_tools, self._streamed = item, True, {}
            self._unannounced.add(item["id"])
            if item["type"] == items.COMMAND:
                self._recorder.running[item["id"]] = self._began
            await self._recorder.call(items.call_of(item, self._workspace))
            await self._recorder.end_reply()
            unasked = item["type"] != items.COMMAND and self._host.permission == "full"
            if unasked or item.get("processId"):
                await self._announce(item)

    async def _completed(self, item: Json) -> None:
        id = item["id"]
        if item["type"] == "userMessage":
            await self._recorder.begin()
        elif item["type"] == "contextCompaction":
            self._compacting = False
        elif item["type"] == "agentMessage" and self._streamed.get("text") != id:
            await self._say("text", id, item["text"])  # a provider may send no deltas
        elif self.open.pop(id, None):
            result = items.result_of(item, self._workspace)
            if id in self._background:
                self._late.append(result)
            else:
                await self._announce(item)
                await self._record(result)

    async def _announce(self, item: Json) -> None:
        if item["id"] in self._unannounced:
            self._unannounced.remove(item["id"])
            summary = items.summary_of(item, self._workspace)
            await self._host.started(items.call_of(item, self._workspace), summary)

    async def _record(self, result: ToolResult) -> None:
        diff = result.details["diff"] if result.details else None
        await self._recorder.result(
            result.call_id, result.content, is_error=result.is_error, diff=diff
        )

    async def _request_ended(self, usage: Usage) -> None:
        answered = self._streamed and not self._used_tools
        self._streamed, self._used_tools, self._retries = {}, False, 0
        self._began = tree.now()
        if answered:
            self._recorder.spend(usage)
            await self._recorder.end_reply()
            return
        await self._host.charge(usage)
        if not self._compacting:
            self._background |= self.open.keys()
            while self._late:
                await self._record(self._late.pop(0))
            await self._recorder.begin()

    async def _retry(self, error: Json) -> None:
        self._recorder.discard()
        self._streamed, self._retries = {}, self._retries + 1
        reason = error.get("additionalDetails") or error["message"]
        await self._host.report(Retry(self._retries, 0, reason))
