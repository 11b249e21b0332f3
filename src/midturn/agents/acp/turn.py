"""One turn's updates and requests for permission, made into steps."""

import asyncio
from typing import TYPE_CHECKING

import msgspec

from midturn.agents.acp.calls import WRITES, Call
from midturn.agents.acp.failures import is_spent
from midturn.agents.acp.schema import Block, PermissionRequest, TokenCounts, ToolUpdate
from midturn.agents.outside.reports import same_model
from midturn.core.config import Config
from midturn.core.errors import AgentError, Vetoed
from midturn.core.events import ConfigDrifted, Notice, Retry
from midturn.core.messages import Stop, Text, ToolCall, Usage
from midturn.core.permission import Action, judge
from midturn.process.frames import Incoming, Json

if TYPE_CHECKING:
    from midturn.agents.acp.runner import AcpRunner

CANCELLED = {"outcome": {"outcome": "cancelled"}}
_STOPS: dict[str, Stop] = {"max_tokens": "length", "refusal": "refusal", "cancelled": "aborted"}


class Turn:
    def __init__(self, runner: "AcpRunner") -> None:
        self._runner, self._host, self._recorder = runner, runner.host, runner.recorder
        self._profile = runner.agent.profile
        self._calls: dict[str, Call] = {}
        self._context: tuple[int, int] | None = None  # tokens used, and the window
        self._counted = False  # usage came with each request, so the turn's total adds nothing
        self._retries = 0  # since the last sign that a request got through
        self._message: str | None = None  # the id that the last text came with
        self.failure: AgentError | None = None  # for which it is being cancelled
        # ACP does not mark requests. One leaves after a result, and shows itself by its output.
        self._next = self.serving = runner.config
        self._models = {runner.config.model}
        self.refusals: list[str] = []  # which the model has not yet answered

    async def update(self, update: Json, config: Config) -> None:
        """`config` is what the agent had when it sent this."""
        match update["sessionUpdate"]:
            case "agent_message_chunk" | "agent_thought_chunk":
                self.serving = self._next
                await self._chunk(update)
            case "tool_call" | "tool_call_update":
                call = self._merged(msgspec.convert(update, ToolUpdate))
                if call and call.finished:
                    self._next, self._retries = config, 0
                    self._models.add(config.model)
                    await self._finish(call)
                elif call:
                    await self._advance(call)
            case "usage_update":
                self.serving, self._context = self._next, (update["used"], update["size"])
                self._recorder.spend(Usage(cost=self._runner.bill(update.get("cost"))))
            case "notice":
                said = filter(
                    None, (self._profile.title, update["title"], update.get("description"))
                )
                self._runner.note(Notice("agent_notice", ": ".join(said)))
            case "compaction_update" if update["status"] == "completed":
                self._runner.note_compacted()

    async def request_failed(self, failure: AgentError) -> None:
        """The agent will retry. Where that is futile, or has been, the turn is given up."""
        self._retries += 1
        if is_spent(failure) or self._retries > self._runner.agent.max_retries:
            self.failure = failure
            await self._runner.cancel()
        elif not self._recorder.replying:  # else it may be a request on the side
            await self._host.report(Retry(self._retries, 0, str(failure)))

    async def ask(self, request: Incoming) -> None:
        update = msgspec.convert(request.params, PermissionRequest).tool_call
        announced = update.tool_call_id in self._calls
        if (call := self._merged(update)) is None:
            self._runner.connection.reply(request.id, CANCELLED)
            return
        call.request, call.asked = request, False
        if not (announced and self._profile.input_follows and call.status == "pending"):
            await self._put(call, request)

    async def end(self, answer: Json, *, last: bool) -> None:
        """The answer to a prompt."""
        if answer.get("usage") and not self._counted:
            self._spend(answer["usage"])
        self._check_models(answer.get("_meta") or {})
        reason = answer["stopReason"]
        if reason == "max_turn_requests":
            text = f"{self._profile.title} stopped at its limit on the requests of one turn"
            self._runner.note(Notice("agent_limit", text))
        if last and not self._runner.aborting:
            await self._recorder.end_reply(_STOPS.get(reason, "stop"))
            await self._recorder.finish()
            if self._context:
                await self._host.measured(*self._context)

    async def _chunk(self, update: Json) -> None:
        meta, thought = update.get("_meta") or {}, update["sessionUpdate"] == "agent_thought_chunk"
        block = msgspec.convert(update["content"], Block).content()
        text = block.text if isinstance(block, Text) else "[an image]"
        if meta.get("usage"):
            self._counted = True
            self._spend(meta["usage"])
        if thought and meta.get("retry"):
            self._retries += 1
            self._recorder.discard()
            await self._host.report(Retry(self._retries, 0, "the reply broke off"))
        elif text:
            self._retries = 0
            if not thought:
                earlier, self._message = self._message, update.get("messageId")
                if earlier and earlier != self._message and self._recorder.replying:
                    text = f"\n\n{text}"
            await self._recorder.delta("thinking" if thought else "text", text)

    def _merged(self, update: ToolUpdate) -> Call | None:
        """The call with what is new, or None if it is over. Some models use an id again."""
        call = self._calls.get(update.tool_call_id)
        if call is None or (call.finished and update.session_update == "tool_call"):
            call = self._calls[update.tool_call_id] = Call(
                update, self._profile, self._host.permission
            )
        elif call.finished:
            return None
        call.merge(update)
        return call

    async def _advance(self, call: Call) -> None:
        if call.status != "in_progress":
            return
        if call.request and not call.asked:
            await self._put(call, call.request)
        elif not call.recorded and self._profile.input_follows:
            await self._recorder.call(call.as_call())  # it has yet to ask
        elif not call.recorded:
            await self._start(call)
        if (output := call.output).startswith(call.shown) and output != call.shown:
            await self._host.progress(call.id, output.removeprefix(call.shown))
            call.shown = output

    async def _record(self, call: Call) -> ToolCall:
        """A call is in the log before it runs, so that an abort or a crash leaves word of it."""
        if not call.recorded:
            call.recorded, self._message = True, None
            await self._recorder.call(call.as_call())
            await self._recorder.end_reply()
        return self._recorder.calls[call.id]

    async def _start(self, call: Call) -> None:
        await self._host.started(await self._record(call), call.summary)

    async def _put(self, call: Call, request: Incoming) -> None:
        call.asked = True
        recorded = await self._record(call)
        action = await asyncio.to_thread(call.action, self._host.workspace)
        options = {option["kind"]: option["optionId"] for option in request.params["options"][::-1]}

        async def assess(hooked: ToolCall) -> Action:
            if hooked.arguments != recorded.arguments:
                raise Vetoed("Blocked: a hook changed the call, which ACP cannot pass on.")
            if "allow_once" not in options:  # "always" would outlast a tightening
                raise Vetoed("Refused: the agent offers no way to allow this call only once.")
            return action

        def answer(refusal: str | None) -> Json:
            if refusal:
                self.refusals.append(f"{action.summary}: {refusal}")
            option = options.get("reject_once" if refusal else "allow_once")
            return {"outcome": {"outcome": "selected", "optionId": option}} if option else CANCELLED

        self._runner.approve(request, recorded, assess, answer)

    async def _finish(self, call: Call) -> None:
        ending = call.ending
        ran = call.status == "completed" or ending is not None
        if call.request:  # the agent may have given up waiting
            self._runner.connection.reply(call.request.id, CANCELLED)
        if ran and not call.recorded:
            await self._start(call)
        await self._record(call)
        diff = None
        if call.kind in WRITES and ran:
            diff = await asyncio.to_thread(call.diff, self._host.workspace)
        content = ending.content() if ending else call.result(diff)
        failed = call.status == "failed" or bool(ending and ending.failed)
        await self._recorder.result(call.id, content, is_error=failed, diff=diff)
        if ran and not call.asked:
            await self._check_unasked(call)

    async def _check_unasked(self, call: Call) -> None:
        """An agent that has slipped its hold is ended."""
        asks_for_commands = self._profile.asking_mode and not self._profile.runs_safe_commands
        if call.kind not in WRITES and not (call.kind == "execute" and asks_for_commands):
            return
        action = await asyncio.to_thread(call.action, self._host.workspace)
        permission = self._host.permission
        if all(judge(each, action.reach) != "allow" for each in (call.permission, permission)):
            why = (
                f"{self._profile.title} was stopped: it did not ask before `{action.summary}`, "
                f"so its own settings keep it from being held to {permission}"
            )
            self._runner.connection.close(why)
            await self._host.report(ConfigDrifted("permission", permission, "full"))
            raise AgentError(why)

    def _spend(self, raw: Json) -> None:
        counts = msgspec.convert(raw, TokenCounts)
        read, written = counts.cached_read_tokens or 0, counts.cached_write_tokens or 0
        output, thought = counts.output_tokens or 0, counts.thought_tokens or 0
        if (fresh := counts.input_tokens) is None:
            fresh = max(counts.total_tokens - output, 0)
        if fresh + read + written + output > counts.total_tokens:  # the input includes the cache
            fresh = max(fresh - read - written, 0)
        output += thought if self._profile.thoughts_apart else 0
        self._recorder.spend(Usage(fresh, output, read, written, min(thought, output)))

    def _check_models(self, meta: Json) -> None:
        """Gemini CLI names the models that served a turn, which its own fallback may change."""
        asked = [model or "auto" for model in self._models]
        for row in (meta.get("quota") or {}).get("model_usage") or ():
            actual = row["model"]
            if not any(m.startswith("auto") or same_model(m, actual) for m in asked):
                self._runner.served_by(actual)
                self.serving = self.serving.updated({"model": actual})
                self._recorder.config = self._recorder.config and self.serving
