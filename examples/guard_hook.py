"""A hook that vetoes a force push, whatever the permission allows.

Usage: python guard_hook.py "Publish my branch"
"""

import asyncio
import re
import sys

import midturn

FORCE_PUSH = re.compile(r"\bgit\b.*\bpush\b.*(--force|\s-f\b|\s\+)")


def no_force_push(event):
    if FORCE_PUSH.search(str(event.call.arguments.get("command", ""))):
        return midturn.Veto("Force pushes are not allowed here. Push a new branch instead.")
    return None


async def main(prompt):
    async with midturn.open() as runtime:
        session = await runtime.create(permission="auto")
        session.on("tool_call", no_force_push)
        turn = await session.prompt(prompt)
        print((await turn.result()).text)


asyncio.run(main(" ".join(sys.argv[1:]) or sys.exit(__doc__)))
