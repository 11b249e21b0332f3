"""Long sessions and many sessions, through the command line, the library and HTTP."""

import asyncio
from functools import partial
from itertools import cycle

import midturn
from benchmarks.bench import MIDTURN, timed
from benchmarks.histories import history, last_answer, store
from benchmarks.report import BY_SIZE, amount, growth, row, sizes
from benchmarks.serving import for_each, midturn_serve

ENTRIES, SESSIONS = 100_000, 10_000
# Each with what its output must hold. The Markdown also vouches for the export and the import
# before it, and the branch for the fork.
COMMANDS = {
    "status": ("status s{size}", "s{size}"),
    "set": ("set s{size} effort=low", "deferred"),
    "log": ("log s{size}", "{last}"),
    "log --json": ("log s{size} --json", "{last}"),
    "export": ("export s{size} -o {size}.jsonl", ""),
    "import": ("import {size}.jsonl --name i{size}", ""),
    "export --format markdown": ("export i{size} --format markdown", "{last}"),
    "fork": ("fork s{size} --name f{size}", ""),
    "log --branch": ("log f{size} --branch", "{last}"),
    "delete": ("delete f{size} --force", ""),
}


async def run(bench):
    async def command(line, expected, size):
        result = await bench.measure(MIDTURN, *line.format(size=size).split())
        assert expected.format(size=size, last=last_answer(size)) in result.output
        return result.wall

    for size in sizes(ENTRIES):
        await store(bench, f"s{size}", history(size))
    for name, how in COMMANDS.items():
        await growth(f"`{name}`, {{:,}} entries", ENTRIES, partial(command, *how))
    assert f"f{ENTRIES} " not in (await bench.measure(MIDTURN, "sessions")).output
    await meanwhile(bench, command)
    await through_library()
    await through_http(bench)
    await listing(bench)
    for line, expected in {"--help": "Usage", "run --help": "Usage", "models": "large"}.items():
        row(f"`{line}`", "", "", amount(await command(line, expected, 0), "s"), under=BY_SIZE)


async def meanwhile(bench, command):
    async def longest_wait(name, size):
        working, waits = asyncio.create_task(command(*COMMANDS[name], size)), []
        while not working.done():
            waits.append((await timed(other.reconfigure(permission=next(permissions))))[0])
            await asyncio.wait([working], timeout=0.02)
        await working
        return max(waits)

    permissions = cycle(("read-only", "ask"))
    async with midturn.open() as runtime:
        other = await runtime.create(bench.project)
        for name in ("fork", "delete"):
            work = f"another process's slowest change during `{name}`, {{:,}} entries"
            await growth(work, ENTRIES, partial(longest_wait, name))


async def through_library():
    async def read(size):
        seconds, entries = await timed(runtime.branch(f"i{size}"))
        assert len(entries) > size
        return seconds

    async def go_back(size):
        session = await runtime.resume(f"i{size}")
        [target] = (await runtime.entries(session.id, after=str(size - 4), limit=1)).items
        seconds, status = await timed(session.navigate(target.id))
        assert status.leaf == target.id
        return seconds

    async with midturn.open() as runtime:
        await growth("library: `branch`, {:,} entries", ENTRIES, read)
        await growth("library: `navigate`, {:,} entries", ENTRIES, go_back)


async def through_http(bench):
    async def get(route, size):
        seconds, page = await timed(daemon.call("GET", f"/v1/sessions/s{size}/{route}"))
        assert last_answer(size) in str(page["items"][-9:])
        return seconds

    async with midturn_serve(bench) as daemon:
        for route in ("history", "branch"):
            await growth(f"HTTP: `{route}`, {{:,}} entries", ENTRIES, partial(get, route))


async def listing(bench):
    async def sessions(flags, count):
        result = await bench.measure(MIDTURN, "sessions", *flags, "--store", stores[count])
        assert result.output.count("\n") >= (count if flags else 50)
        return result.wall

    stores = {count: str(bench.folder / f"{count}.db") for count in sizes(SESSIONS)}
    for count, url in stores.items():
        async with midturn.open(store=url) as runtime:
            await for_each(
                range(count), lambda n, at=runtime: at.create(bench.project, name=f"s{n}")
            )
    await growth("`sessions`, {:,} sessions", SESSIONS, partial(sessions, []))
    await growth("`sessions --all`, {:,} sessions", SESSIONS, partial(sessions, ["--all"]))
