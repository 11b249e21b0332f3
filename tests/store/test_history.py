import random

import pytest

from midturn.core.config import Config
from midturn.core.entries import CompactionEntry
from midturn.core.errors import NotFound, StoreError
from midturn.core.events import SavePoint, announce
from midturn.store import reads
from midturn.store.protocol import Commit
from tests.store.samples import chain, said, state


def compaction(seq, first_kept):
    return CompactionEntry("", first_kept, Config(), id=f"e{seq}", parent=f"e{seq - 1}", seq=seq)


async def test_events_and_entries_merge_in_order_at_any_page_size(store):
    entries = [said(n) for n in (1, 2, 3, 7, 10)]
    events = [SavePoint(seq=n) for n in (4, 5, 6, 8, 9, 11)]
    await store.create(Commit(state(), entries, events), leased=False)
    merged = sorted([*events, *map(announce, entries)], key=lambda event: event.seq)
    for after in (0, 3, 6, 11, 10**30):
        for limit in (0, 1, 4, 100):
            assert await store.events("s1", after=after, limit=limit) == merged[after:][:limit]
    assert await store.entries("s1", after=2, limit=2) == entries[2:4]


async def test_a_branch_holds_only_its_own_ancestors(store):
    dice, entries = random.Random(1), chain(1, 1)
    for seq in range(2, 2500):
        parent = seq - 1 if dice.random() < 0.99 else dice.randint(max(1, seq - 300), seq - 1)
        entries.append(said(seq, f"e{parent}"))
    await store.create(Commit(state(), entries), leased=False)
    by_id = {entry.id: entry for entry in entries}
    for leaf in ("e1", "e1200", "e2499"):
        path = [by_id[leaf]]
        while path[-1].parent:
            path.append(by_id[path[-1].parent])
        assert await store.branch("s1", leaf, whole=False) == path[::-1]
    assert await store.entries("s1") == entries
    assert await store.branch("s1", None, whole=True) == []


async def test_a_branch_starts_at_what_its_newest_compaction_kept(store):
    entries = [*chain(1, 4), compaction(5, "e2"), compaction(6, "e4"), *chain(7, 7)]
    entries += [compaction(8, None), *chain(9, 9)]
    await store.create(Commit(state(), entries), leased=False)
    for leaf, first in {4: 1, 5: 2, 7: 4, 9: 8}.items():
        assert await store.branch("s1", f"e{leaf}", whole=False) == entries[first - 1 : leaf]
    assert await store.branch("s1", "e9", whole=True) == entries


async def test_resuming_does_not_read_what_was_compacted_away(store, monkeypatch):
    await store.create(Commit(state(), [*chain(1, 2000), compaction(2001, "e1901")]), leased=False)
    read, decode = [], reads.decode
    monkeypatch.setattr(reads, "decode", lambda rows, kind: read.extend(rows) or decode(rows, kind))
    assert len(await store.branch("s1", "e2001", whole=False)) == 101
    assert 101 <= len(read) < 200


async def test_a_broken_tree_is_reported_and_not_cut_short(store):
    await store.create(Commit(state(), [said(1, "e2"), said(2, "e1"), said(3, "x")]), leased=False)
    for leaf in ("e2", "e3"):
        with pytest.raises(StoreError, match="damaged"):
            await store.branch("s1", leaf, whole=True)
    with pytest.raises(NotFound):
        await store.branch("s1", "e4", whole=True)


async def test_an_entry_is_found_by_its_id_or_a_unique_prefix(store):
    entries = [said(1, id="ab"), said(2, id="abc"), said(3, id="xyz")]
    await store.create(Commit(state(), entries), leased=False)
    await store.create(Commit(state("s2"), [said(1, id="xyq")]), leased=False)
    assert [await store.entry("s1", it) for it in ("ab", "abc", "x")] == entries
    for reference, cause in {"a": "ambiguous: ab, abc", "xyq": "unknown", "%": "unknown"}.items():
        with pytest.raises(NotFound, match=cause):
            await store.entry("s1", reference)
