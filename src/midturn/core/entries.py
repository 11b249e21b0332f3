"""The nodes of a session's tree. An entry never changes once it is stored."""

import os
import time
from collections.abc import Sequence
from typing import Any

from msgspec import field

from midturn.core.config import Change, Config, Source
from midturn.core.errors import InvalidInput
from midturn.core.messages import Message, Tagged, Usage


def new_id() -> str:
    return os.urandom(8).hex()


class _Entry(Tagged, frozen=True, kw_only=True):
    id: str = field(default_factory=new_id)
    parent: str | None = None
    seq: int = 0  # its place among the session's stored events
    time: float = field(default_factory=time.time)


class MessageEntry(_Entry, frozen=True, tag="message"):
    message: Message


class ConfigEntry(_Entry, frozen=True, tag="config"):
    """The whole requested config from here on, and what is new in it."""

    config: Config
    changes: dict[str, Change] = {}
    source: Source = "set"
    revision: int = 0


class CompactionEntry(_Entry, frozen=True, tag="compaction"):
    """`summary` stands in for everything before `first_kept`, or before this entry if None."""

    summary: str
    first_kept: str | None
    config: Config  # so that resuming need not read further back
    tokens_before: int = 0
    usage: Usage = Usage()
    details: dict[str, Any] | None = None


class BranchSummaryEntry(_Entry, frozen=True, tag="branch_summary"):
    summary: str
    abandoned: str | None  # the leaf of the branch that was left
    usage: Usage = Usage()
    details: dict[str, Any] | None = None


class CustomEntry(_Entry, frozen=True, tag="custom"):
    """An application's own data. The model never sees it."""

    kind: str
    data: Any = None


class LabelEntry(_Entry, frozen=True, tag="label"):
    target: str
    label: str | None  # None clears it


Entry = MessageEntry | ConfigEntry | CompactionEntry | BranchSummaryEntry | CustomEntry | LabelEntry


def labelled(entries: Sequence[Entry], label: str) -> str | None:
    """The id of the entry that was most recently given `label`, among those that still have it."""
    labels = [each for each in entries if isinstance(each, LabelEntry)]
    current = {each.target: each.label for each in labels}
    return next((e.target for e in reversed(labels) if e.label == current[e.target] == label), None)


def path_to(entries: Sequence[Entry], leaf: str | None) -> list[Entry]:
    """The path to `leaf`, in a tree that lists each parent before its children."""
    by_id: dict[str, Entry] = {}
    for entry in entries:
        if entry.id in by_id or (entry.parent is not None and entry.parent not in by_id):
            raise InvalidInput(f"the entry {entry.id[:40]!r} is repeated, or precedes its parent")
        by_id[entry.id] = entry
    if leaf is not None and leaf not in by_id:
        raise InvalidInput(f"the leaf {leaf[:40]!r} is not among the entries")
    path = []
    while leaf is not None:
        path.append(by_id[leaf])
        leaf = path[-1].parent
    return path[::-1]
