"""Moving sessions between stores."""

from collections.abc import Callable

from msgspec.structs import replace

from midturn.core.errors import Conflict, NotFound
from midturn.store.protocol import Commit, Store


async def copy_store(
    source: Store, target: Store, progress: Callable[[int, int], None] | None = None
) -> int:
    """Copy each session that `target` lacks or has an older copy of, and say how many that was.

    `progress` is given the sessions done, and their total.
    """
    ids = await _all_ids(source)
    copied = 0
    for done, session_id in enumerate(ids, 1):
        if session := await _dump(source, session_id):
            copied += await _copy(session, target)
        if progress:
            progress(done, len(ids))
    return copied


async def _all_ids(store: Store) -> list[str]:
    ids: list[str] = []
    after = None
    while True:
        page = await store.sessions(after=after, limit=500)
        ids += (status.id for status in page.items)
        if not (after := page.next):
            break
    # One that changed meanwhile moved to the first page, perhaps before its own page was read.
    ids += (status.id for status in (await store.sessions(limit=500)).items)
    return list(dict.fromkeys(ids))


async def _dump(store: Store, session_id: str) -> Commit | None:
    try:
        return await store.dump(session_id)
    except NotFound:
        return None


async def _copy(session: Commit, target: Store) -> bool:
    there = await _dump(target, session.state.id)
    if there is None:
        await target.create(session, leased=False)
    elif _leads_to(session, there):
        return False
    elif _leads_to(there, session):
        entries, events = session.entries[len(there.entries) :], session.events[len(there.events) :]
        await target.catch_up(there.state, replace(session, entries=entries, events=events))
    else:
        raise Conflict(
            f"session {session.state.id} has gone on in both stores; delete it from one of them"
        )
    return True


def _leads_to(earlier: Commit, later: Commit) -> bool:
    return (
        earlier.state.updated <= later.state.updated
        and earlier.entries == later.entries[: len(earlier.entries)]
        and earlier.events == later.events[: len(earlier.events)]
    )
