"""The built-in tools on large inputs, called by the model in a turn of the library."""

import asyncio
import shutil
import time
from functools import partial

import midturn
from benchmarks.corpus import snippet, source
from benchmarks.report import growth, sizes
from midturn.testing import Call, Reply

FILES, FILE_KB, OUTPUT_MB = 100_000, 50_000, 1_000
NEEDLE = "a_needle_here"
# Each with the program that Pi runs for it, by its name in Debian. Those use every core.
SEARCHES = {
    "`find` in {:,} files": ("find", "*_{}.py", {}, ("fdfind", "--hidden", "--glob")),
    "`grep` in {:,} files": ("grep", r"a_needle_\w+", {}, ("rg", "--hidden")),
    "`grep` in {:,} files, two alternatives in any case": (
        "grep",
        "A_NEEDLE|thimble_here",
        {"ignore_case": True},
        ("rg", "--hidden", "--ignore-case"),
    ),
}


async def run(bench):
    async def call(name, expected, **arguments):
        """From the model's call to its getting the result."""
        moments = []

        def ask(_):
            moments.append(time.monotonic())
            return Reply(calls=[Call(name, arguments)])

        def check(request):
            moments.append(time.monotonic())
            assert expected in request.results[-1].text, request.results[-1].text[-300:]
            return "done"

        bench.server.script(ask, check)
        session = await runtime.create(bench.project, permission="workspace")
        await (await session.prompt("go")).result()
        return moments[1] - moments[0]

    async def search(name, pattern, options, count):
        where = {"pattern": pattern.format(count - 1), "path": f"tree-{count}"}
        return await call(name, f"file_{count - 1}.py", **where, **options)

    async def search_with(command, pattern, count):
        result = await bench.measure(*command, pattern.format(count - 1), f"tree-{count}")
        assert f"file_{count - 1}.py" in result.output
        return result.wall

    async def read(kilobytes):
        lines = (bench.project / f"{kilobytes}.py").read_bytes().count(b"\n")
        return await call("read", NEEDLE, path=f"{kilobytes}.py", offset=lines - 1)

    async def edit(old, new, kilobytes):
        file = bench.project / f"{kilobytes}.py"
        seconds = await call(
            "edit", file.name, path=file.name, edits=[{"old_text": old, "new_text": new}]
        )
        assert new.encode() in await asyncio.to_thread(file.read_bytes)
        return seconds

    async def flood(megabytes):
        line = "Compiling café.c: \x1b[32mok\x1b[0m, no warnings"
        command = f"yes '{line}' | head -c {megabytes}MB; echo $((6 * 7))nd"
        return await call("bash", "42nd", command=command)

    for count in sizes(FILES):
        plant(bench.project / f"tree-{count}", count)
    for kilobytes in sizes(FILE_KB):
        (bench.project / f"{kilobytes}.py").write_text(
            f"{source(kilobytes * 1000)}\n{NEEDLE} = '1'\n"
        )
    async with midturn.open() as runtime:
        await call("ls", "tree-")
        await search("grep", NEEDLE, {}, FILES)  # so that none is the first to open the files
        for work, (name, pattern, options, peer) in SEARCHES.items():
            await growth(work, FILES, partial(search, name, pattern, options))
            if program := shutil.which(peer[0]):
                beside = partial(search_with, (program, *peer[1:]), pattern)
                await growth(f"the same with `{peer[0]}`", FILES, beside)
        await growth("`read` the end of {:,} kB", FILE_KB, read)
        await growth(
            "`edit` in {:,} kB", FILE_KB, partial(edit, f"{NEEDLE} = '1'", f"{NEEDLE} = '2'")
        )
        await growth(
            "`edit` in {:,} kB, other quotes",
            FILE_KB,
            partial(edit, f"{NEEDLE} = ‘2’", "thread = 3"),
        )
        await growth("`bash` prints {:,} MB", OUTPUT_MB, flood)


def plant(folder, count):
    for number in range(count):
        file = folder / f"package_{number // 1000}/module_{number // 20}/file_{number}.py"
        if number % 20 == 0:
            file.parent.mkdir(parents=True)
        file.write_text(snippet(number) + NEEDLE * (number == count - 1))
    (folder / ".gitignore").write_text("*.pyc\nbuild/\n/dist\n.cache\n")
