"""A turn's events, as an answer on stdout and progress on stderr."""

import sys

from midturn.cli.news import CUT_SHORT, news
from midturn.cli.output import columns, feed_json, note, say, screen
from midturn.cli.render import remark
from midturn.cli.text import one_line, paint
from midturn.cli.words import config_text, reference
from midturn.core import events
from midturn.core.events import Event
from midturn.core.messages import AssistantMessage, Message, ToolResult, UserMessage
from midturn.core.status import Status
from midturn.core.text import safe


class View:
    """On a terminal all text streams. Elsewhere stdout gets the answer alone, once it is known."""

    def __init__(self, *, as_json: bool) -> None:
        self.doing = "starting"
        self._as_json, self._streaming = as_json, sys.stdout.isatty()
        self._streamed = 0  # how much of the open reply
        self._held = ""  # the last reply, which is the answer unless more work follows
        self._prompted = False
        self._config = ""  # as last shown

    def begin(self, status: Status) -> None:
        self._config = config_text(status.effective)
        if not self._as_json:
            note(paint(f"session {reference(status)} · {self._config}", "dim"))

    async def show(self, event: Event) -> None:
        if self._as_json:
            await feed_json(event)
            return
        match event:
            case events.TextDelta() if self._streaming:
                fresh = event.text[max(self._streamed - event.offset, 0) :]
                self._streamed += len(fresh)
                screen.write(sys.stdout, safe(fresh))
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
                    note(*news(event))
            case events.Retry():
                self._end_stream()
                note(*remark(f"retry {event.attempt}", f"in {event.delay:.1f} s: {event.reason}"))
            case events.TurnEnd():
                self._end_stream()
                self._release(as_answer=event.outcome == "done")
            case _ if lines := news(event):
                note(*lines)

    def _message(self, message: Message) -> None:
        match message:
            case UserMessage():
                self._release(as_answer=self._prompted)
                self._prompted = True
            case ToolResult(is_error=True):
                last = message.text.strip().rpartition("\n")[2]
                note(paint(one_line(f"✗ {message.name}: {last}", columns()), "red"))
            case AssistantMessage() if self._streaming:
                if message.text and not self._streamed:
                    say(safe(message.text))
                self._end_stream()
            case AssistantMessage() if message.text.strip() or message.calls:
                self._release(as_answer=False)
                self._held = message.text
                if message.calls:
                    self._release(as_answer=False)
        if isinstance(message, AssistantMessage) and message.stop in CUT_SHORT:
            note(*remark("note", CUT_SHORT[message.stop]))

    def _release(self, *, as_answer: bool) -> None:
        text, self._held = safe(self._held).removesuffix("\n"), ""
        if text.strip():
            say(text) if as_answer else note(text)

    def _end_stream(self) -> None:
        if self._streamed and screen.mid_line:
            say("")
        self._streamed = 0
