"""Reads a Pi session, of version 1 to 3, into midturn's entries."""

import hashlib
from codecs import BOM_UTF8
from collections.abc import Callable
from datetime import UTC
from io import BytesIO
from typing import Any

from msgspec import UNSET, Struct
from msgspec.structs import replace

from midturn.core.config import KEYS, NATIVE, Config, diff
from midturn.core.entries import (
    BranchSummaryEntry,
    CompactionEntry,
    ConfigEntry,
    CustomEntry,
    Entry,
    LabelEntry,
    MessageEntry,
)
from midturn.core.errors import InvalidInput, LimitReached
from midturn.core.patch import clean_id, parse_patch, storable
from midturn.transfer import records as pi
from midturn.transfer.edits import HIDDEN, Edit, apply_edits, edited
from midturn.transfer.lines import Lost, read_header, read_line
from midturn.transfer.messages import details_from, message_from, note_from, usage_from
from midturn.transfer.tree import Node, Tree

MAX_BYTES = 512 * 2**20
MAX_LINES = 1_000_000
LINES_A_REPORT = 2000
PI_TOOLS = {"read", "bash", "edit", "write"}  # what Pi offers until it is told otherwise

Progress = Callable[[float], None]


class Reading(Struct, frozen=True):
    entries: list[Entry]  # each parent before its children
    leaf: str | None
    config: Config | None  # at the leaf
    name: str | None
    cwd: str | None
    problems: list[str]  # each starts with the number of its line


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise LimitReached(f"a session file can be at most {MAX_BYTES >> 20} MiB")


def read_session(data: bytes, progress: Progress | None = None) -> Reading:
    """`progress` is given the share of `data` that has been read."""
    check_size(len(data))
    if data.count(b"\n") > MAX_LINES:
        raise LimitReached(f"a session file can have at most {MAX_LINES:,} lines")
    file = BytesIO(data.removeprefix(BOM_UTF8))
    lines = ((number, line) for number, line in enumerate(file, 1) if not line.isspace())
    number, line = next(lines, (1, b""))
    reader = _Reader(read_header(line), number)
    for number, line in lines:
        for record in read_line(line):
            reader.take(record, number)
        if progress and not number % LINES_A_REPORT:
            progress(file.tell() / len(data))
    if progress:
        progress(1)
    return reader.finish()


