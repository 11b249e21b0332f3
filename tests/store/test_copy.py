import pytest

from midturn.core.errors import Conflict
from midturn.core.events import SavePoint
from midturn.core.state import Waiting
from midturn.store.copy import copy_store
from midturn.store.protocol import Commit
from tests.store.samples import chain, said, state


@pytest.fixture
async def source(connect):
    source = await connect(None, "source")
    waiting = [Waiting("w", 5, "follow_up", said(0))]
    await source.create(
        Commit(state(name="a"), chain(1, 3), [SavePoint(seq=4)], waiting), leased=True
    )
    await source.create(Commit(state("s2")), leased=False)
    return source


async def test_every_session_is_copied_whole_and_only_once(source, store):
    told = []
    assert await copy_store(source, store, lambda *progress: told.append(progress)) == 2
    assert told == [(1, 2), (2, 2)]
    assert await copy_store(source, store) == 0

    await source.commit(Commit(state(name="a", updated=2.0), [said(6, "e3")]), 1)
    assert await copy_store(source, store) == 1
    for id in ("s1", "s2"):
        assert await store.dump(id) == await source.dump(id)
    assert [pending.queue for pending in (await store.status("s1")).pending] == ["follow_up"]
    assert len(await store.events("s1", after=0, limit=9)) == 5


async def test_work_done_in_the_target_is_never_overwritten(source, store):
    await copy_store(source, store)
    fence = (await store.acquire("s1")).fence
    await store.commit(Commit(state(name="a", updated=2.0), [theirs := said(6, id="x")]), fence)
    assert await copy_store(source, store) == 0

    await source.commit(Commit(state(name="a", updated=3.0), [said(6, id="y")]), 1)
    with pytest.raises(Conflict, match="both stores"):
        await copy_store(source, store)
    assert (await store.entries("s1"))[-1] == theirs


async def test_work_done_in_the_target_during_a_copy_is_not_overwritten(source, store):
    await copy_store(source, store)
    known = await store.state("s1")
    await store.commit(Commit(theirs := state(name="a", updated=2.0)), 1)
    with pytest.raises(Conflict, match="in use"):
        await store.catch_up(known, Commit(state(name="a", updated=3.0)))
    assert await store.state("s1") == theirs


async def test_a_session_in_use_in_the_target_is_not_replaced(source, store):
    await copy_store(source, store)
    await store.acquire("s1")
    await source.commit(Commit(state(name="a", updated=2.0)), 1)
    with pytest.raises(Conflict, match="in use"):
        await copy_store(source, store)
