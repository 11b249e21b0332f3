import asyncio
import os
import sys

import pytest
import uvloop

from midturn.process import tree
from midturn.process.child import Child
from tests.support.processes import all_end, running

# Each prints its pid once it ignores SIGTERM: a plain grandchild, an orphan in its own session,
# and a child in its own session with an empty environment.
STUBBORN = """sh -c 'trap "" TERM; echo $$; exec sleep 300'"""
TREE = f"{STUBBORN} & (setsid {STUBBORN} &); env -i setsid {STUBBORN} & echo $$; wait"


def shell(script, **options):
    env = {"PATH": os.defpath}
    return Child.spawn(["/bin/sh", "-c", script], cwd="/", env=env, **options)


async def everything(child):
    chunks = []
    while chunk := await child.stdout.read():
        chunks.append(chunk)
    return b"".join(chunks)


async def pids_from(child, count):
    text = b""
    while text.count(b"\n") < count:
        text += await child.stdout.read() or pytest.fail(child.describe_exit())
    return [int(pid) for pid in text.split()]


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def test_megabytes_pass_both_ways_under_either_loop(run):
    data = os.urandom(3 << 20)

    async def echo():
        async with await shell(f"head -c {len(data)}", stdin=True) as child:
            child.stdin.write(data)
            return await everything(child), await child.wait()

    assert run(echo()) == (data, 0)


async def test_stderr_can_be_merged_in_order():
    async with await shell("echo a; echo b >&2; echo c", merge_stderr=True) as child:
        assert await everything(child) == b"a\nb\nc\n"


async def test_an_exit_is_described_by_its_status_and_the_end_of_stderr():
    async with await shell("seq 100000 >&2; echo no such option >&2; exit 3") as child:
        assert await child.wait() == 3
    assert child.describe_exit().startswith("exited with status 3: ")
    assert child.describe_exit().endswith("100000 no such option")
    assert len(child.describe_exit()) < 2100


async def test_an_exit_is_noticed_while_a_grandchild_holds_the_pipe():
    async with await shell("sleep 300 & echo $!") as child:
        grandchild = int(await everything(child))
        assert await child.wait() == 0
        assert running(grandchild)
    assert not running(grandchild)


async def test_closing_ends_the_whole_tree_and_no_other():
    async with await shell("sleep 300") as neighbour:
        children = [await shell(TREE) for _ in range(20)]
        pids = [pid for child in children for pid in await pids_from(child, 4)]

        await asyncio.gather(*(child.close(grace=0.05) for child in children))

        assert [pid for pid in pids if running(pid)] == []
        assert running(neighbour.pid)


async def test_only_what_was_detached_since_a_moment_is_ended():
    more = f"{STUBBORN} & setsid {STUBBORN} &"
    async with await shell(f"setsid {STUBBORN} & read go; {more} wait", stdin=True) as child:
        earlier = await pids_from(child, 1)
        await asyncio.sleep(0.02)  # processes are dated to a hundredth of a second
        since = tree.now()
        child.stdin.write(b"\n")
        attached, detached = sorted(await pids_from(child, 2))

        await child.end_detached(since, grace=0.01)

        assert [*filter(running, (*earlier, attached, detached))] == [*earlier, attached]
        await child.close(grace=0)


async def test_stderr_is_heard_in_whole_lines():
    lines = []
    async with await shell(
        "printf a >&2; echo; read go; echo b >&2; echo c >&2", stdin=True
    ) as child:
        child.on_stderr = lines.append
        await child.stdout.read()
        child.stdin.write(b"\n")
        await child.wait()
    assert lines == ["ab", "c"]


async def test_a_child_may_clean_up_before_it_is_killed(tmp_path):
    child = await shell(
        f"trap 'echo bye > {tmp_path}/note; exit' TERM; echo $$; while :; do :; done"
    )
    await pids_from(child, 1)
    await child.close(grace=30)
    assert (tmp_path / "note").read_text() == "bye\n"


async def test_a_cancelled_close_still_ends_the_tree():
    child = await shell(TREE)
    pids = await pids_from(child, 4)
    closing = asyncio.create_task(child.close(grace=0.05))
    await asyncio.sleep(0)
    closing.cancel()
    await all_end(pids)
    await child.close()


async def test_nothing_leaks_from_a_spawn_that_succeeds_or_fails():
    await (await shell("true")).close()
    before = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
    for _ in range(10):
        await (await shell("true", stdin=True)).close()
        with pytest.raises(FileNotFoundError):
            await Child.spawn(["/no/such/program"], cwd="/", env={}, stdin=True)
    assert len(os.listdir("/proc/self/fd")) <= before  # noqa: PTH208


OWNER = """
import asyncio, os, sys
from midturn.process.child import Child

async def main():
    child = await Child.spawn(["sh", "-c", sys.argv[1]], cwd="/", env={"PATH": os.defpath})
    while data := await child.stdout.read():
        os.write(1, data)

asyncio.run(main())
"""


@pytest.mark.slow
async def test_the_tree_ends_when_its_owner_is_killed():
    async with await Child.spawn([sys.executable, "-c", OWNER, TREE], cwd="/", env={}) as owner:
        pids = await pids_from(owner, 4)
        os.kill(owner.pid, 9)
        await all_end(pids)
        await owner.wait()
        assert "signal 9" in owner.describe_exit()
