import asyncio
from unittest.mock import AsyncMock

import pytest

from midturn.core.errors import NotOwner, StoreError
from midturn.core.state import Record
from midturn.store.protocol import Commit, Owner
from tests.store.samples import chain, state
from tests.support.waiting import eventually


async def test_a_living_owner_keeps_its_session_until_it_lets_go(connect, url, store):
    other = await connect(url, "other")
    await store.create(Commit(state()), leased=True)
    assert await other.acquire("s1") == await other.owner("me") == Owner("me", "http://me.test")
    await store.release("s1", 7)
    assert (await other.status("s1")).owned

    await store.release("s1", 1)
    with pytest.raises(NotOwner):
        await store.commit(Commit(state(), chain(1, 1)), 1)
    assert (await other.acquire("s1")).owner == "other"
    assert await other.entries("s1") == []


async def test_a_release_that_fails_is_made_once_the_store_works_again(
    connect, url, store, monkeypatch
):
    other = await connect(url, "other")
    await store.create(Commit(state()), leased=True)
    with monkeypatch.context() as failing, pytest.raises(StoreError):
        failing.setattr(store._driver, "write", AsyncMock(side_effect=StoreError("disk full")))
        await store.release("s1", 1)

    async def is_free():
        return await other.holder("s1") is None

    await eventually(is_free)


async def test_acquiring_again_shuts_out_the_older_fence(store):
    await store.create(Commit(state()), leased=True)
    assert (await store.acquire("s1")).fence == 2
    with pytest.raises(NotOwner):
        await store.commit(Commit(state(turn=1)), 1)
    await store.commit(Commit(state(turn=2)), 2)
    assert (await store.status("s1")).turn == 2


async def test_one_of_several_rivals_gets_a_session(connect, url, store):
    await store.create(Commit(state()), leased=False)
    rivals = [await connect(url, f"rival{n}") for n in range(4)]
    answers = await asyncio.gather(*(rival.acquire("s1") for rival in rivals))
    [winner] = [answer.owner for answer in answers if isinstance(answer, Record)]
    assert [answer.id for answer in answers if isinstance(answer, Owner)] == [winner] * 3


async def test_closing_leaves_only_busy_sessions_as_orphans(connect, url, store):
    await store.create(Commit(state("busy", phase="turn")), leased=True)
    await store.create(Commit(state("idle")), leased=True)
    reader = await connect(url)
    assert (await reader.orphans(), (await reader.status("busy")).phase) == ([], "turn")
    await store.close()
    assert (await reader.orphans(), (await reader.status("busy")).phase) == (["busy"], "crashed")
    assert await reader.owner("me") is None


async def test_joining_again_changes_the_address_and_keeps_the_sessions(store):
    await store.create(Commit(state()), leased=True)
    await store.join(Owner("me", "http://moved.test"), lambda: None)
    assert (await store.owner("me")).address == "http://moved.test"
    assert (await store.status("s1")).owned


@pytest.mark.slow
async def test_a_killed_owner_loses_nothing_that_was_acknowledged(url, store, spawn):
    child = await spawn(url)
    child.tell("flood")
    while await child.hear() != "50":
        pass
    child.process.kill()
    acknowledged = int([50, *(await child.process.stdout.read()).split()][-1])
    assert await eventually(store.orphans) == ["child"]
    seq = (await store.acquire("child")).state.seq
    assert seq >= acknowledged
    assert [entry.seq for entry in await store.entries("child")] == list(range(1, seq + 1))


@pytest.mark.slow
async def test_several_processes_can_create_one_store_at_once(connect, url, spawn):
    children = await asyncio.gather(*(spawn(url, f"c{n}", go=False) for n in range(6)))
    assert await asyncio.gather(*(child.ask("go") for child in children)) == ["ready"] * 6
    assert len((await (await connect(url)).sessions()).items) == 6
