"""A session's events, through the end of its owner or a reader's falling behind."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from midturn.core.errors import NotOwner, Unreachable
from midturn.core.events import Event
from midturn.session.interface import Runtime, Session

RETRY_SECONDS = 0.05


async def follow(runtime: Runtime, session: Session, after: int) -> AsyncGenerator[Event]:
    """Each stored event past `after`, once. Deltas may repeat, and say where they start."""
    while True:
        with suppress(NotOwner, Unreachable):
            async with aclosing(session.events(after=after)) as events:
                async for event in events:
                    after = getattr(event, "seq", after)
                    yield event
        await asyncio.sleep(RETRY_SECONDS)
        session = await runtime.resume(session.id)
