import asyncio
import os
import signal
from contextlib import closing, suppress
from itertools import pairwise
from types import SimpleNamespace

import apsw
import pytest

from midturn.core.errors import Conflict, NotFound, StoreError
from midturn.core.events import SavePoint
from midturn.store import bulk, sql
from midturn.store.protocol import Commit
from tests.store.samples import chain, said, state
from tests.support.waiting import eventually

LONG = Commit(state("long", name="it"), chain(1, 50), [SavePoint(seq=n) for n in range(51, 80)], [])


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr("midturn.store.reads.BATCH", 10)
    monkeypatch.setattr(bulk, "PART_ROWS", 10)


@pytest.fixture
def rows(request, url):
    """Counts what is in the tables, whether a reader of the store would see it or not."""
    tables = (f"(SELECT count(*) FROM {{0}}{name})" for name in ("entries", "events", "claims"))
    query = f"SELECT {' + '.join(tables)}"

    def count():
        if url.startswith("postgresql:"):
            return int(request.getfixturevalue("postgres").sql(query.format("midturn."), url))
        with closing(apsw.Connection(url)) as connection:
            return connection.execute(query.format("")).get

    return count


def after_each_write(store, act):
    write, count = store._driver.write, 0

    async def watched(*arguments):
        nonlocal count
        result = await write(*arguments)
        await act(count := count + 1)
        return result

    store._driver.write = watched


async def seen(store):
    """All that each way of reading gives of the long session."""
    found = [*(await store.sessions(cwd="/project")).items, *await store.entries("long")]
    found += await store.events("long", after=0, limit=999)
    for read in (store.entry("long", "e50"), store.branch("long", "e50", whole=True)):
        with suppress(NotFound):
            found.append(await read)
    return len(found)


async def test_a_long_session_comes_and_goes_at_once(connect, url, store, rows):
    reader, views = await connect(url), []

    async def look(_):
        views.append(await seen(reader))

    after_each_write(store, look)
    await store.create(LONG, leased=False)
    assert views == [0] * 9 + [1 + 50 + 79 + 2]
    assert await reader.dump("long") == LONG
    views.clear()
    await store.delete("long", 1)
    assert (views, rows()) == ([0] * 7, 0)


async def test_another_process_writes_between_the_parts(connect, url, store, rows):
    other, sizes = await connect(url, "other"), []
    await other.create(Commit(state()), leased=True)

    async def write(count):
        await other.commit(Commit(state(turn=count)), 1)
        sizes.append(rows())

    after_each_write(store, write)
    await store.create(LONG, leased=False)
    await store.delete("long", 1)
    assert (max(sizes), sizes[-1], (await store.status("s1")).turn) == (80, 0, len(sizes))
    assert max(abs(after - before) for before, after in pairwise(sizes)) <= 2 * bulk.PART_ROWS


async def test_a_name_that_is_taken_meanwhile_leaves_nothing(connect, url, store, rows):
    rival = await connect(url, "rival")

    async def take_the_name(count):
        if count == 3:
            await rival.create(Commit(state(name="it")), leased=True)

    after_each_write(store, take_the_name)
    with pytest.raises(Conflict, match="named 'it'"):
        await store.create(LONG, leased=False)
    assert rows() == 0


async def test_a_cancelled_copy_leaves_nothing(store, rows):
    async def cancel(count):
        if count == 4:
            copying.cancel()

    after_each_write(store, cancel)
    await asyncio.wait([copying := asyncio.create_task(store.create(LONG, leased=False))])
    assert (copying.cancelled(), rows()) == (True, 0)


async def test_a_copy_that_would_fill_the_disk_is_not_begun(connect, tmp_path, monkeypatch):
    store = await connect(str(tmp_path / "db"))
    disk = SimpleNamespace(f_frsize=2**20, f_blocks=100, f_bavail=12)
    monkeypatch.setattr(os, "statvfs", lambda _: disk)
    large = Commit(state("large"), [said(n, text="x" * 500_000) for n in range(30)])
    with pytest.raises(StoreError, match=r"needs about \d+ MiB.* 12 MiB free"):
        await store.create(large, leased=False)
    assert sum(file.stat().st_size for file in tmp_path.glob("db*")) < 500_000
    await store.create(LONG, leased=False)


async def test_a_second_copy_leaves_the_first_whole(store):
    await store.create(LONG, leased=False)
    with pytest.raises(Conflict, match="already a session long"):
        await store.create(Commit(state("long"), chain(1, 3)), leased=False)
    assert await store.dump("long") == LONG


@pytest.mark.parametrize("claim_seconds", [60, -1])
async def test_only_a_copy_that_slept_too_long_is_swept(
    connect, url, store, rows, monkeypatch, claim_seconds
):
    monkeypatch.setattr(bulk, "CLAIM_SECONDS", claim_seconds)
    other = await connect(url)
    after_each_write(store, lambda n: bulk.sweep(other._driver) if n == 4 else asyncio.sleep(0))
    if claim_seconds > 0:
        await store.create(LONG, leased=False)
        assert await store.dump("long") == LONG
    else:
        with pytest.raises(StoreError, match="not stored"):
            await store.create(LONG, leased=False)
        assert rows() == 0


@pytest.mark.slow
@pytest.mark.parametrize("work", ["copy", "delete"])
async def test_what_a_kill_leaves_is_unseen_and_swept(
    connect, url, store, spawn, rows, monkeypatch, work
):
    child = await spawn(url)
    child.tell(f"die in {work}")
    assert await child.process.wait() == -signal.SIGKILL
    assert rows() > 4000
    assert await seen(store) == 1  # the child's own session
    await store.claim("k", b"which drops the claims that have expired")
    await store.settle("k", None)

    monkeypatch.setattr(sql, "FIRST_SWEEP_SECONDS", 0)
    monkeypatch.setattr(bulk, "PART_ROWS", 2000)
    await connect(url, "next")
    assert await eventually(lambda: asyncio.to_thread(lambda: rows() == 0))


@pytest.mark.slow
async def test_a_copy_that_was_killed_can_be_made_again_at_once(url, store, spawn, monkeypatch):
    child = await spawn(url)
    child.tell("die in copy")
    await child.process.wait()
    monkeypatch.setattr(bulk, "PART_ROWS", 2000)
    await store.create(LONG, leased=False)
    assert await store.dump("long") == LONG
