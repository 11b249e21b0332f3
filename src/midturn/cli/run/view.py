"""A turn's events, as an answer on stdout and progress on stderr."""

import sys

from midturn.cli.display.output import columns, feed_json, note, say, screen
from midturn.cli.display.remarks import news, remark
from midturn.cli.display.text import one_line, paint
from midturn.cli.display.words import reference
from midturn.core import events
from midturn.core.events import Event
from midturn.core.messages import AssistantMessage, Message, ToolResult, UserMessage
from midturn.core.status import Status
from midturn.core.text import safe
from midturn.core.wording import config_text

ERROR_ROWS = 3  # enough for a refusal to say how to mend it


class View:
    """On a terminal all text streams. Elsewhere stdout gets the answer alone, once it is known."""

    def __init__(self, *, as_json: bool) -> None:
        self.doing = "starting"
        self._as_json, self._streaming = as_json, sys.stdout.isatty()
        self._mid_reply = False
        self._held = ""  # the last reply, which is the answer unless more work follows
        self._prompted = False
        self._config = ""  # as last shown

    def begin(self, status: Status, here: str) -> None:
        self._config = config_text(status.effective)
        if not self._as_json:
            place = "" if status.cwd == here else f" · in {one_line(status.cwd)}"
            note(paint(f"session {reference(status)} · {self._config}{place}", "dim"))

    async def show(self, event: Event) -> None:
        if self._as_json:
            await feed_json(event)
            return
        match event:
            case events.TextDelta() if self._streaming:
                self._mid_reply = True
                screen.write(sys.stdout, safe(event.text))
            case events.ThinkingDelta():
                self.doing = "thinking"
            case events.StepStart(config=config):
                self.doing = f"waiting for {config.model or config.agent}"
            case events.MessageEnd():
                self._message(event.message)
            case events.ToolStart():
                self.doing = event.summary
                self._release(as_answer=False)
                note(f"{paint('•', 'cyan')} {one_line(event.summary, columns() - 2)}")
            case events.ApprovalRequested():
                self.doing = "waiting for an approval"
            case events.ConfigEffective(config=config):
                if config_text(config) != self._config:
                    self._config = config_text(config)
                    note(*remark("now", self._config, "magenta"))
            case events.Queued():
                note(paint(one_line(f"queued: {event.preview}", columns()), "dim"))
            case events.Retry():
                self._end_stream()
            case events.TurnEnd():
                self._end_stream()
                self._release(as_answer=event.outcome == "done")
        note(*news(event))

    def _message(self, message: Message) -> None:
        match message:
            case UserMessage():
                self._release(as_answer=self._prompted)
                self._prompted = True
            case ToolResult(is_error=True):
                last = message.text.strip().rpartition("\n")[2]
                note(paint(one_line(f"✗ {message.name}: {last}", ERROR_ROWS * columns()), "red"))
            case AssistantMessage() if self._streaming:
                self._end_stream()
            case AssistantMessage() if message.text.strip() or message.calls:
                self._release(as_answer=False)
                self._held = message.text
                if message.calls:
                    self._release(as_answer=False)

    def _release(self, *, as_answer: bool) -> None:
        text, self._held = safe(self._held).removesuffix("\n"), ""
        if text.strip():
            say(text) if as_answer else note(text)

    def _end_stream(self) -> None:
        if self._mid_reply and screen.mid_line:
            say("")
        self._mid_reply = False
