"""Whether a write was made, when its owner died before it could say: the history may tell."""

from collections.abc import AsyncIterator
from typing import Any

from msgspec import Struct

from midturn.core.entries import CustomEntry
from midturn.core.errors import Conflict
from midturn.core.events import EntryAdded, MessageEnd, Queued, StoredEvent, TurnStart
from midturn.core.messages import CustomMessage, UserMessage, content_of
from midturn.core.status import PREVIEW_LENGTH
from midturn.server import routes
from midturn.server.routes import Call
from midturn.server.shapes import Accepted, Stored
from midturn.store.protocol import Store

PAGE = 500


class Mark(Struct, frozen=True, array_like=True):
    """Where a session stood just before a write, by its owner's clock."""

    seq: int
    turn: int
    time: float


def in_doubt() -> Conflict:
    return Conflict(
        "the session's owner stopped in the middle of this request, which may or may not have "
        "been carried out; look at the session before you send it anew"
    )


async def lost_answer(store: Store, call: Call[Any], mark: Mark | None) -> Accepted | Stored | None:
    """The answer that the write would have had, or None if it can be made now.

    The session must have been recovered: that fences the old owner, and places what was pending.
    """
    if call.route.effect == "settles":
        return None
    if mark and call.route is routes.PROMPT:
        return await _prompt(_since(store, call.session, mark.seq), call, mark)
    if mark and call.route in (routes.APPEND, routes.ANNOTATE):
        return await _entry(_since(store, call.session, mark.seq), call, mark)
    raise in_doubt()


async def _prompt(
    events: AsyncIterator[StoredEvent], call: Call[Any], mark: Mark
) -> Accepted | None:
    body, turn, another = call.body, mark.turn, False
    async for event in events:
        match event:
            case TurnStart():
                turn = event.turn
            case Queued() if event.time >= mark.time:
                if event.preview == body.text[:PREVIEW_LENGTH]:
                    return Accepted(turn + (event.queue == "next_turn"), mark.seq)
                another = True
            case MessageEnd(message=UserMessage() as message) if event.time >= mark.time:
                if message.content == content_of(body.text, body.images):
                    return Accepted(turn, mark.seq)
                another = True
    if another:  # it may be this one, as a hook rewrote it
        raise in_doubt()
    return None


async def _entry(events: AsyncIterator[StoredEvent], call: Call[Any], mark: Mark) -> Stored | None:
    body, kind = call.body, call.body.kind.strip()
    async for event in events:
        match event:
            case MessageEnd(message=message) if call.route is routes.APPEND:
                note = CustomMessage(content_of(body.text), kind, body.details)
                if event.time >= mark.time and message == note:
                    return Stored(event.id)
            case EntryAdded(entry=CustomEntry() as entry) if call.route is routes.ANNOTATE:
                if event.time >= mark.time and (entry.kind, entry.data) == (kind, body.data):
                    return Stored(entry.id)
    return None


async def _since(store: Store, session_id: str, after: int) -> AsyncIterator[StoredEvent]:
    while page := await store.events(session_id, after=after, limit=PAGE):
        for event in page:
            yield event
        after = page[-1].seq
