"""One ACP process at work for one session."""

import asyncio
import re
from collections import Counter
from collections.abc import Collection
from typing import Any

from midturn.agents.acp import chunks
from midturn.agents.acp.agent import AcpAgent, option_value
from midturn.agents.acp.failures import failure_of
from midturn.agents.acp.options import Options, effort_of
from midturn.agents.acp.prompts import blocks_for
from midturn.agents.acp.schema import (
    CANCEL_REQUEST,
    REQUEST_CANCELLED,
    REQUEST_PERMISSION,
    UPDATE,
    Block,
)
from midturn.agents.acp.turn import CANCELLED, Turn
from midturn.agents.outside.reports import RunningCost
from midturn.agents.outside.runner import OutsideRunner
from midturn.agents.protocol import Host, Outcome, Prompt, Timing
from midturn.core.config import OPTION, Config, Effort
from midturn.core.errors import AgentError, InvalidInput
from midturn.core.events import ConfigDrifted
from midturn.core.permission import Permission
from midturn.process.connection import Connection
from midturn.process.frames import INTERNAL_ERROR, Incoming, Json, RpcError

CANCEL_AGAIN = 1.0  # seconds; a cancel that overtakes the start of a turn is lost
_BEGIN, _FAILED, _ANSWER = "$/begin", "$/failed", "$/answer"


