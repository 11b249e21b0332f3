import asyncio
import fcntl
import re
import sys
import tracemalloc

import pytest

from midturn.tools.base import ToolError

pytestmark = pytest.mark.usefixtures("sandbox")
everywhere = pytest.mark.parametrize("permission", ["workspace", "full"])

# The lock is held for as long as the background child lives.
STUBBORN = """exec 9> lock; flock 9; trap '' TERM; setsid sleep 600 & echo up > started"""


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


def unlocked(bench):
    with (bench.root / "lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


async def test_output_is_merged_and_cleaned_and_a_failure_is_an_error(bench):
    command = r"echo a; echo b >&2; printf '\033[31mc\033[0m\0\xff\n'; cat; exit 3"
    output = await bench.call("bash", command=command)
    assert output.is_error
    assert output.content[0].text == "a\nb\nc\ufffd\n\n[Exit code 3.]"


@pytest.mark.parametrize("count", [2500, 100_000])
async def test_long_output_keeps_its_end_and_read_can_open_the_whole(bench, count):
    note, *lines = (await bench.sh(f"seq {count}")).splitlines()
    assert lines == [str(number) for number in range(count - 1999, count + 1)]
    path = re.search(r"All of it is in (.*)\]", note)[1]
    assert (await bench.text("read", path=path, limit=1)).startswith(f"1\n\n[Lines 1-1 of {count}.")


async def test_output_is_reported_while_the_command_runs(bench):
    command = "echo early; until [ -e go ]; do sleep 0.01; done; echo late"
    running = asyncio.create_task(bench.sh(command))
    await until(lambda: bench.progress)
    assert bench.progress == ["early\n"]
    bench.put("go")
    assert await running == "".join(bench.progress) == "early\nlate\n"


@pytest.mark.slow
async def test_a_gigabyte_of_output_takes_flat_memory_and_bounded_disk(bench):
    await bench.sh("true")
    tracemalloc.start()
    text = await bench.sh("yes 'a line of output' | head -c 1000000000; echo the end")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert text.startswith("[Only the end is shown, of 1,000,000,008 bytes.")
    assert text.endswith("the end\n")
    assert peak < 10 * 2**20
    (spill,) = (bench.workspace.scratch / "output").iterdir()
    assert spill.stat().st_size == 32 * 2**20


@pytest.mark.slow
@everywhere
async def test_a_background_child_neither_holds_up_the_call_nor_outlives_it(bench, permission):
    assert await bench.sh(f"{STUBBORN}; echo done", permission) == "done\n"
    await until(lambda: unlocked(bench))


@pytest.mark.slow
@everywhere
async def test_a_timeout_ends_everything_and_keeps_the_output(bench, permission):
    text = await bench.sh(f"{STUBBORN}; echo so far; wait", permission, timeout=1.5)
    assert text.startswith("so far\n\n[Stopped after 1.5 seconds")
    assert unlocked(bench)


@pytest.mark.slow
@everywhere
async def test_cancelling_ends_everything(bench, permission):
    running = asyncio.create_task(bench.sh(f"{STUBBORN}; wait", permission))
    await until((bench.root / "started").exists)
    running.cancel()
    await asyncio.wait([running])
    assert unlocked(bench)
    assert sorted(path.name for path in bench.root.iterdir()) == ["lock", "started"]


@pytest.mark.slow
async def test_an_abort_while_the_leftovers_are_ended_leaves_no_task(bench):
    command = "(trap ': > ending' TERM; : > up; while :; do sleep 0.01; done) &"
    before = asyncio.all_tasks()
    running = asyncio.create_task(bench.sh(f"{command} until [ -e up ]; do :; done", "full"))
    await until((bench.root / "ending").exists)
    running.cancel()
    await asyncio.wait([running])
    async with asyncio.timeout(5):
        await until(lambda: asyncio.all_tasks() <= before)


OWNER = """
import asyncio, pathlib, sys
from tests.tools.conftest import Bench
asyncio.run(Bench(pathlib.Path(sys.argv[1])).sh(sys.argv[2], sys.argv[3]))
"""


@pytest.mark.slow
@everywhere
async def test_a_killed_owner_leaves_no_child_and_no_placeholder(bench, permission, pytestconfig):
    arguments = ["-c", OWNER, bench.root, f"{STUBBORN}; wait", permission]
    owner = await asyncio.create_subprocess_exec(
        sys.executable, *arguments, cwd=pytestconfig.rootpath
    )
    await until((bench.root / "started").exists)
    owner.kill()
    await owner.wait()
    await until(lambda: unlocked(bench))
    await until(lambda: sorted(path.name for path in bench.root.iterdir()) == ["lock", "started"])


async def test_commands_that_cannot_be_started_are_refused_clearly(bench):
    for command, cause in (("echo \0", "NUL"), ("#" * 200_000, "write it to a file")):
        with pytest.raises(ToolError, match=cause):
            await bench.assess("bash", command=command)


async def test_a_placeholder_stays_until_the_last_command_that_needs_it_ends(bench):
    command = ": > started; until [ -e go ]; do sleep 0.01; done; mkdir -p .claude; : > .claude/x"
    first = asyncio.create_task(bench.sh(command))
    await until((bench.root / "started").exists)
    await bench.sh("true")
    bench.put("go")
    assert "Read-only file system" in await first
    assert sorted(path.name for path in bench.root.iterdir()) == ["go", "started"]
