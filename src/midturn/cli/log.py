"""`midturn log`."""

from collections.abc import AsyncIterator, Iterator, Sequence
from itertools import islice

import click
from msgspec import Struct

from midturn.cli.display.output import columns, say
from midturn.cli.display.text import Style, clip, one_line, paint, width_of
from midturn.cli.display.words import SHORT_ID
from midturn.cli.inputs.arguments import json_option, session_argument
from midturn.cli.running import with_runtime
from midturn.core import entries as kinds
from midturn.core.entries import Entry
from midturn.core.messages import AssistantMessage, CustomMessage, Message, ToolResult
from midturn.core.text import json_of
from midturn.core.wording import change_text, config_text, server_text
from midturn.session.interface import Runtime

PAGE = 1000
LINES_A_WRITE = 2000
MAX_DEPTH = 8  # branches that lie deeper are drawn at this depth
LEAST_TEXT_COLUMNS = 16


class Row(Struct, frozen=True, gc=False):
    """What is drawn of an entry. Only this is kept, however large the entry is."""

    id: str
    who: str
    style: Style
    text: str
    whole: bool  # a change takes more lines, where other text is cut


class Tree:
    def __init__(self, width: int) -> None:
        self._width = width
        self._parents: dict[str, str | None] = {}
        self._children: dict[str | None, list[Row]] = {}
        self._labels: dict[str, str | None] = {}

    def add(self, entry: Entry) -> None:
        who, style, text = _describe(entry)
        whole = isinstance(entry, kinds.ConfigEntry)
        text = one_line(text if whole else text[: 2 * self._width])
        row, self._parents[entry.id] = Row(entry.id, who, style, text, whole), entry.parent
        self._children.setdefault(entry.parent, []).append(row)
        if isinstance(entry, kinds.LabelEntry):
            self._labels[entry.target] = entry.label

    def lines(self, leaf: str | None, *, only_active: bool) -> Iterator[str]:
        """The active branch runs straight down; the others hang off it, where they began."""
        active = _path(self._parents, leaf)
        stack: list[tuple[Row, int, bool]] = []

        def push(parent: str | None, depth: int) -> None:
            rows = self._children.get(parent, ())
            if len(rows) > 1:
                rows = sorted(rows, key=lambda row: row.id in active)
            for place, row in enumerate(reversed(rows)):
                if not only_active or row.id in active:
                    stack.append((row, depth + (place > 0), place > 0))

        push(None, 0)
        while stack:
            row, depth, forks = stack.pop()
            rails = "│ " * (min(depth, MAX_DEPTH) - forks) + "├─" * forks
            yield self._line(row, rails + ("●" if row.id in active else "○"), row.id == leaf)
            push(row.id, depth)

    def _line(self, row: Row, graph: str, is_leaf: bool) -> str:
        label = self._labels.get(row.id)
        marks = (f" [{one_line(label)}]" if label else "") + (" ← leaf" if is_leaf else "")
        room = self._width - SHORT_ID - len(graph) - width_of(row.who + marks) - 4
        start = f"{paint(one_line(row.id[:SHORT_ID]).ljust(SHORT_ID), 'dim')} {graph} "
        if not row.whole:
            text = clip(row.text, max(room, LEAST_TEXT_COLUMNS))
        elif width_of(text := row.text) > room:
            rails = graph[:-1].replace("├─", "│ ")
            text = text.replace("; ", f"\n{'':{SHORT_ID}} {rails}│ {'':{len(row.who)}}  ")
        return f"{start}{paint(row.who, row.style)}  {text}".rstrip() + paint(marks, "yellow")


@click.command()
@session_argument
@click.option("--branch", is_flag=True, help="Only the active branch.")
@json_option
@with_runtime("reading the session")
async def log(runtime: Runtime, name: str, branch: bool, as_json: bool) -> None:
    """Draw a session's tree, with each change of config and who served each reply.

    ● is on the active branch, and ○ is not.
    """
    status = await runtime.status(name)
    if as_json and branch:
        entries = [entry async for page in _pages(runtime, status.id) for entry in page]
        active = _path({entry.id: entry.parent for entry in entries}, status.leaf)
        say(json_of([entry for entry in entries if entry.id in active]))
    elif as_json:
        before = "["
        async for page in _pages(runtime, status.id):
            say(before + json_of(page)[1:-1])
            before = ","
        say("]" if before == "," else "[]")
    else:
        tree = Tree(columns())
        async for page in _pages(runtime, status.id):
            for entry in page:
                tree.add(entry)
        lines = tree.lines(status.leaf, only_active=branch)
        while batch := list(islice(lines, LINES_A_WRITE)):
            say(*batch)


async def _pages(runtime: Runtime, session_id: str) -> AsyncIterator[Sequence[Entry]]:
    after = None
    while (page := await runtime.entries(session_id, after=after, limit=PAGE)).items:
        yield page.items
        if (after := page.next) is None:
            break


def _path(parents: dict[str, str | None], leaf: str | None) -> set[str]:
    path = set()
    while leaf in parents:
        path.add(leaf)
        leaf = parents[leaf]
    return path


def _describe(entry: Entry) -> tuple[str, Style, str]:
    match entry:
        case kinds.MessageEntry():
            return _describe_message(entry.message)
        case kinds.ConfigEntry():
            changes = "; ".join(change_text(*change) for change in entry.changes.items())
            return entry.source, "magenta", changes or config_text(entry.config)
        case kinds.CompactionEntry():
            return "compaction", "blue", f"{entry.tokens_before:,} tokens: {entry.summary}"
        case kinds.BranchSummaryEntry():
            return "summary", "blue", entry.summary
        case kinds.LabelEntry():
            return "label", "dim", f"{entry.target[:SHORT_ID]} {entry.label or '(cleared)'}"
    return "data", "dim", entry.kind


def _describe_message(message: Message) -> tuple[str, Style, str]:
    match message:
        case AssistantMessage():
            stop = "" if message.stop in ("stop", "tool_calls") else f"({message.stop})"
            calls = [f"{call.name}()" for call in message.calls]
            text = " ".join([stop, message.error or "", message.text, *calls])
            return (
                server_text(message.agent, message.model, message.effort) or "reply",
                "cyan",
                text,
            )
        case ToolResult():
            return one_line(message.name), "red" if message.is_error else "dim", message.text
        case CustomMessage():
            return one_line(message.kind), "blue", message.text
    return "user", "green", message.text or "(an image)"
