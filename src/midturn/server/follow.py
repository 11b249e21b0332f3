"""One unbroken run of events, out of streams that break."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from midturn.core.events import Event
from midturn.server.routes import Link, Stream
from midturn.server.shapes import Closed
from midturn.session.following import Place

PAUSE_SECONDS = 0.02


async def follow(link: Link, session: str, after: int) -> Stream:
    """Attach now, and again whenever the stream breaks, until the session is closed."""
    return _rejoining(await link.stream(session, after), link, session, after)


async def _rejoining(stream: Stream, link: Link, session: str, after: int) -> Stream:
    place, broke = Place(after), False
    while True:
        async with aclosing(stream):
            async for event in stream:
                if isinstance(event, Closed):
                    yield event
                    return
                for news in place.advance(event, catch_up=broke):
                    yield news
        await asyncio.sleep(PAUSE_SECONDS)
        stream, broke = await link.stream(session, place.after), True


async def until_closed(stream: Stream) -> AsyncGenerator[Event]:
    async with aclosing(stream):
        async for event in stream:
            if not isinstance(event, Closed):
                yield event
