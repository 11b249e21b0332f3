"""One unbroken run of events, out of streams that break."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from midturn.core.events import (
    Delta,
    Event,
    MessageEnd,
)
from midturn.server.routes import Link, Stream
from midturn.server.shapes import Closed
from midturn.session.following import Texts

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
