"""Following a session, through the end of its owner or a reader's falling behind."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, suppress

from midturn.core.errors import NotOwner, Unreachable
from midturn.core.events import (
    Delta,
    Event,
    MessageEnd,
    TextDelta,
    TextKey,
    ThinkingDelta,
    still_open,
)
from midturn.core.messages import AssistantMessage, Text, Thinking
from midturn.session.interface import Runtime, Session

RETRY_SECONDS = 0.05


async def follow(
    runtime: Runtime,
    session: Session,
    after: int,
    *,
    resumed: Callable[[Session], None] | None = None,
) -> AsyncGenerator[Event]:
    """Each stored event past `after`, once; and before each reply's end, all of its text, once.

    It resumes the session whenever its stream ends, and gives `resumed` the new object.
    """
    place = Place(after)
    while True:
        with suppress(NotOwner, Unreachable):
            async with aclosing(session.events(after=place.after)) as events:
                async for event in events:
                    for news in place.advance(event):
                        yield news
        await asyncio.sleep(RETRY_SECONDS)
        session = await runtime.resume(session.id)
        if resumed:
            resumed(session)


class Place:
    """How far a reader has come: in the stored events, and in each open text."""

    def __init__(self, after: int) -> None:
        self.after = after
        self._seen: dict[TextKey, int] = {}

    def advance(self, event: Event, *, catch_up: bool = True) -> Iterator[Event]:
        """What is new in `event`. To `catch_up`, a reply's end comes after the text it missed."""
        if isinstance(event, Delta):
            if fresh := self._unseen(event):
                yield fresh
            return
        if catch_up and isinstance(event, MessageEnd):
            yield from self._missed(event)
        self._seen, self.after = still_open(self._seen, event), event.seq
        yield event

    def _unseen(self, delta: Delta) -> Delta | None:
        key, end = (type(delta), delta.id), delta.offset + len(delta.text)
        seen = self._seen.get(key, 0)
        if end <= seen:
            return None
        self._seen[key] = end
        if delta.offset >= seen:
            return delta
        return type(delta)(delta.id, seen, delta.text[seen - delta.offset :])

    def _missed(self, end: MessageEnd) -> Iterator[Delta]:
        """Deltas are not stored, so those of a reply that ended during a break are made anew."""
        if isinstance(message := end.message, AssistantMessage):
            for kind, block in ((ThinkingDelta, Thinking), (TextDelta, Text)):
                whole = "".join(each.text for each in message.content if isinstance(each, block))
                if rest := self._unseen(kind(end.id, 0, whole)):
                    yield rest
