"""One transaction in the making. Nothing in it is seen until it is stored."""

import time
from typing import Any, TypeVar

from msgspec.structs import replace

from midturn.core.context import Context
from midturn.core.entries import Entry, MessageEntry
from midturn.core.events import ApprovalRequested, StoredEvent, announce
from midturn.core.messages import AssistantMessage, ToolCall, ToolResult
from midturn.core.state import Lane, State, Waiting
from midturn.store.protocol import Commit

E = TypeVar("E", bound=Entry)


class Draft:
    def __init__(
        self, state: State, waiting: dict[str, Waiting], open_calls: list[ToolCall]
    ) -> None:
        self.state = self._stored_state = state
        self.waiting = self._stored_waiting = waiting  # copied when it first changes
        self.open_calls = open_calls  # of the last reply in the tree, still without a result
        self.context: Context | None = None  # a new one, after a compaction or a navigation
        self.context_from = 0  # how many of `entries` came before that
        self.entries: list[Entry] = []
        self.events: list[StoredEvent] = []  # all of them, as observers hear them
        self._own_events: list[StoredEvent] = []

    @property
    def changed(self) -> bool:
        return self.state != self._stored_state or self.waiting != self._stored_waiting

    def set(self, **fields: Any) -> None:
        self.state = replace(self.state, **fields)

    def emit(self, event: StoredEvent) -> None:
        self.set(seq=self.state.seq + 1)
        event = replace(event, seq=self.state.seq)
        self.events.append(event)
        self._own_events.append(event)

    def place(self, entry: E) -> E:
        """Put `entry` into the tree, at the leaf."""
        entry = replace(entry, parent=self.state.leaf, seq=self.state.seq + 1)
        self.set(leaf=entry.id, seq=entry.seq)
        self.entries.append(entry)
        self.events.append(announce(entry))
        if isinstance(entry, MessageEntry):
            if isinstance(message := entry.message, AssistantMessage):
                self.open_calls = message.calls
            elif isinstance(message, ToolResult):
                self.open_calls = [call for call in self.open_calls if call.id != message.call_id]
        return entry

    def write(self, entry: Entry) -> None:
        """Place `entry` now if the session is idle, else at the next save point."""
        if self.state.phase == "idle":
            self.place(entry)
        else:
            self.hold("pending", entry)

    def switch_to(self, context: Context) -> None:
        self.context, self.context_from = context, len(self.entries)

    def hold(self, lane: Lane, entry: Entry) -> None:
        self._wait(Waiting(entry.id, self._next_place(), lane, entry))

    def ask(self, approval: ApprovalRequested) -> None:
        self.emit(approval)
        self._wait(
            Waiting(
                approval.id, self._next_place(), "approval", replace(approval, seq=self.state.seq)
            )
        )

    def held(self, lane: Lane) -> list[Entry]:
        items = (waiting.item for waiting in self.waiting.values() if waiting.lane == lane)
        return [item for item in items if not isinstance(item, ApprovalRequested)]

    def approvals(self) -> list[ApprovalRequested]:
        items = (waiting.item for waiting in self.waiting.values())
        return [item for item in items if isinstance(item, ApprovalRequested)]

    def take(self, lane: Lane, limit: int | None = None) -> list[Entry]:
        entries = self.held(lane)[:limit]
        for entry in entries:
            self.drop(entry.id)
        return entries

    def drop(self, waiting_id: str) -> None:
        del self._own_waiting()[waiting_id]

    def commit(self) -> Commit:
        self.set(updated=time.time())
        before, after = self._stored_waiting, self.waiting
        if before is after:
            return Commit(self.state, self.entries, self._own_events)
        added = [waiting for key, waiting in after.items() if before.get(key) is not waiting]
        removed = [key for key, waiting in before.items() if after.get(key) is not waiting]
        return Commit(self.state, self.entries, self._own_events, added, removed)

    def _wait(self, waiting: Waiting) -> None:
        self._own_waiting()[waiting.id] = waiting

    def _next_place(self) -> int:
        return next(reversed(self.waiting.values())).seq + 1 if self.waiting else 1

    def _own_waiting(self) -> dict[str, Waiting]:
        if self.waiting is self._stored_waiting:
            self.waiting = dict(self.waiting)
        return self.waiting
