"""`python -m tests.promises.crowd SESSION PROCESSES CHANGES`: each prints its receipts."""

import asyncio
import multiprocessing
import sys

import midturn.server.client.runtime


async def change(session_id, process, changes):
    receipts = []
    for number in range(changes):
        # As `midturn set` does it, and as a script does, which may become the owner for a while.
        async with midturn.open(brief=process % 2 == 0) as runtime:
            session = await runtime.resume(session_id)
            model = f"chat/{process}-{number}"
            receipts.append(f"{(await session.reconfigure(model=model)).revision} {model}")
    return receipts


def run(*arguments):
    return asyncio.run(change(*arguments))


if __name__ == "__main__":
    session_id, processes, changes = sys.argv[1], *map(int, sys.argv[2:])
    with multiprocessing.get_context("fork").Pool(processes) as pool:
        jobs = [(session_id, process, changes) for process in range(processes)]
        for receipts in pool.starmap(run, jobs, chunksize=1):
            print(*receipts, sep="\n")
