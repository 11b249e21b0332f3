"""Long sessions and many sessions, through the command line, the library and HTTP."""

from asyncio import create_task
from functools import partial

import midturn
from benchmarks.bench import MIDTURN, timed
from benchmarks.histories import history, last_answer, store
from benchmarks.report import amount, growth, row, sizes
from benchmarks.serving import for_each, midturn_serve

ENTRIES, SESSIONS = 100_000, 10_000


async def run(bench):
    async def command(line, expected, size):
        result = await bench.measure(MIDTURN, *line.format(size).split())
        assert expected(size) in result.output, result.output[-300:]
        return result.wall

    for size in sizes(ENTRIES):
        await store(bench, f"s{size}", history(size))
    for line, expected in {
        "status s{}": str,
        "set s{} effort=low": lambda _: "effort",
        "log s{}": last_answer,
        "log s{} --json": last_answer,
        "export s{0} -o {0}.jsonl": lambda _: "",  # the import checks it
        "import {0}.jsonl --name i{0}": lambda _: "",  # and the export checks that
        "export i{} --format markdown": last_answer,
        "fork s{0} --name f{0}": lambda _: "",
        "log f{} --branch": last_answer,
        "delete f{} --force": lambda _: "",
    }.items():
        shown = " ".join(
            word for word in line.split() if "{" not in word and word not in ("-o", "--name")
        )
        await growth(f"`{shown}`, {{:,}} entries", ENTRIES, partial(command, line, expected))
    await through_library()
    await through_http(bench)

    async def listing(*flags_and_count):
        *flags, count = flags_and_count
        result = await bench.measure(
            MIDTURN, "sessions", *flags, env={"MIDTURN_STORE": stores[count]}
        )
        assert result.output.count("\n") >= (count if flags else 50)
        return result.wall

    stores = {count: str(bench.folder / f"{count}.db") for count in sizes(SESSIONS)}
    for count, url in stores.items():
        async with midturn.open(store=url) as runtime:
            await for_each(range(count), lambda _, at=runtime: at.create(bench.project))
    await growth("`sessions`, {:,} sessions", SESSIONS, listing)
    await growth("`sessions --all`, {:,} sessions", SESSIONS, partial(listing, "--all"))
    for line in ("--help", "run --help", "models"):
        row(
            f"`{line}`", amount((await bench.measure(MIDTURN, *line.split())).wall, "s"), "", "", ""
        )


async def through_library():
    async def read(size):
        seconds = await timed(entries := create_task(runtime.branch(f"i{size}")))
        assert len(entries.result()) > size
        return seconds

    async def back(size):
        session = await runtime.resume(f"i{size}")
        target = (await runtime.entries(session.id, after=str(size - 4), limit=1)).items[0]
        seconds = await timed(session.navigate(target.id))
        assert (await session.status()).leaf == target.id
        return seconds

    async with midturn.open() as runtime:
        await growth("library: `branch`, {:,} entries", ENTRIES, read)
        await growth("library: `navigate`, {:,} entries", ENTRIES, back)


async def through_http(bench):
    async def get(route, size):
        seconds = await timed(
            answer := create_task(daemon.call("GET", f"/v1/sessions/s{size}/{route}"))
        )
        assert last_answer(size) in str(answer.result()["items"][-9:])
        return seconds

    async with midturn_serve(bench) as daemon:
        for route in ("history", "branch"):
            await growth(f"HTTP: `{route}`, {{:,}} entries", ENTRIES, partial(get, route))
