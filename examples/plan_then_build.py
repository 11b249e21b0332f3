"""One model plans, and another builds once you approve, all within one turn.

Usage: python plan_then_build.py "Add a --verbose flag"

It takes two presets from your settings, such as:

    [presets.plan]
    model = "anthropic/claude-opus-5-6"
    permission = "read-only"

    [presets.build]
    model = "anthropic/claude-sonnet-5-6"
    permission = "auto"
"""

import asyncio
import sys

import midturn


async def main(task):
    async with midturn.open() as runtime:
        session = await runtime.create(preset="plan", policy={"after_plan": "build"})

        async def ask_the_user(event):
            if event.type == "approval_requested":
                answer = await asyncio.to_thread(input, f"{event.action.summary}\nGo ahead? [y/N] ")
                await session.approve(event.id, answer.strip().lower() == "y")

        session.subscribe(ask_the_user)
        turn = await session.prompt(f"{task}\n\nPropose a plan first.")
        reply = await turn.result()
        print(f"{reply.model}: {reply.text}")


asyncio.run(main(" ".join(sys.argv[1:]) or sys.exit(__doc__)))
