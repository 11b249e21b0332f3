"""One Codex process at work for one session."""

import asyncio
from typing import Any

from msgspec.structs import replace

from midturn.agents.codex import approvals, items, wire
from midturn.agents.codex.history import history_items
from midturn.agents.codex.policy import ASK_DESPITE_RULES
from midturn.agents.codex.steps import Steps
from midturn.agents.codex.thread import KEYS, Thread
from midturn.agents.outside.agent import NotLoaded, OutsideAgent
from midturn.agents.outside.handoff import said
from midturn.agents.outside.runner import OutsideRunner
from midturn.agents.protocol import Host, Outcome, Prompt
from midturn.core.config import Config
from midturn.core.events import ConfigDrifted, Notice
from midturn.core.messages import ToolCall, UserMessage
from midturn.core.permission import Action
from midturn.process.connection import Connection
from midturn.process.frames import Incoming, Json, RpcError

RULES_NOTICE = (
    "Codex's own rules let some commands skip approval, so under ask its sandbox is read-only; "
    "a command that writes must ask to leave it"
)


class _Turn:
    """What is known of the running turn."""

    def __init__(self) -> None:
        self.id: str | None = None
        self.started = asyncio.Event()
        self.ended: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self.only_spoke = True
        self.rerouted: str | None = None
        self.drifted: set[str] = set()


class CodexRunner(OutsideRunner):
    def __init__(
        self, agent: OutsideAgent, host: Host, codex: Connection, config: Config, thread: Thread
    ) -> None:
        super().__init__(agent, host, codex, config)
        self._thread, self._turn, self._steps = thread, _Turn(), Steps(host, self.recorder)
        self._limits = wire.Limits()
        self._counted: Json | None = None  # the thread's token totals
        self._told_of_rules = False

    async def open(self, conversation: str | None) -> None:
        try:
            await self._thread.open(self.config, conversation)
        except RpcError as error:
            raise NotLoaded(error) if conversation else error from None
        self.conversation = self._thread.id

    async def deliver(self, key: str, value: Any) -> Outcome:
        await self._thread.update(self.config.updated({key: value}), key)
        return Outcome("applied", value)

    async def send(self, prompt: Prompt) -> None:
        thread, turn, error = self._thread, self._turn, None
        if sum(len(message.text) for message in prompt.new) > wire.MAX_INPUT:
            # A prompt that Codex refused for its length would go with every later one.
            prompt = Prompt([*prompt.missed, *prompt.new[:-1]], prompt.new[-1:])
        async with thread.held_to(self.config):
            self.conversation = thread.id
            self._tell_of_rules()
            await thread.inject(history_items(prompt.missed, self.model))
            self.hearing.hear(prompt.missed)
            if not self.aborting:
                input, id = wire.input_of(said(prompt.new)), self.hearing.queue(prompt.new)
                await thread.start_turn(self.config, input, id)
                error = wire.error_of(await turn.ended)
                if error or not turn.only_spoke:
                    await thread.end_commands()
        profile = self.agent.profile
        self.stop(wire.failure_of(error, self._limits.resets_at(), profile) if error else None)

    def begin_turn(self) -> None:
        super().begin_turn()
        self._turn, self._steps = _Turn(), Steps(self.host, self.recorder)

    async def interject(self, message: UserMessage) -> bool:
        turn = self._turn
        if not turn.started.is_set() or turn.ended.done():
            return False
        id = self.hearing.queue([message])
        params = {"input": wire.input_of(message.content), "clientUserMessageId": id}
        try:
            await self._thread.request("turn/steer", expectedTurnId=turn.id, **params)
        except RpcError:  # the turn has just ended, or is compacting
            return False
        return True

    async def interrupt(self) -> None:
        turn = self._turn
        await turn.started.wait()  # if it never starts, `send` stops by itself
        try:
            await self._thread.request("turn/interrupt", turnId=turn.id)
        except RpcError:
            if not turn.ended.done():
                raise

    def decline(self, request: Incoming) -> Any:
        return approvals.answer(request, "cancel")

    def served(self) -> Config:
        return replace(self.config, model=self._turn.rerouted or self.config.model)

    def route(self, frame: Incoming) -> None:
        body, turn = frame.params or {}, self._turn
        if not self._is_ours(body):
            return
        match frame.method:
            case "serverRequest/resolved":
                self.connection.withdraw(body["requestId"])
            case "account/rateLimits/updated":
                self._limits.update(body["rateLimits"])
            case "thread/settings/updated":
                self._thread.observe(body["threadSettings"])
                self._check_settings()
            case "thread/tokenUsage/updated":  # it repeats itself on a resume and after an error
                total = body["tokenUsage"]["total"]
                body["is_new"] = turn.started.is_set() and total != self._counted
                self._counted = total
            case "turn/started":
                turn.id = body["turn"]["id"]
                turn.started.set()
                self._check_settings()
            case "item/started" if body["item"]["type"] == "userMessage":
                self.hearing.take_up(body["item"].get("clientId"))
            case "item/started" if body["item"]["type"] not in ("agentMessage", "reasoning"):
                turn.only_spoke = False
            case "item/completed" if body["item"]["type"] == "contextCompaction":
                self.note_compacted()
            case "turn/completed" if body["turn"]["id"] == turn.id and not turn.ended.done():
                turn.ended.set_result(body["turn"])

    async def handle(self, frame: Incoming) -> None:
        body = frame.params or {}
        if frame.id is not None:
            await self._answer(frame)
        elif not self._is_ours(body):
            return
        elif frame.method == "model/rerouted":
            self._turn.rerouted = body["toModel"]
            self.recorder.config = self.recorder.config and self.served()
            self.note(ConfigDrifted("model", self.config.model, body["toModel"]))
        else:
            await self._steps.take(frame.method, body)

    async def _answer(self, request: Incoming) -> None:
        steps, workspace = self._steps, self.host.workspace
        if (item := approvals.subject(request, steps.open)) is None:
            self.connection.reply(request.id, approvals.answer(request, "decline"))
            return
        await steps.asked(item)

        async def assess(_: ToolCall) -> Action:
            return await asyncio.to_thread(approvals.action_of, item, request.params, workspace)

        def answer(refusal: str | None) -> Json | RpcError:
            if item["type"] == items.GRANT:  # Codex makes no item of it
                ended = item | {"status": "declined" if refusal else "completed"}
                self.connection.post(Incoming("item/completed", {"item": ended}))
            return approvals.answer(request, "decline" if refusal else "accept")

        self.approve(request, items.call_of(item, workspace), assess, answer)

    def _is_ours(self, body: Json) -> bool:
        return body.get("threadId") in (None, self._thread.id)

    def _check_settings(self) -> None:
        turn, config = self._turn, self.config
        if not turn.started.is_set() or turn.ended.done():
            return
        for key in (key for key in KEYS if key not in turn.drifted and config.get(key)):
            if (actual := self._thread.reported(key, config.permission)) != config.get(key):
                turn.drifted.add(key)
                self.note(ConfigDrifted(key, config.get(key), actual))

    def _tell_of_rules(self) -> None:
        mode = self._thread.policy.modes[self.config.permission]
        if mode == ASK_DESPITE_RULES and not self._told_of_rules:
            self._told_of_rules = True
            self.note(Notice("agent_rules", RULES_NOTICE))
