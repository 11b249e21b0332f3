"""What a session tells its observers. All are stored first, except deltas, which have no `seq`."""

import time
from typing import Literal, TypeVar

from msgspec import field

from midturn.core.config import Change, Config, Source
from midturn.core.entries import Entry, MessageEntry
from midturn.core.errors import Problem
from midturn.core.messages import Message, Tagged, ToolCall
from midturn.core.permission import Action

T = TypeVar("T")


class _Delta(Tagged, frozen=True):
    id: str  # of the message, or of the tool call
    offset: int  # in code points, within this kind of text
    text: str


class TextDelta(_Delta, frozen=True, tag="text_delta"):
    pass


class ThinkingDelta(_Delta, frozen=True, tag="thinking_delta"):
    pass


class ToolDelta(_Delta, frozen=True, tag="tool_delta"):
    pass


class _Stored(Tagged, frozen=True, kw_only=True):
    seq: int = 0
    time: float = field(default_factory=time.time)


class TurnStart(_Stored, frozen=True, tag="turn_start"):
    turn: int
    session: str = ""  # its id, for a reader that has only the events


class TurnEnd(_Stored, frozen=True, tag="turn_end"):
    turn: int
    outcome: Literal["done", "aborted", "failed", "crashed"]
    error: Problem | None = None


class StepStart(_Stored, frozen=True, tag="step_start"):
    config: Config


class SavePoint(_Stored, frozen=True, tag="save_point"):
    pass


class MessageEnd(_Stored, frozen=True, tag="message_end"):
    """A message entered the tree, as the entry `id`."""

    id: str
    parent: str | None
    message: Message


class EntryAdded(_Stored, frozen=True, tag="entry_added"):
    """Any other entry entered the tree."""

    entry: Entry


class Queued(_Stored, frozen=True, tag="queued"):
    """A message was stored, to enter the tree later as the entry `id`."""

    id: str
    queue: str
    preview: str


class ToolStart(_Stored, frozen=True, tag="tool_start"):
    call: ToolCall
    summary: str


class ToolEnd(_Stored, frozen=True, tag="tool_end"):
    """The result itself follows as a `message_end`, in the order of the calls."""

    call_id: str
    name: str
    is_error: bool


class ApprovalRequested(_Stored, frozen=True, tag="approval_requested"):
    id: str
    call: ToolCall
    action: Action
    preset: str | None = None  # what allowing it will apply


class ApprovalResolved(_Stored, frozen=True, tag="approval_resolved"):
    id: str
    allowed: bool
    by: Literal["user", "permission", "withdrawal"]
    reason: str


class ConfigChanged(_Stored, frozen=True, tag="config_changed"):
    revision: int
    source: Source
    changes: dict[str, Change]
    reason: str | None = None


class ConfigEffective(_Stored, frozen=True, tag="config_effective"):
    """A step first runs under what `revision` changed."""

    revision: int
    config: Config


class ConfigDrifted(_Stored, frozen=True, tag="config_drifted"):
    """An agent or an API used another value than the receipt gave."""

    key: str
    expected: str | None
    actual: str | None


class Retry(_Stored, frozen=True, tag="retry"):
    """The open request failed and is made again. Its deltas so far are void."""

    attempt: int
    delay: float
    reason: str


class Navigated(_Stored, frozen=True, tag="navigated"):
    leaf: str | None


class Notice(_Stored, frozen=True, tag="notice"):
    code: str
    text: str


Delta = TextDelta | ThinkingDelta | ToolDelta
StoredEvent = (
    TurnStart
    | TurnEnd
    | StepStart
    | SavePoint
    | MessageEnd
    | EntryAdded
    | Queued
    | ToolStart
    | ToolEnd
    | ApprovalRequested
    | ApprovalResolved
    | ConfigChanged
    | ConfigEffective
    | ConfigDrifted
    | Retry
    | Navigated
    | Notice
)
Event = Delta | StoredEvent
TextKey = tuple[type[Delta], str]  # names a text that is streamed: its deltas' kind and id


def still_open(texts: dict[TextKey, T], event: StoredEvent) -> dict[TextKey, T]:
    """`texts`, less those that `event` ends or voids."""
    match event:
        case MessageEnd(id=ended) | ToolEnd(call_id=ended):
            return {key: text for key, text in texts.items() if key[1] != ended}
        case Retry():
            return {key: text for key, text in texts.items() if key[0] is ToolDelta}
        case TurnEnd():
            return {}
    return texts


def announce(entry: Entry) -> MessageEnd | EntryAdded:
    """The event of an entry. It is derived, so that a message is stored only once."""
    if isinstance(entry, MessageEntry):
        return MessageEnd(entry.id, entry.parent, entry.message, seq=entry.seq, time=entry.time)
    return EntryAdded(entry, seq=entry.seq, time=entry.time)
