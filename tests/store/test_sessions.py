import asyncio

import pytest

from midturn.core.errors import Conflict, InvalidInput, NotFound, NotOwner, StoreError
from midturn.core.events import Notice
from midturn.core.state import Waiting
from midturn.store.protocol import Commit
from tests.store.samples import chain, said, state


async def test_a_commit_is_there_after_reopening(connect, url, store):
    await store.create(Commit(state(name="a"), first := chain(1, 2)), leased=True)
    waiting = [Waiting("w", 4, "steer", said(0, text="later"))]
    new = state(name="b", cwd="/moved", seq=4, leaf="e3")
    await store.commit(Commit(new, second := chain(3, 3), added=waiting), 1)
    await store.close()

    again = await connect(url, "next")
    record = await again.acquire(await again.find("b"))
    assert (record.state, record.waiting, record.owner, record.fence) == (new, waiting, "next", 2)
    assert await again.entries("s1") == first + second
    assert [p.preview for p in (await again.sessions(cwd="/moved")).items[0].pending] == ["later"]
    with pytest.raises(StoreError, match="closed"):
        await store.status("s1")


async def test_what_waits_keeps_its_order_and_can_be_replaced(store):
    z, a, m = (Waiting(id, 1, "steer", said(0)) for id in "zam")
    await store.create(Commit(state(), added=[z, a, m]), leased=True)
    moved = Waiting("z", 2, "pending", z.item)
    await store.commit(Commit(state(), added=[moved], removed=["z", "absent"]), 1)
    assert (await store.acquire("s1")).waiting == [a, m, moved]


async def test_a_taken_name_changes_nothing(store):
    await store.create(Commit(state("s1", name="one")), leased=True)
    await store.create(Commit(state("s2")), leased=True)
    with pytest.raises(Conflict, match="named 'one'"):
        await store.create(Commit(state("s3", name="one")), leased=True)
    with pytest.raises(Conflict, match="named 'one'"):
        await store.commit(Commit(state("s2", name="one"), chain(1, 1)), 1)
    assert {s.id: s.name for s in (await store.sessions()).items} == {"s1": "one", "s2": None}
    assert await store.entries("s2") == []


async def test_a_failing_commit_does_not_fail_those_beside_it(store):
    ids = [f"s{n}" for n in range(20)]
    await asyncio.gather(*(store.create(Commit(state(id)), leased=True) for id in ids))
    faulty = {
        "s3": lambda: store.commit(Commit(state("s3"), chain(1, 1)), 9),
        "s8": lambda: store.commit(Commit(state("s8", turn=1), chain(1, 1) * 2), 1),
        "s9": lambda: store.commit(Commit(state("s9"), chain(1, 1), [Notice("", "\ud800")]), 1),
    }
    commits = [
        faulty[id]() if id in faulty else store.commit(Commit(state(id, turn=1), chain(1, 1)), 1)
        for id in ids
    ]
    outcomes = await asyncio.gather(*commits, return_exceptions=True)
    failed = {id: type(error) for id, error in zip(ids, outcomes, strict=True) if error}
    assert failed == {"s3": NotOwner, "s8": StoreError, "s9": StoreError}
    for id in ids:
        assert len(await store.entries(id)) == (await store.status(id)).turn == (id not in faulty)


async def test_a_cancelled_commit_cannot_land_after_a_later_one(store):
    await store.create(Commit(state()), leased=True)
    first = asyncio.create_task(store.commit(Commit(state(turn=1), chain(1, 500)), 1))
    await asyncio.sleep(0)
    first.cancel()
    await store.commit(Commit(state(turn=2)), 1)
    assert (await store.status("s1")).turn == 2
    assert len(await store.entries("s1")) == 500


