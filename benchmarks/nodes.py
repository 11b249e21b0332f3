"""One, two and three daemons on one PostgreSQL, behind a balancer with no stickiness."""

import random
from contextlib import AsyncExitStack

from benchmarks.bench import timed
from benchmarks.report import amount, row
from benchmarks.serving import for_each, midturn_serve, text_of_turn
from tests.support.postgres import Postgres, find_programs

SESSIONS, ROUNDS = 100, 10
HEADINGS = ("Daemons", "Changes a second", "CPU each", "Turns a second", "CPU each")


async def run(bench):
    if not (programs := find_programs()):
        print("Left out: PostgreSQL's initdb is not installed.")
        return
    with Postgres(programs, fsync=True) as postgres:
        for count in (1, 2, 3):
            async with AsyncExitStack() as stack:
                store = ("--store", postgres.fresh_database())
                nodes = [
                    await stack.enter_async_context(midturn_serve(bench, *store))
                    for _ in range(count)
                ]
                await measure(bench, nodes)


async def measure(bench, nodes):
    any_node = random.Random(0).choice

    async def change(session):
        for number in range(ROUNDS):
            receipt = await any_node(nodes).call(
                "PATCH", f"{session}/config", {"model": f"chat/{number}"}
            )
            assert receipt["revision"] == number + 1

    async def talk(session):
        async with any_node(nodes).events(f"{session}/events") as events:
            for _ in range(ROUNDS):
                await any_node(nodes).call("POST", f"{session}/prompts", {"text": "go"})
                assert await text_of_turn(events) == "ok"

    cells = []
    sessions = await for_each(range(SESSIONS), lambda _: any_node(nodes).create(bench.project))
    for work in (change, talk):
        before = sum(node.cpu() for node in nodes)
        seconds, _ = await timed(for_each(sessions, work, SESSIONS))
        cpu, done = sum(node.cpu() for node in nodes) - before, SESSIONS * ROUNDS
        cells += [f"{done / seconds:,.0f}", amount(cpu / done * 1e3, "ms")]
    row(str(len(nodes)), *cells, under=HEADINGS)
