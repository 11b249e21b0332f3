"""A Python function as a tool.

Usage: python custom_tool.py "How many days are there from 2024-02-01 to 2024-03-01?"
"""

import asyncio
import sys
from datetime import date

import midturn


@midturn.tool(safe=True)  # it changes nothing, so it runs under any permission
def days_between(start: date, end: date) -> int:
    """Count the days from one date to another."""
    return (end - start).days


async def main(prompt):
    async with midturn.open() as runtime:
        session = await runtime.create(permission="read-only")
        session.add_tool(days_between)
        turn = await session.prompt(prompt)
        print((await turn.result()).text)


asyncio.run(main(" ".join(sys.argv[1:]) or sys.exit(__doc__)))
