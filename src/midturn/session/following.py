"""Following a session, through the end of its owner or a reader's falling behind."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, suppress

from midturn.core.errors import NotOwner, Unreachable
from midturn.core.events import (
    Delta,
    Event,
    MessageEnd,
    Retry,
    TextDelta,
    ThinkingDelta,
    ToolDelta,
    ToolEnd,
    TurnEnd,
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
    texts = Texts()
    while True:
        with suppress(NotOwner, Unreachable):
            async with aclosing(session.events(after=after)) as events:
                async for event in events:
                    if isinstance(event, Delta):
                        if fresh := texts.unseen(event):
                            yield fresh
                        continue
                    for rest in texts.missed(event) if isinstance(event, MessageEnd) else ():
                        yield rest
                    texts.forget_ended(event)
                    after = event.seq
                    yield event
        await asyncio.sleep(RETRY_SECONDS)
        session = await runtime.resume(session.id)
        if resumed:
            resumed(session)


class Texts:
    """How much of each open text the reader has had."""

    def __init__(self) -> None:
        self._seen: dict[tuple[type[Delta], str], int] = {}

    def unseen(self, delta: Delta) -> Delta | None:
        key, end = (type(delta), delta.id), delta.offset + len(delta.text)
        seen = self._seen.get(key, 0)
        if end <= seen:
            return None
        self._seen[key] = end
        if delta.offset >= seen:
            return delta
        return type(delta)(delta.id, seen, delta.text[seen - delta.offset :])

    def missed(self, end: MessageEnd) -> Iterator[Delta]:
        """Deltas are not stored, so those of a reply that ended during a break are made anew."""
        if isinstance(message := end.message, AssistantMessage):
            for kind, block in ((ThinkingDelta, Thinking), (TextDelta, Text)):
                whole = "".join(each.text for each in message.content if isinstance(each, block))
                if rest := self.unseen(kind(end.id, 0, whole)):
                    yield rest

    def forget_ended(self, event: Event) -> None:
        match event:
            case MessageEnd(id=ended) | ToolEnd(call_id=ended):
                self._seen = {key: n for key, n in self._seen.items() if key[1] != ended}
            case Retry():
                self._seen = {key: n for key, n in self._seen.items() if key[0] is ToolDelta}
            case TurnEnd():
                self._seen = {}
