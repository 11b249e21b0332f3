"""A session's events and history, as lines for the scrollback and a tail that is still open."""

import asyncio
from collections import deque

from midturn.cli.chat import blocks
from midturn.cli.chat.blocks import Block
from midturn.cli.chat.markdown import Styles
from midturn.cli.chat.stream import Stream
from midturn.cli.chat.terminal import Terminal
from midturn.cli.display.quoting import glimpse
from midturn.cli.display.remarks import news
from midturn.cli.display.text import lines_of, paint
from midturn.core import events, messages
from midturn.core.config import Config
from midturn.core.events import Event
from midturn.core.messages import (
    AssistantMessage,
    CustomMessage,
    Message,
    ToolResult,
    UserMessage,
    content_of,
)
from midturn.core.status import History
from midturn.core.wording import config_text
from midturn.session.following import Place

NOT_REPLAYED = events.ConfigChanged | events.Notice | events.Retry  # these were of their moment
REPLAYED_MESSAGES, REPLAYED_CHARACTERS = 30, 50_000
SLICE = 2000  # characters rendered before the keyboard gets its turn
KEPT_FOLDS, KEPT_OUTPUT, LIVE_OUTPUT_LINES = 100, 2000, 3
ENDINGS = {"aborted": "Aborted.", "crashed": "The turn died with its process; a prompt goes on."}
Kind = type[messages.Thinking] | type[messages.Text]
STYLES: dict[Kind, Styles] = {messages.Thinking: ("dim", "italic"), messages.Text: ()}


class Transcript:
    def __init__(self, terminal: Terminal) -> None:
        self.own_commands: list[str] = []  # `!command`s whose result this chat shows by itself
        self._terminal = terminal
        self._in_force: Config | None = None
        self._open: tuple[Kind, Stream] | None = None
        self._summaries: dict[str, str] = {}  # by call, until its result
        self._diffs_seen: set[str] = set()
        self._output = ("", "")  # the call that spoke last, and the end of what it said
        self._folds: deque[Block] = deque(maxlen=KEPT_FOLDS)

    @property
    def streaming(self) -> Kind | None:
        return self._open[0] if self._open else None

    def tail(self) -> list[str]:
        return self._open[1].tail(self._terminal.columns) if self._open else []

    def output(self) -> list[str]:
        """The end of what a running command has printed."""
        lines = [line for line in lines_of(self._output[1].replace("\r", "\n")) if line.strip()]
        return glimpse(lines[-LIVE_OUTPUT_LINES:], self._terminal.columns)

    async def replay(self, history: History, until: int) -> None:
        """Show the end of the conversation, up to the event `until`."""
        past = [e for e in history.items if e.seq <= until and not isinstance(e, NOT_REPLAYED)]
        start, count, room = len(past), 0, REPLAYED_CHARACTERS
        while start and count < REPLAYED_MESSAGES and room > 0:
            if isinstance(event := past[start := start - 1], events.MessageEnd):
                count += 1
                room -= len(event.message.text) * isinstance(event.message, AssistantMessage)
        if history.next or any(isinstance(event, events.MessageEnd) for event in past[:start]):
            self._terminal.print([paint("… midturn log shows the earlier messages", "dim")])
        for event in past[start:]:
            for part in Place(0).advance(event):  # a reply is shown from its deltas
                await self.show(part)

    async def show(self, event: Event) -> None:
        match event:
            case events.TextDelta():
                await self._extend(messages.Text, event.text)
            case events.ThinkingDelta():
                await self._extend(messages.Thinking, event.text)
            case events.ToolDelta():
                before = self._output[1] if self._output[0] == event.id else ""
                self._output = (event.id, (before + event.text)[-KEPT_OUTPUT:])
            case events.MessageEnd():
                self._message(event.message)
            case events.ToolStart(call=call):
                self._summaries[call.id] = blocks.call_summary(call, event.summary)
            case events.ApprovalRequested(call=call, action=action):
                self._summaries[call.id] = blocks.call_summary(call, action.summary)
            case events.ToolEnd() if event.call_id == self._output[0]:
                self._output = ("", "")
            case events.Retry():
                self._void()
            case events.TurnEnd():
                self._end_turn(event)
            case events.ConfigEffective() if event.config != self._in_force:
                self._in_force = event.config  # several revisions can take effect together
                self._terminal.print([paint(f"── now {config_text(event.config)} ──", "magenta")])
            case events.Navigated():
                self._terminal.print([paint("── moved to another point of the tree ──", "dim")])
        self._terminal.print(news(event, self._terminal.columns))

    def has_shown_diff(self, approval: events.ApprovalRequested) -> None:
        if approval.action.diff:
            self._diffs_seen.add(approval.call.id)

    def show_result(self, summary: str, result: ToolResult) -> None:
        seen = result.call_id in self._diffs_seen
        self._diffs_seen.discard(result.call_id)
        self._add(blocks.result_block(summary, result, self._terminal.columns, seen=seen))

    def unfold(self) -> bool:
        """Show the newest folded block whole, and next time the one before it."""
        if not self._folds:
            return False
        self._terminal.print(self._folds.pop().unfolded())
        return True

    def _message(self, message: Message) -> None:
        match message:
            case UserMessage():
                self._add(blocks.prompt_block(message))
            case AssistantMessage():
                self._close()
                for call in message.calls:
                    self._summaries.setdefault(call.id, blocks.call_summary(call))
            case ToolResult():
                self.show_result(self._summaries.pop(message.call_id, message.name), message)
            case CustomMessage(kind="shell", details={"command": ran}) if ran in self.own_commands:
                self.own_commands.remove(ran)
            case CustomMessage(kind="shell", details={"command": ran}):
                output = message.text.partition(f"$ {ran}\n")[2]
                self.show_result(f"! {ran}", ToolResult("", "shell", content_of(output)))
            case CustomMessage():
                self.show_result(message.kind, ToolResult("", message.kind, message.content))

    async def _extend(self, kind: Kind, fresh: str) -> None:
        if self._open is None or self._open[0] is not kind:
            self._close()
            self._open = (kind, Stream(STYLES[kind]))
        stream = self._open[1]
        for start in range(0, len(fresh), SLICE):
            lines = stream.feed(fresh[start : start + SLICE], self._terminal.columns)
            self._terminal.print(lines, apart=False)
            await asyncio.sleep(0)

    def _close(self) -> None:
        if self._open:
            self._terminal.print(self._open[1].finish(self._terminal.columns), apart=False)
            self._open = None

    def _void(self) -> None:
        if self._open and self._open[1].begun:
            self._terminal.print([paint("── the text above is void ──", "dim")])
        self._open = None

    def _end_turn(self, event: events.TurnEnd) -> None:
        self._close()
        self._summaries, self._diffs_seen, self._output = {}, set(), ("", "")
        if event.outcome in ENDINGS:
            self._terminal.print([paint(ENDINGS[event.outcome], "yellow")])
        elif event.error:
            self._terminal.remark("error", event.error.detail, "red")
            if event.error.kind in ("quota", "outage", "auth"):
                way = "/model or /agent goes on elsewhere, with the conversation kept."
                self._terminal.print([paint(way, "dim")], apart=False)

    def _add(self, block: Block) -> None:
        self._terminal.print(block.lines)
        if block.whole:
            self._folds.append(block)