class _Reader:
    def __init__(self, header: pi.Header, line: int) -> None:
        self._header = header
        self._tree = Tree()
        self._edits: list[Edit] = []
        self._problems: list[str] = []
        self._name: str | None = None
        self._line = line
        self._time = 0.0
        self._count = 0  # of records, by which version 1 names them
        self._gap: Node | None = None  # where the last line that lost even its id stood
        # Version 1 has its first model and level in the header.
        if header.provider and header.model_id:
            model = pi.ModelChange(id="model", provider=header.provider, model_id=header.model_id)
            self._place(model)
        if header.thinking_level:
            self._place(pi.ThinkingChange(id="effort", thinking_level=header.thinking_level))

    def take(self, record: pi.Record | Lost, line: int) -> None:
        self._line = line
        if not (isinstance(record, Lost) and record.torn):
            self._count += 1
            if self._header.version == 1 and isinstance(record, Lost):
                record = replace(
                    record, link=pi.Link(None, _numbered(self._count), self._tree.tip.id)
                )
            elif self._header.version == 1:
                record = replace(record, id=_numbered(self._count), parent_id=UNSET)
        if isinstance(record, Lost):
            self._lose(record)
        else:
            self._place(record)

    def finish(self) -> Reading:
        tree = self._tree
        apply_edits(tree, self._edits)
        entries, leaf = list(tree.entries.values()), tree.tip
        return Reading(entries, leaf.id, leaf.config, self._name, self._header.cwd, self._problems)

    def _place(self, record: pi.Record) -> None:
        parent = self._tree.tip if record.parent_id is UNSET else self._parent(record.parent_id)
        if record.midturn.time is not None:
            self._time = record.midturn.time
        elif stamp := record.timestamp:
            self._time = max(0, stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp())
        try:
            self._convert(record, clean_id("id", record.id), parent)
        except InvalidInput as error:
            self._lose(Lost(str(error), pi.Link(None, record.id, parent.id)))

    def _parent(self, parent_id: str | None) -> Node:
        tree = self._tree
        if parent := tree.find(parent_id):
            return parent
        if not self._gap:
            self._report("its parent is missing, so it follows the record before it")
        parent = tree.stand_ins[parent_id or ""] = self._gap or tree.tip
        self._gap = None
        return parent

    def _lose(self, lost: Lost) -> None:
        tree, link = self._tree, lost.link
        self._report(f"left out: {lost.why}")
        if link.id is None:
            self._gap = tree.tip
        elif link.id not in tree.nodes:
            parent = tree.stand_ins[link.id] = self._parent(link.parent_id)
            if not lost.torn:  # Pi would stand on it, though it does not know it either
                tree.tip = parent

    def _report(self, problem: str) -> None:
        self._problems.append(f"line {self._line}: {problem}")

    def _convert(self, record: pi.Record, own_id: str, parent: Node) -> None:
        tree = self._tree
        place: dict[str, Any] = {"id": own_id, "parent": parent.id, "time": self._time}
        entry: Entry
        match record:
            case pi.MessageRecord(message=pi.System() as system):
                return self._declare(system, parent, place)
            case pi.MessageRecord():
                entry = _message_entry(record.message, parent, place)
            case pi.CustomMessage():
                entry = MessageEntry(note_from(record), **place)
            case pi.Compaction():
                return self._compact(record, parent, place)
            case pi.ContextEdit():
                return self._edit(record, parent, place)
            case pi.SessionInfo():
                name = " ".join((record.name or "").split())
                self._name = clean_id("the name", name) if name else None
                return self._pass(own_id, parent)
            case pi.Leaf():
                return self._pass(own_id, self._parent(record.target_id))
            case _ if record.midturn.echo:
                return self._pass(own_id, parent)
            case pi.ModelChange():
                model = f"{record.provider}/{record.model_id}"
                entry = _change({"agent": NATIVE, "model": model}, parent, place)
            case pi.ThinkingChange():
                entry = _change({"effort": record.thinking_level}, parent, place)
            case pi.ToolsChange():
                entry = _change({"tools": record.active_tool_names}, parent, place)
            case pi.Custom(midturn=pi.Own(change=pi.Revision() as own)):
                entry = _change(own.config.pick(KEYS), parent, place)
                entry = replace(entry, source=own.source, revision=own.revision)
                if dropped := own.config.options.keys():
                    self._report(f"options are never imported: {str(sorted(dropped))[:200]}")
            case pi.Custom():
                entry = CustomEntry(
                    clean_id("customType", record.custom_type), record.data, **place
                )
            case pi.BranchSummary():
                # Pi 0.83 names the branch that was come back to, and not the one that was left.
                left = tree.find(record.from_id)
                abandoned = left.id if left else None
                if left is parent and record.midturn.time is None:
                    abandoned = None
                usage, details = usage_from(record.usage), details_from(record.details)
                entry = BranchSummaryEntry(record.summary, abandoned, usage, details, **place)
            case pi.Label():
                if not (target := self._target(record.target_id)).id:
                    raise InvalidInput("its target is missing")
                entry = LabelEntry(target.id, record.label, **place)
            case pi.UsageRecord():
                entry = CustomEntry("pi.usage", storable("the record", record), **place)
        tree.add(entry, parent)
        return None

    def _pass(self, own_id: str, node: Node) -> None:
        """For a record that needs no entry."""
        self._tree.tip = self._tree.stand_ins[own_id] = node

    def _target(self, target_id: str) -> Node:
        return self._tree.nodes.get(target_id) or self._tree.root

    def _declare(self, system: pi.System, parent: Node, place: dict[str, Any]) -> None:
        """Of Pi's system prompt only the choice of tools carries over."""
        removed = {tool.name for tool in system.tools_removed}
        kept = (name for name in parent.offered if name not in removed)
        offered = tuple(dict.fromkeys([*kept, *(tool.name for tool in system.tools_added)]))
        tools = None if PI_TOOLS.issubset(offered) else offered
        entry: Entry = CustomEntry("pi.system", **place)
        if offered != parent.offered:
            parse_patch({"tools": offered}, {}, {})  # which also bounds their number
            if (change := _change({"tools": tools}, parent, place)).changes or not parent.config:
                entry = change
        self._tree.add(entry, parent).offered = offered

    def _compact(self, record: pi.Compaction, parent: Node, place: dict[str, Any]) -> None:
        tree, first = self._tree, record.first_kept_entry_id
        if record.first_kept_entry_index is not None:
            first = _numbered(record.first_kept_entry_index)
        # The tail repeats messages that were paid for where they first stood.
        unpaid = (
            replace(each, usage=None) if isinstance(each, pi.Assistant | pi.ToolResult) else each
            for each in record.retained_tail or ()
        )
        tail = [_message_entry(message, parent, place) for message in unpaid]
        entry = CompactionEntry(
            record.summary,
            tree.first_from(first, parent) if record.retained_tail is None else None,
            parent.config or Config(),
            int(record.tokens_before or 0),
            usage_from(record.usage),
            details_from(record.details),
            **place,
        )
        node = tree.add(entry, parent)
        for copy in tail:
            copy_id = hashlib.sha256(str(node.id).encode()).hexdigest()[:16]
            node = tree.add(replace(copy, id=copy_id, parent=node.id), node)
        if tail:
            tree.stand_ins[entry.id] = node

    def _edit(self, record: pi.ContextEdit, parent: Node, place: dict[str, Any]) -> None:
        tree, target = self._tree, self._target(record.target_id)
        if not (target.id and target.leads_to(parent)):
            raise InvalidInput("its target is not on its branch")
        result = edited(tree.entries[target.id], record.replacement)
        at = tree.add(CustomEntry("pi.context_edit", storable("the edit", record), **place), parent)
        self._edits.append(Edit(at, target, result))


def _numbered(index: int) -> str:
    return f"{index:08x}"


def _change(values: dict[str, Any], parent: Node, place: dict[str, Any]) -> ConfigEntry:
    """What changed is worked out, never read: it decides what the model is told."""
    config = (parent.config or Config()).updated(parse_patch(values, {}, {}))
    return ConfigEntry(config, diff(parent.config or config, config), **place)


def _message_entry(message: pi.Message, parent: Node, place: dict[str, Any]) -> Entry:
    if converted := message_from(message, parent.config.effort if parent.config else None):
        return MessageEntry(converted, **place)
    return CustomEntry(HIDDEN, storable("the message", message), **place)
