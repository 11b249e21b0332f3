"""What a session says of itself, whoever owns it."""

from collections.abc import Iterable
from typing import Any, Generic, Literal, TypeVar

from msgspec import Struct

from midturn.core.config import Config, diff
from midturn.core.entries import ConfigEntry, MessageEntry
from midturn.core.events import ApprovalRequested, StoredEvent
from midturn.core.messages import Usage
from midturn.core.state import State, Waiting

PREVIEW_LENGTH = 200
T = TypeVar("T")


class Page(Struct, Generic[T], frozen=True):
    items: list[T]
    next: str | None = None


class History(Struct, frozen=True):
    """A stretch of the active branch, as the events that happened along it."""

    items: list[StoredEvent]
    next: str | None  # give it as `before` for the stretch before this one
    after: int  # the events that follow the newest stretch are those past this


class Pending(Struct, frozen=True, omit_defaults=True):
    """A change or a message that is stored, and not yet in the tree."""

    type: str  # of the entry
    until: Literal["save_point", "end_of_turn", "next_turn"]
    values: dict[str, Any] | None = None
    queue: str | None = None
    preview: str | None = None


class Status(Struct, frozen=True, kw_only=True):
    id: str
    name: str | None
    title: str
    cwd: str
    created: float
    updated: float
    forked_from: str | None
    phase: Literal["idle", "turn", "compacting", "navigating", "crashed"]
    owned: bool  # by a living process
    turn: int
    leaf: str | None
    seq: int  # of the last stored event
    revision: int
    awaited: dict[str, int]  # keys that no step has run under yet, each with its revision
    config: Config
    effective: Config
    in_flight: Config | None
    pending: list[Pending]
    approvals: list[ApprovalRequested]
    running: list[str]
    policy: dict[str, Any]
    usage: dict[str, Usage]
    cost: float
    retries: int
    context_tokens: int | None
    context_window: int | None

    def is_held(self, key: str) -> bool:
        """Whether a change to `key` waits for the next turn."""
        return any(
            each.until == "next_turn" and key in (each.values or ()) for each in self.pending
        )


def status_of(state: State, waiting: Iterable[Waiting], *, owned: bool) -> Status:
    waiting = list(waiting)
    pending = [_pending(w) for w in waiting if w.lane not in ("step", "approval")]
    if held := diff(state.active, state.config):
        pending.append(Pending("config", "next_turn", state.config.pick(held)))
    approvals = [w.item for w in waiting if isinstance(w.item, ApprovalRequested)]
    fields = {f: getattr(state, f) for f in Status.__struct_fields__ if hasattr(state, f)}
    fields |= {"approvals": approvals, "running": list(state.started.values())}
    if not owned and state.phase != "idle":  # the turn died with its owner
        fields |= {"phase": "crashed", "effective": state.upcoming, "in_flight": None}
        fields |= {"approvals": [], "running": []}
    return Status(**fields, owned=owned, pending=pending)


def _pending(waiting: Waiting) -> Pending:
    entry = waiting.item
    if isinstance(entry, ConfigEntry):
        return Pending(entry.type, "save_point", entry.config.pick(entry.changes))
    preview = entry.message.text[:PREVIEW_LENGTH] if isinstance(entry, MessageEntry) else None
    match waiting.lane:
        case "follow_up":
            return Pending(entry.type, "end_of_turn", queue=waiting.lane, preview=preview)
        case "next_turn":
            return Pending(entry.type, "next_turn", queue=waiting.lane, preview=preview)
    return Pending(entry.type, "save_point", queue=waiting.lane, preview=preview)
