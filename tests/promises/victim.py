"""The process that is killed. For each job on standard input it forks, and the child does the work.

A job names the moment of death: `boundary` counts those before and after each commit, and `delay`
is in seconds. The child keeps a diary of what it asked for, and of what was acknowledged.
"""

import asyncio
import importlib
import itertools
import json
import os
import signal
import sys
import time
import traceback
from pathlib import Path

import midturn
from tests.support.sessions import until

# Imported once, so that each child's life is spent on its session.
PRELOADED = (
    "_api",
    "agents.native.runner",
    "store.sqlite.driver",
    "store.postgres.driver",
    "tools.sandbox.launch",
)


def die_at(boundary, store):
    boundaries = itertools.count()

    def cross():
        if next(boundaries) == boundary:
            os.kill(os.getpid(), signal.SIGKILL)

    def watched(write):
        async def watch(*arguments, **keywords):
            cross()
            await write(*arguments, **keywords)
            cross()

        return watch

    store.create, store.commit = watched(store.create), watched(store.commit)


async def work(folder, store, model, other_model, observed, boundary=None, **_):
    project = Path(folder)

    def note(line):
        with (project / "diary").open("a") as diary:
            print(json.dumps(line), file=diary)

    async def do(operation, **effect):
        note(effect)
        answer = await operation
        note("acknowledged")
        return answer

    async def change(at=None, **patch):
        await do(session.reconfigure(patch, at=at), patch=patch)

    async def say(mark, mode=None):
        return await do(session.prompt(mark, mode=mode), mark=mark)

    async with midturn.open(store=store) as runtime:
        die_at(boundary, runtime.store)
        start = {"model": model, "effort": "medium", "permission": "full"}
        session = await do(runtime.create(project, name=project.name, **start), patch=start)
        if observed:  # then a step's writes share no commits
            session.subscribe(lambda event: None)
        turn = await say("<begin>")
        while not (project / "ready").exists():
            await asyncio.sleep(0.002)
        await change(model=other_model, effort="high")
        await do(session.append("<note>"), mark="<note>")
        for mode in ("steer", "follow_up", "next_turn"):
            await say(f"<{mode}>", mode)
        await change("next_turn", effort="low")
        await change(permission="ask")
        (project / "go").touch()
        await session.approve((await until(session, "approval_requested")).id)
        await turn.result()
        await session.set_policy(keep_tokens=0)
        await session.compact()
        first_reply = (await session.entries())[2].id
        await do(session.navigate(first_reply, summarize=True), patch=start | {"permission": "ask"})


def main():
    for name in PRELOADED:
        importlib.import_module(f"midturn.{name}")
    for line in sys.stdin:
        job, began = json.loads(line), time.monotonic()
        if not (child := os.fork()):
            try:
                asyncio.run(asyncio.wait_for(work(**job), 60))
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        if "delay" in job:
            time.sleep(job["delay"])
            os.kill(child, signal.SIGKILL)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        print(json.dumps([code, time.monotonic() - began]), flush=True)


if __name__ == "__main__":
    main()
