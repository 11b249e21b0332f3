"""One Claude Code process at work for one session."""

import asyncio
import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from midturn.agents.claude import gate, wire
from midturn.agents.claude.history import history_frames, user_frame
from midturn.agents.claude.modes import OwnMode
from midturn.agents.claude.replies import Replies
from midturn.agents.claude.sandbox import Sandbox
from midturn.agents.outside.agent import OutsideAgent
from midturn.agents.outside.handoff import said
from midturn.agents.outside.reports import RunningCost, same_model
from midturn.agents.outside.runner import OutsideRunner
from midturn.agents.protocol import Host, Outcome, Prompt
from midturn.core.config import EFFORTS, Config
from midturn.core.errors import AgentError
from midturn.core.events import ConfigDrifted, Retry
from midturn.core.messages import CustomMessage, Usage, UserMessage
from midturn.process.connection import Connection
from midturn.process.frames import Incoming, Json, RpcError
from midturn.process.peer import DEADLINE
from midturn.providers.apis.anthropic import blocks_of

HISTORY_SECONDS = 1.0  # that an abort waits for a handoff, before it starts afresh


class ClaudeRunner(OutsideRunner):
    def __init__(
        self, agent: OutsideAgent, host: Host, connection: Connection, config: Config, plans: Path
    ) -> None:
        super().__init__(agent, host, connection, config)
        sandbox = Sandbox(connection, host.workspace, agent.profile.keys + agent.profile.tokens)
        self._gate, self._mode = gate.Gate(self, sandbox, plans), OwnMode(connection)
        self._replies = Replies(self.recorder, host)
        self._wire_model = ""  # the full name behind `config.model`
        self._request = (config, "")  # the same two, as they were when the open request began
        self._prompted = False  # the turn's prompt has been sent
        self._busy = False  # between the start of a message and its `result`
        self._injected: asyncio.Future[None] | None = None
        self._cause: str | None = None
        self._resets_at: float | None = None
        self._cost = RunningCost()

    async def initialize(self, conversation: str) -> None:
        answer = await self.connection.request("initialize", {"hooks": gate.HOOKS})
        if answer.get("hooks_applied") is False:
            raise AgentError("Claude Code did not accept the hook by which midturn judges calls")
        self.conversation = conversation

    async def skip_earlier_cost(self) -> None:
        """The running total of a resumed conversation starts where it left off."""
        self._cost = RunningCost(None)
        with contextlib.suppress(RpcError, AgentError):
            usage = await self.connection.request("get_usage", timeout=3)
            self._cost.rise_to(usage["session"]["total_cost_usd"])

    async def deliver(self, key: str, value: Any) -> Outcome:
        if key == "permission":
            await self._mode.set(value)
            return Outcome("applied", value)
        return await (self._set_model(value) if key == "model" else self._set_effort(value))

    async def _set_model(self, model: str) -> Outcome:
        before = self.config.model
        answer = await self.connection.request("set_model", {"model": model})
        self.config = replace(self.config, model=model)  # a request may start during the read-back
        self._wire_model = answer.get("model") or model
        applied = (await self._applied())["model"]
        if answer.get("model") and not same_model(applied, answer["model"]):
            self.config = replace(self.config, model=before)
            return Outcome("failed", before, f"Claude Code stays on {applied}")
        self._wire_model = applied
        return Outcome("applied", model)

    async def _set_effort(self, effort: str) -> Outcome:
        """Claude answers "success" to any level, so only the read-back counts."""
        level = "low" if effort in ("off", "minimal") else effort
        await self.connection.request("apply_flag_settings", {"settings": {"effortLevel": level}})
        applied = (await self._applied()).get("effort")
        applied = applied if applied in EFFORTS else "off"
        why = None if applied == effort else f"Claude Code uses {applied} with {self.config.model}"
        return Outcome("applied", applied, why)

    async def _applied(self) -> Json:
        applied: Json = (await self.connection.request("get_settings"))["applied"]
        return applied

    async def prompt(self, prompt: Prompt) -> None:
        try:
            await super().prompt(prompt)
        finally:
            self._gate.end_turn()

    async def send(self, prompt: Prompt) -> None:
        self._replies, self._prompted = Replies(self.recorder, self.host), False
        conversation, self.conversation = self.conversation, None  # never resume half a history
        for kind, frame in history_frames(prompt.missed, self.model):
            await self._inject(kind, frame)
        self.conversation = conversation
        self.hearing.hear(prompt.missed)
        if self.aborting:
            self.stop()
            return
        self._prompted = True
        await self._say(prompt.new)

    async def _say(self, messages: Sequence[UserMessage | CustomMessage]) -> None:
        frame = user_frame(blocks_of(said(messages)), self.hearing.queue(messages))
        await self.connection.notify("user", frame)

    async def _inject(self, kind: str, frame: Json) -> None:
        """A user's frame is queued, and a reply's is not: wait, or they would change places."""
        if kind != "user":
            await self.connection.notify(kind, frame)
            return
        self._injected = asyncio.get_running_loop().create_future()
        await self.connection.notify(kind, frame)
        if not (await asyncio.wait([self._injected], timeout=DEADLINE))[0]:
            self.connection.close(f"Claude Code did not take the history in {DEADLINE:g} s")

    async def interject(self, message: UserMessage) -> bool:
        if not self._prompted:
            return False
        await self._say([message])
        return True

    async def interrupt(self) -> None:
        if not self._prompted:  # `send` stops by itself, once the history is in
            await asyncio.sleep(HISTORY_SECONDS)
            raise AgentError("it was still taking in the history")
        await self.connection.request("interrupt", {"cancel_queued": True})
        if not self._busy:
            self.stop()

    def stop(self, failure: BaseException | None = None) -> None:
        self._prompted = False
        super().stop(failure)

    def decline(self, request: Incoming) -> Any:
        if request.method in gate.REQUESTS:
            return self._gate.refuse(request, "Not run: the turn is over.")
        return super().decline(request)

    def served(self) -> Config:
        return self._request[0]

    def route(self, frame: Incoming) -> None:
        body = frame.params
        match frame.method:
            case "control_cancel_request":
                self.connection.withdraw(body["request_id"])
            case "command_lifecycle" if body["state"] == "started":
                self._busy = True
                self.hearing.take_up(body["command_uuid"])
            case "system":
                self._route_system(body)
            case "assistant" if not body.get("parent_tool_use_id"):
                self._cause = body.get("error")
            case "rate_limit_event":
                limit = body["rate_limit_info"]
                self._resets_at = limit.get("resetsAt") if limit["status"] == "rejected" else None
            case "result":
                self._route_result(frame)

    def _route_system(self, body: Json) -> None:
        if body.get("status") == "requesting":
            body["serving"] = (self.config, self._wire_model)
        if mode := body.get("permissionMode"):
            for event in self._mode.observe(mode, self.host.permission):
                self.note(event)

    def _route_result(self, frame: Incoming) -> None:
        self._busy = False
        if self._injected and not self._injected.done():
            self._injected.set_result(None)
        elif self._prompted and (self.aborting or not self.hearing.queueing):
            self.connection.post(frame)
            self.stop(
                wire.failure_of(frame.params, self._cause, self._resets_at, self.agent.profile)
            )

    async def handle(self, frame: Incoming) -> None:
        body, replies = frame.params, self._replies
        if frame.method in gate.REQUESTS:
            await replies.before_calls()
            self.connection.serve(frame, lambda _: self._gate.decide(frame))
        elif frame.id is not None:
            self.connection.reply(frame.id, self.decline(frame))
        elif frame.method == "user":  # the recorder passes over the results of a subagent's calls
            await self._handle_tool_results(body["message"]["content"])
        elif body.get("parent_tool_use_id"):
            return  # a subagent's work reaches the conversation as its call's result
        elif frame.method == "stream_event":
            await replies.event(body["event"])
            if body["event"]["type"] == "message_start":
                self._check_model(body["event"]["message"]["model"])
        elif frame.method == "assistant" and body["message"].get("model") != "<synthetic>":
            await replies.blocks(body["message"])
        elif frame.method == "system":
            await self._handle_system(body)
        elif frame.method == "result":
            await self._handle_result(body)

    async def _handle_result(self, result: Json) -> None:
        if not result.get("num_turns") and not result.get("is_error"):
            return  # no request was made
        cost = Usage(cost=self._cost.rise_to(result.get("total_cost_usd") or 0))
        if result.get("is_error"):  # its earlier requests are billed all the same
            await self.host.charge(cost)
            return
        self.recorder.spend(cost)
        tokens = self._replies.usage.tokens
        await self._replies.close()
        window = wire.window_of(result, self._wire_model)
        if window and window != (self.model and self.model.context_window):
            await self.host.measured(tokens, window)

    async def _handle_tool_results(self, content: str | list[Json]) -> None:
        for block in content if isinstance(content, list) else ():
            if block["type"] == "tool_result":
                await self._replies.result(block, self._gate.settle(block["tool_use_id"]))

    async def _handle_system(self, body: Json) -> None:
        if "serving" in body:
            await self._replies.close()
            self._request = body["serving"]
            await self.recorder.begin()
        elif body["subtype"] == "api_retry":
            delay = body["retry_delay_ms"] / 1000
            await self._replies.retry(Retry(body["attempt"], delay, str(body["error"])))
        elif body["subtype"] == "compact_boundary":
            self.note_compacted()

    def _check_model(self, actual: str) -> None:
        """A reply records who served it, whatever was asked for."""
        config, expected = self._request
        if same_model(actual, expected):
            return
        if same_model(actual, self._wire_model):  # the change overtook the request
            self.recorder.config = replace(config, model=self.config.model)
        else:
            self.recorder.config = replace(config, model=actual)
            self.note(ConfigDrifted("model", config.model, actual))