class AcpRunner(OutsideRunner):
    agent: AcpAgent

    def __init__(
        self,
        agent: AcpAgent,
        host: Host,
        connection: Connection,
        config: Config,
        options: Options,
        images: bool,
    ) -> None:
        super().__init__(agent, host, connection, config)
        self.conversation = options.session_id
        self._options, self._images = options, images
        self._session = {"sessionId": options.session_id}
        self._turn = Turn(self)
        self._held: dict[str, str | bool] = {}  # each key's value in the agent's words
        self._drifted: set[str] = set()
        self._setting: Counter[str] = Counter()  # keys that are on their way
        self._cost = RunningCost()
        connection.child.on_stderr = self._read_log
        if not agent.profile.mode_chunk:  # else each chunk must be looked at
            connection.join = chunks.join

    def resumed(self) -> None:
        """The agent's running cost includes turns that were counted before."""
        self._cost = RunningCost(None)

    def bill(self, cost: Json | None) -> float:
        """What is new in a running cost."""
        return self._cost.rise_to(cost["amount"]) if cost and cost["currency"] == "USD" else 0

    def served_by(self, model: str) -> None:
        """Another model than the chosen one answered, so the choice must be made again."""
        self.note(ConfigDrifted("model", self.config.model, model))
        if option := self._options.find("model"):
            option.current_value = model

    def timing(self, key: str, config: Config) -> Timing:
        same_mode = self._mode(config.permission) == self._mode(self.config.permission)
        if key == "permission" and same_mode and key not in self._drifted:
            return "now"  # only our own gate moves
        return super().timing(key, config)

    def efforts(self) -> Collection[Effort]:
        return self._options.efforts()

    def served(self) -> Config:
        return self._turn.serving

    async def deliver(self, key: str, value: Any) -> Outcome:
        options = self._options
        if key == "permission":
            return await self._hold(value)
        if key == "effort" and options.listed and not options.efforts():
            self._held.pop(key, None)
            return Outcome("applied", "off")
        if not options.find(key):
            return Outcome("unsupported", reason=f"{self.connection.name} has no {key} setting")
        await self._set(key, options.efforts()[value] if key == "effort" else value)
        return Outcome("applied", value)

    async def deliver_option(self, name: str, value: Any) -> Outcome:
        options, key = self._options, OPTION + name
        if not options.find(key):
            return Outcome("unsupported", reason=f"{self.connection.name} has no option {name}")
        if value is None:
            await self._set(key, options.initial(key))
            del self._held[key]
        else:
            await self._set(key, value := option_value(key, value, options.values(key)))
        return Outcome("applied", value)

    def _mode(self, permission: Permission) -> str | bool | None:
        if (mode := self.agent.mode_for(permission)) is not True:
            return mode
        # A loaded conversation may still be in a wider mode that it was given earlier.
        return self.agent.discovery.offer.mode or self._options.initial("permission")

    async def _hold(self, permission: Permission) -> Outcome:
        if mode := self._mode(permission):
            modes = self._options.values("permission")
            if mode not in modes and mode != self._options.current("permission"):
                raise InvalidInput.unknown(f"{self.agent.name} mode", mode, map(str, modes))
            await self._set("permission", mode)
        return Outcome("applied", permission)

    async def _set(self, key: str, word: str | bool) -> None:
        self._setting[key] += 1
        try:
            await self._options.set(key, word)
        finally:
            self._setting[key] -= 1
        self._held[key] = word
        self._drifted.discard(key)
        self.agent.seen_options |= self._options.own_values()

    def begin_turn(self) -> None:
        super().begin_turn()
        self._turn = Turn(self)

    async def send(self, prompt: Prompt) -> None:
        turn, messages = self._turn, [*prompt.missed, *prompt.new]
        profile = self.agent.profile
        await self._restore()
        self.connection.post(Incoming(_BEGIN))
        blocks = blocks_for(prompt, self.model, images=self._images)
        while blocks and not self.aborting:
            self.hearing.hear(messages)
            try:
                params = self._session | {"prompt": blocks}
                answer = await self.connection.request("session/prompt", params, timeout=None)
            except RpcError as error:
                failure = failure_of(error, profile)
                if failure.kind == "agent" or not profile.keeps_failed:
                    self.hearing.forget(messages)
                raise failure from None
            if answer["stopReason"] == "cancelled" and profile.forgets_cancelled:
                self.hearing.forget(messages)
            if turn.failure:
                raise turn.failure
            # A refusal carries no reason in ACP, and some agents end their turn at one.
            reasons = "\n".join(turn.refusals) if answer["stopReason"] == "end_turn" else ""
            turn.refusals.clear()
            blocks = [Block("text", f"These calls did not run:\n{reasons}")] if reasons else []
            self.connection.post(Incoming(_ANSWER, (answer, not blocks)))
        self.stop()

    async def _restore(self) -> None:
        """Undo what the agent changed by itself, or what one option did to another."""
        for key, word in list(self._held.items()):
            if word in self._options.values(key):
                try:
                    await self._set(key, word)
                except InvalidInput as error:
                    raise AgentError(f"{self.connection.name} refused {key}: {error}") from None

    async def cancel(self) -> None:
        if self.working:
            await self.connection.notify("session/cancel", self._session)

    async def interrupt(self) -> None:
        while self.working:
            await self.cancel()
            await asyncio.sleep(CANCEL_AGAIN)

    def decline(self, request: Incoming) -> Any:
        return CANCELLED if request.method == REQUEST_PERMISSION else super().decline(request)

    def route(self, frame: Incoming) -> None:
        body = frame.params
        if frame.id is not None or not isinstance(body, dict):
            return
        if frame.method == UPDATE:
            self._route_update(body)
        elif frame.method == CANCEL_REQUEST and body["requestId"] is not None:
            self.connection.reply(body["requestId"], RpcError(REQUEST_CANCELLED, "cancelled"))
        else:  # Qwen Code announces a mode by a method of its own
            self._changed(body)

    def _route_update(self, body: Json) -> None:
        update, announcement = body["update"], self.agent.profile.mode_chunk
        body["config"] = self.config
        if update["sessionUpdate"] == "agent_message_chunk":
            text = update["content"].get("text") or ""
            mode = announcement and text.startswith(announcement) and text[len(announcement) :]
            if mode and mode in self._options.values("permission"):
                body["update"] = {"sessionUpdate": "current_mode_update"}
                self._changed({"currentModeId": mode})
            elif text:
                self._turn.refusals.clear()
        elif update["sessionUpdate"] == "usage_update" and not self.working:
            self.bill(update.get("cost"))
        else:
            self._changed(update)

    def _read_log(self, line: str) -> None:
        profile = self.agent.profile
        found = self.working and profile.failed_request and re.search(profile.failed_request, line)
        if found:
            failure = failure_of(RpcError(INTERNAL_ERROR, found[1]), profile)
            if failure.kind in ("quota", "outage"):  # it retries no other
                self.connection.post(Incoming(_FAILED, failure))

    def _changed(self, body: Json) -> None:
        if not body.keys() & {"configOptions", "currentModeId"}:
            return
        self._options.refresh(body)
        for key, word in self._held.items():
            actual = self._options.current(key)
            moving = self._setting[key] or (key != "permission" and self._setting["model"])
            if actual != word and not moving and key not in self._drifted:
                self._drifted.add(key)
                actual = (key == "effort" and effort_of(actual)) or actual
                self.note(ConfigDrifted(key, str(self.config.get(key)), actual and str(actual)))
                if self.working and key in ("model", "effort"):
                    self.config = self.config.updated({key: actual})

    async def handle(self, frame: Incoming) -> None:
        if frame.method == UPDATE:
            if frame.params["sessionId"] == self.conversation:
                await self._turn.update(frame.params["update"], frame.params["config"])
        elif frame.method == REQUEST_PERMISSION:
            await self._turn.ask(frame)
        elif frame.method == _BEGIN:
            await self.recorder.begin()
        elif frame.method == _FAILED:
            await self._turn.request_failed(frame.params)
        elif frame.method == _ANSWER:
            answer, last = frame.params
            await self._turn.end(answer, last=last)
        elif frame.id is not None:
            self.connection.reply(frame.id, self.decline(frame))
