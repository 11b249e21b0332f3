"""Waiting for what no event tells of."""

import asyncio


async def eventually(check, seconds=60):
    """The first true answer."""
    async with asyncio.timeout(seconds):
        while not (found := await check()):
            await asyncio.sleep(0.02)
    return found
