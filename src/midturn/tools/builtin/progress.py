"""Telling those who watch a slow call how far it has got."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from midturn.tools.base import ToolContext

PAUSE = 1.0  # seconds


@asynccontextmanager
async def reporting(context: ToolContext, describe: Callable[[], str]) -> AsyncIterator[None]:
    """A line every second while the block lasts, so none for a quick one."""
    done = asyncio.Event()

    async def report() -> None:
        while True:
            try:
                await asyncio.wait_for(done.wait(), PAUSE)
                return
            except TimeoutError:
                await context.progress(f"{describe()}\n")

    task = asyncio.create_task(report())
    try:
        yield
        done.set()
        await task
    finally:
        task.cancel()
