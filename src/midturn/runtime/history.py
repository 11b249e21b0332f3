"""The active branch from its newest end, with the events that happened along it."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from midturn.core.errors import NotFound
from midturn.core.events import EntryAdded, MessageEnd, Navigated, StoredEvent
from midturn.core.status import History, Status
from midturn.store.protocol import Store

WINDOW = 256


async def read_history(store: Store, status: Status, before: str | None, limit: int) -> History:
    seq, leaf = status.seq, status.leaf
    if before is not None:
        entry = await store.entry(status.id, before)
        seq, leaf = entry.seq - 1, entry.parent
    found: list[StoredEvent] = []
    async with aclosing(_backwards(store, status.id, seq, leaf)) as events:
        async for event in events:
            found.append(event)
            if len(found) < limit or not isinstance(event, MessageEnd):
                continue
            if event.parent and event.message.role != "tool_result":  # which stays with its call
                return History(found[::-1], event.id, status.seq)
    return History(found[::-1], None, status.seq)


async def _backwards(
    store: Store, session_id: str, seq: int, leaf: str | None
) -> AsyncGenerator[StoredEvent]:
    """The events up to `seq` that lead to `leaf`. Branches that were left are jumped over."""
    window: list[StoredEvent] = []
    while seq > 0:
        window = window or await store.events(session_id, after=max(seq - WINDOW, 0), limit=WINDOW)
        if not window:
            raise NotFound(f"session {session_id} has been deleted")
        if (event := window.pop()).seq > seq:
            continue
        node = event if isinstance(event, MessageEnd) else None
        entry = event.entry if isinstance(event, EntryAdded) else node
        if isinstance(event, Navigated) or (entry and entry.id != leaf):
            seq = (await store.entry(session_id, leaf)).seq if leaf else 0
        else:
            yield event
            seq, leaf = event.seq - 1, entry.parent if entry else leaf
