"""A session's tree, drawn a row an entry."""

from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from midturn.cli.display.text import GAP, Style, clip, one_line, paint, width_of, wrap
from midturn.cli.display.words import SHORT_ID
from midturn.core import entries as kinds
from midturn.core.entries import Entry
from midturn.core.messages import AssistantMessage, CustomMessage, Message, ToolResult
from midturn.core.text import flat
from midturn.core.wording import change_text, config_text, server_text, subject_of

NARROW_COLUMNS = 60  # below this, a reply is signed with its model's own name alone
COLUMNS_A_DEPTH = 10  # branches that lie deeper than that allows are drawn at the last depth
BETWEEN_CHANGES = "; "


class Row(Struct, frozen=True, gc=False):
    """What is drawn of an entry. Only this is kept, however large the entry is."""

    id: str
    parent: str | None
    who: str
    style: Style
    text: str
    whole: bool  # a change takes more lines, where other text is cut


class Tree:
    def __init__(self, width: int) -> None:
        self._width = width
        self._rows: list[Row] = []
        self._labels: dict[str, str | None] = {}

    def add(self, entry: Entry) -> None:
        """Parents come before their children."""
        who, style, text = _describe(entry, self._width < NARROW_COLUMNS)
        whole = isinstance(entry, kinds.ConfigEntry)
        if not whole and len(text) > 2 * self._width:
            text = text[: 2 * self._width] + "…"
        self._rows.append(Row(entry.id, entry.parent, who, style, text, whole))
        if isinstance(entry, kinds.LabelEntry):
            self._labels[entry.target] = entry.label

    def lines(self, leaf: str | None, *, only_active: bool) -> Iterator[str]:
        """The active branch runs straight down; the others hang off it, where they began."""
        active, aside, wanted = [], dict[str | None, list[Row]](), leaf
        for row in reversed(self._rows):
            if row.id == wanted:
                active.append(row)
                wanted = row.parent
            elif not only_active:
                aside.setdefault(row.parent, []).append(row)
        for row in reversed(active):
            if row.parent in aside:
                yield from self._branches(aside, row.parent, beside_active=True)
            yield self._line(row, "●", row.id == leaf)
        yield from self._branches(aside, leaf, beside_active=False)

    def _branches(
        self, children: dict[str | None, list[Row]], parent: str | None, *, beside_active: bool
    ) -> Iterator[str]:
        """`children` has the newest first, and that one goes on where the others fork."""
        stack: list[tuple[Row, int, bool]] = []

        def push(parent: str | None, depth: int, taken: bool) -> None:
            for place, row in enumerate(children.get(parent, ()), taken):
                stack.append((row, depth + (place > 0), place > 0))

        push(parent, 0, beside_active)
        while stack:
            row, depth, forks = stack.pop()
            rails = "│ " * (min(depth, self._width // COLUMNS_A_DEPTH) - forks) + "├─" * forks
            yield self._line(row, f"{rails}○", False)
            push(row.id, depth, False)

    def _line(self, row: Row, graph: str, is_leaf: bool) -> str:
        start, room = _start(graph, row.who, row.style, self._width)
        label = self._labels.get(row.id)
        marks = (f" [{one_line(label)}]" if label else "") + (" ← leaf" if is_leaf else "")
        if marks:
            room -= width_of(marks)
        if not row.whole:
            text = clip(flat(row.text), room)
        elif width_of(text := flat(row.text)) > room:
            rails = graph[:-1].replace("├─", "│ ")
            text = f"\n{'':{SHORT_ID}} {rails}│ {'':{len(row.who)}}{GAP}".join(
                line for change in text.split(BETWEEN_CHANGES) for line in wrap(change, room)
            )
        short = paint(flat(row.id[:SHORT_ID]).ljust(SHORT_ID), "dim")
        return f"{short}{start}{text}".rstrip() + paint(marks, "yellow")


@lru_cache
def _start(graph: str, who: str, style: Style, width: int) -> tuple[str, int]:
    """What stands between the id and the text, and the room that is left."""
    who = one_line(who, width // (3 if width < NARROW_COLUMNS else 2))
    start = f" {graph} {paint(who, style)}{GAP}"
    return start, width - SHORT_ID - width_of(start)


def _describe(entry: Entry, narrow: bool) -> tuple[str, Style, str]:
    match entry:
        case kinds.MessageEntry():
            return _describe_message(entry.message, narrow)
        case kinds.ConfigEntry():
            changes = BETWEEN_CHANGES.join(change_text(*change) for change in entry.changes.items())
            return entry.source, "magenta", changes or config_text(entry.config)
        case kinds.CompactionEntry():
            return "compaction", "blue", f"{entry.tokens_before:,} tokens: {entry.summary}"
        case kinds.BranchSummaryEntry():
            return "summary", "blue", entry.summary
        case kinds.LabelEntry():
            return "label", "dim", f"{entry.target[:SHORT_ID]} {entry.label or '(cleared)'}"
    return "data", "dim", entry.kind


def _describe_message(message: Message, narrow: bool) -> tuple[str, Style, str]:
    match message:
        case AssistantMessage():
            stop = "" if message.stop in ("stop", "tool_calls") else f"({message.stop})"
            calls = [f"{call.name}({subject_of(call)})" for call in message.calls]
            text = " ".join([stop, message.error or "", message.text, *calls])
            if narrow and message.model:
                return message.model.rpartition("/")[2], "cyan", text
            served = server_text(message.agent, message.model, message.effort)
            return served or "reply", "cyan", text
        case ToolResult():
            return message.name, "red" if message.is_error else "dim", message.text
        case CustomMessage():
            return message.kind, "blue", message.text
    return "user", "green", message.text or "(an image)"