async def test_a_sessions_commits_keep_their_order_among_others(store):
    ids = [f"s{n}" for n in range(5)]
    await asyncio.gather(*(store.create(Commit(state(id)), leased=True) for id in ids))
    commits = [
        Commit(state(id, turn=n), added=[Waiting(f"w{n}", 1, "steer", said(0))], removed=["w1"])
        for n in range(1, 9)
        for id in ids
    ]
    await asyncio.gather(*(store.commit(commit, 1) for commit in commits))
    for record in await asyncio.gather(*map(store.acquire, ids)):
        assert [each.id for each in record.waiting] == [f"w{n}" for n in range(2, 9)]
        assert record.state.turn == 8


async def test_text_with_nul_is_stored(store):
    odd = "a\0b\x01\x01'; --\\"
    entry = said(1, text=odd, id=odd)
    await store.create(Commit(state(name=odd, cwd=odd, title=odd), [entry]), leased=True)
    assert await store.find(odd) == "s1"
    assert [s.title for s in (await store.sessions(cwd=odd)).items] == [odd]
    assert await store.entry("s1", "a\0") == entry
    assert await store.claim(odd, b"\0") is None
    with pytest.raises(NotFound) as error:
        await store.find(odd[:-1])
    assert error.value.choices == (odd,)


async def test_find_prefers_an_id_then_a_name_then_a_prefix(store):
    names = {"abc1": "refactor", "abc2": "abc1", "def1": None, "xyz1": "def"}
    for id, name in names.items():
        await store.create(Commit(state(id, name=name)), leased=False)
    assert [await store.find(it) for it in ("abc1", "def", "de")] == ["abc1", "xyz1", "def1"]
    with pytest.raises(NotFound, match="ambiguous: abc1, abc2"):
        await store.find("ab")
    with pytest.raises(NotFound, match="did you mean 'refactor'"):
        await store.find("refacter")
    for text in ("", "%", "d_f", "x%", "\udcff"):
        with pytest.raises(NotFound, match="unknown session"):
            await store.find(text)


async def test_pages_of_sessions_go_from_the_newest_and_miss_none(store):
    for n in range(7):
        fields = {"updated": 0.1 * (n // 3), "cwd": f"/{n % 2}"}
        await store.create(Commit(state(f"s_{n}", **fields)), leased=False)
    pages = [await store.sessions(limit=2)]
    while pages[-1].next:
        pages.append(await store.sessions(limit=2, after=pages[-1].next))
    assert [[int(s.id[2]) for s in page.items] for page in pages] == [[6, 5], [4, 3], [2, 1], [0]]
    odd = await store.sessions(cwd="/1", limit=3)
    assert ([s.id for s in odd.items], odd.next) == (["s_5", "s_3", "s_1"], None)
    for cursor in ("x", "nan_s", "1.0", "1.0_"):
        with pytest.raises(InvalidInput, match="bad cursor"):
            await store.sessions(after=cursor)


async def test_deleting_leaves_nothing_and_touches_no_other_session(store):
    for id in ("s1", "s2"):
        waiting = [Waiting("w", 3, "steer", said(0))]
        whole = Commit(state(id, name=id * 2), chain(1, 1), [Notice("", "", seq=2)], waiting)
        await store.create(whole, leased=True)
    with pytest.raises(NotOwner):
        await store.delete("s1", 2)
    await store.delete("s1", 1)
    for ask in (store.status, store.acquire, store.dump):
        with pytest.raises(NotFound):
            await ask("s1")
    await store.create(Commit(state(name="s1s1")), leased=False)
    assert await store.dump("s1") == Commit(state(name="s1s1"), [], [], [])
    assert await store.dump("s2") == whole


async def test_one_of_many_claims_wins_and_the_rest_get_its_answer(store):
    claims = await asyncio.gather(*(store.claim("k", b"%d" % n) for n in range(6)))
    request = b"%d" % claims.index(None)
    assert claims.count((request, None)) == 5
    await store.settle("k", b"done")
    assert await store.claim("k", b"other") == (request, b"done")
    await store.settle("k", None)
    assert await store.claim("k", b"other") is None


async def test_a_claim_expires(store, monkeypatch):
    monkeypatch.setattr("midturn.store.writes.CLAIM_SECONDS", -1)
    await store.claim("k", b"old")
    assert await store.claim("k", b"new") is None
