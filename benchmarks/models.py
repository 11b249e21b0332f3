"""Each model API, and moving a long conversation to another model or agent."""

import time
from functools import partial

import midturn
from benchmarks.bench import APIS, MIDTURN
from benchmarks.corpus import markdown_deltas, snippet
from benchmarks.histories import history, last_answer, store
from benchmarks.report import growth
from midturn.testing import Call, Reply
from tests.support import acp, claude, codex

RIGS = (claude.RIG, codex.RIG, acp.OPENCODE)


async def run(bench):
    server = bench.server

    async def answer(provider, *replies):
        server.script(*replies)
        result = await bench.measure(MIDTURN, "run", "--model", f"{provider}/large", "go")
        assert server.unused == 0 and result.output.rstrip().endswith("done")
        return result.cpu

    async def steps(provider, count):
        for number in range(count):
            (bench.project / f"{number}.py").write_text(snippet(number))
        calls = (Call("read", {"path": f"{number}.py"}) for number in range(count))
        return await answer(provider, *(Reply("Next.", "Hm.", [call]) for call in calls), "done")

    async def long_reply(provider, kilobytes):
        return await answer(provider, Reply(markdown_deltas(kilobytes, "done")))

    for provider, api in APIS.items():
        await growth(f"`run`, {api}, {{:,}} steps, CPU", 1_000, partial(steps, provider))
        await growth(
            f"`run`, {api}, a reply of {{:,}} kB, CPU", 1_000, partial(long_reply, provider)
        )

    async def move(change, size):
        """From the change to the first request that has the conversation's end in it."""
        arrived = []

        def note(request):
            if last_answer(size).encode() in request.raw:
                arrived.append(time.monotonic())
            return "ok"

        server.respond = note
        await store(bench, name := f"{size} to {change}", history(size))
        async with midturn.open() as runtime:
            session = await runtime.resume(name)
            began = time.monotonic()
            await session.reconfigure(**change)
            await (await session.prompt("go")).result()
        return arrived[0] - began

    for provider, api in APIS.items():
        switch = partial(move, {"model": f"{provider}/large"})
        await growth(f"switch to {api}, {{:,}} messages", 5_000, switch)
    for rig in RIGS:
        bench.configure(rig.settings(server, bench.make(rig.name)))
        await growth(
            f"hand off to {rig.name}, {{:,}} messages", 5_000, partial(move, {"agent": rig.name})
        )
