"""Work with Claude Code, and go on with Codex in the same turn when its quota is spent.

Usage: python claude_to_codex.py "Fix the failing test"
"""

import asyncio
import sys

import midturn


def show_fallback(event):
    if event.type == "config_changed" and event.source == "fallback":
        print(f"Going on with {event.changes['agent'].value}, as {event.reason}")


async def main(prompt):
    async with midturn.open() as runtime:
        session = await runtime.create(
            agent="claude", permission="auto", policy={"fallback": ["codex"]}
        )
        session.subscribe(show_fallback)
        turn = await session.prompt(prompt)
        reply = await turn.result()
        print(f"{reply.agent}: {reply.text}")


asyncio.run(main(" ".join(sys.argv[1:]) or sys.exit(__doc__)))
