"""One unbroken run of events, out of streams that break."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing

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
from midturn.server.routes import Link, Stream
from midturn.server.shapes import Closed

PAUSE_SECONDS = 0.02


async def follow(link: Link, session: str, after: int) -> Stream:
    """Attach now, and again whenever the stream breaks, until the session is closed."""
    return _rejoining(await link.stream(session, after), link, session, after)


async def _rejoining(stream: Stream, link: Link, session: str, after: int) -> Stream:
    texts, broke = Texts(), False
    while True:
        async with aclosing(stream):
            async for event in stream:
                if isinstance(event, Delta):
                    if fresh := texts.unseen(event):
                        yield fresh
                    continue
                if isinstance(event, Closed):
                    yield event
                    return
                if broke and isinstance(event, MessageEnd):
                    for rest in texts.missed(event):
                        yield rest
                after = event.seq
                texts.forget_ended(event)
                yield event
        await asyncio.sleep(PAUSE_SECONDS)
        stream, broke = await link.stream(session, after), True


async def until_closed(stream: Stream) -> AsyncGenerator[Event]:
    async with aclosing(stream):
        async for event in stream:
            if not isinstance(event, Closed):
                yield event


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
