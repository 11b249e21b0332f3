"""The transactions that only read."""

import math
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from midturn.core.entries import CompactionEntry, Entry
from midturn.core.errors import InvalidInput, NotFound, StoreError, near_matches
from midturn.core.events import StoredEvent, announce
from midturn.core.messages import well_formed
from midturn.core.state import State, Waiting
from midturn.core.status import Page, Status, status_of
from midturn.store.codec import decode
from midturn.store.driver import Query, Steps
from midturn.store.protocol import Commit, Owner

BATCH = 1024  # rows a query: few enough that decoding them does not hold up the event loop
FIRST_BATCH = 128
LISTED_MATCHES = 8
SUGGESTED_FROM = 1000  # the newest names, among which near matches are sought
ALL = 2**62

_SESSIONS = (
    "SELECT s.state, o.id IS NOT NULL, EXISTS (SELECT 1 FROM waiting WHERE session = s.id)"
    " FROM sessions s LEFT JOIN living o ON o.id = s.owner"
)
# No session has its row while its history is being stored or removed.
_OF_SESSION = "session = (SELECT id FROM sessions WHERE id = $1)"


def no_session(reference: str, names: Sequence[str] = ()) -> NotFound:
    near = near_matches(reference, names) if names else []
    hint = f"; did you mean {' or '.join(map(repr, near))}?" if near else ""
    return NotFound(f"unknown session {reference[:80]!r}{hint}", near)


def owner(owner_id: str) -> Steps[Owner | None]:
    rows = yield Query("SELECT id, address FROM living WHERE id = $1", (owner_id,))
    return Owner(*rows[0]) if rows else None


def lease(session_id: str) -> Steps[tuple[int, Owner | None]]:
    """The session's fence, and its owner if that is alive."""
    rows = yield Query(
        "SELECT s.fence, o.id, o.address FROM sessions s"
        " LEFT JOIN living o ON o.id = s.owner WHERE s.id = $1",
        (session_id,),
    )
    if not rows:
        raise no_session(session_id)
    fence, holder, address = rows[0]
    return fence, None if holder is None else Owner(holder, address)


def find(reference: str) -> Steps[str]:
    reference = well_formed(reference)
    for column in ("id", "name"):
        if rows := (yield Query(f"SELECT id FROM sessions WHERE {column} = $1", (reference,))):
            return str(rows[0][0])
    if found := (yield from _by_prefix("session", "sessions WHERE", reference)):
        return found
    rows = yield Query(
        "SELECT name FROM sessions WHERE name IS NOT NULL ORDER BY updated DESC LIMIT $1",
        (SUGGESTED_FROM,),
    )
    raise no_session(reference, [name for (name,) in rows])


def _by_prefix(what: str, source: str, prefix: str, *values: str) -> Steps[str | None]:
    """A range and not LIKE, so that it uses the index and `%` stays text."""
    if not prefix:
        return None
    rows = yield Query(
        f"SELECT id FROM {source} id >= $1 AND id < $2 ORDER BY id LIMIT {LISTED_MATCHES + 1}",
        (prefix, prefix + "\U0010ffff", *values),
    )
    ids: list[str] = [found for (found,) in rows]
    if len(ids) > 1 and ids[0] != prefix:
        listed = ids[:LISTED_MATCHES]
        more = " and more" if len(ids) > len(listed) else ""
        raise NotFound(f"{what} {prefix!r} is ambiguous: {', '.join(listed)}{more}", listed)
    return ids[0] if ids else None


def waiting(session_id: str) -> Steps[list[Waiting]]:
    sql = "SELECT body FROM waiting WHERE session = $1 ORDER BY seq, place"
    return decode((yield Query(sql, (session_id,))), Waiting)


def status(session_id: str) -> Steps[Status]:
    if not (rows := (yield Query(f"{_SESSIONS} WHERE s.id = $1", (session_id,)))):
        raise no_session(session_id)
    return (yield from _statuses(rows))[0]


def sessions(cwd: str | None, after: str | None, limit: int) -> Steps[Page[Status]]:
    if limit < 1:
        raise InvalidInput(f"limit must be at least 1, not {limit}")
    where = "(s.updated, s.id) < ($2, $3)"
    values: list[Any] = [min(limit + 1, ALL), *(_position(after) if after else (math.inf, ""))]
    if cwd is not None:
        where += " AND s.cwd = $4"
        values.append(well_formed(cwd))
    order = "ORDER BY s.updated DESC, s.id DESC LIMIT $1"
    rows = yield Query(f"{_SESSIONS} WHERE {where} {order}", values)
    items = yield from _statuses(rows[:limit])
    if len(rows) <= limit:
        return Page(items)
    return Page(items, f"{items[-1].updated!r}_{items[-1].id}")


def _position(cursor: str) -> tuple[float, str]:
    updated, _, session_id = well_formed(cursor).partition("_")
    try:
        if session_id and math.isfinite(float(updated)):
            return float(updated), session_id
    except ValueError:
        pass
    raise InvalidInput(f"bad cursor {cursor[:80]!r}: give the `next` of the page before")


def _statuses(rows: Sequence[Any]) -> Steps[list[Status]]:
    statuses = []
    for state, (_, owned, has_waiting) in zip(decode(rows, State), rows, strict=True):
        queued = (yield from waiting(state.id)) if has_waiting else []
        statuses.append(status_of(state, queued, owned=bool(owned)))
    return statuses


def orphans() -> Steps[list[str]]:
    """It hops through the index from one owner to the next, so a living one costs one step."""
    rows = yield Query(
        "WITH RECURSIVE working (owner) AS ("
        " SELECT min(owner) FROM sessions WHERE busy UNION ALL"
        " SELECT (SELECT min(owner) FROM sessions WHERE busy AND owner > working.owner)"
        " FROM working WHERE owner IS NOT NULL)"
        " SELECT owner FROM working WHERE owner NOT IN (SELECT id FROM living)"
    )
    found = [*(yield Query("SELECT id FROM sessions WHERE busy AND owner IS NULL"))]
    for (dead,) in rows:
        found += yield Query("SELECT id FROM sessions WHERE busy AND owner = $1", (dead,))
    return [session_id for (session_id,) in found]


def entry(session_id: str, reference: str) -> Steps[Entry]:
    source = f"entries WHERE {_OF_SESSION.replace('$1', '$3')} AND"
    if not (found := (yield from _by_prefix("entry", source, well_formed(reference), session_id))):
        raise NotFound(f"unknown entry {reference[:80]!r}")
    return (yield from _back_from(session_id, found, 1))[found]


def entries(session_id: str, after: int, limit: int | None) -> Steps[list[Entry]]:
    return _log("entries", Entry, session_id, after, ALL if limit is None else limit)


def events(session_id: str, after: int, limit: int) -> Steps[list[StoredEvent]]:
    merged = yield from _log("events", StoredEvent, session_id, after, limit)
    until = merged[-1].seq if merged and len(merged) == limit else ALL
    merged += map(announce, (yield from _log("entries", Entry, session_id, after, limit, until)))
    return sorted(merged, key=attrgetter("seq"))[:limit]


def _log(
    table: str, kind: Any, session_id: str, after: int, limit: int, until: int = ALL
) -> Steps[list[Any]]:
    sql = f"SELECT body FROM {table} WHERE {_OF_SESSION} AND seq > $2 AND seq < $3 ORDER BY seq"
    found: list[Any] = []
    after = max(-1, min(after, ALL))
    while (size := min(limit - len(found), BATCH)) > 0:
        rows = yield Query(f"{sql} LIMIT $4", (session_id, after, until, size))
        found += decode(rows, kind)
        if len(rows) < size:
            break
        after = found[-1].seq
    return found


def branch(session_id: str, leaf: str | None, whole: bool) -> Steps[list[Entry]]:
    """Read backwards in batches, which is several times quicker than a lookup for each parent."""
    path: dict[str, Entry] = {}
    batch: dict[str, Entry] = {}
    wanted, first, batch_began = leaf, None, 0
    while wanted is not None:
        if wanted not in batch:  # batches grow only while they are mostly on the path
            size = max(FIRST_BATCH, min(2 * (len(path) - batch_began), BATCH))
            batch, batch_began = (yield from _back_from(session_id, wanted, size)), len(path)
        if wanted not in batch and not path:
            raise NotFound(f"unknown entry {wanted[:80]!r}")
        if wanted not in batch or wanted in path:
            raise StoreError(f"the store is damaged: session {session_id} breaks at entry {wanted}")
        found = path[wanted] = batch[wanted]
        if first is None and not whole and isinstance(found, CompactionEntry):
            first = found.first_kept or found.id
        wanted = None if wanted == first else found.parent
    return list(reversed(path.values()))


def _back_from(session_id: str, entry_id: str, size: int) -> Steps[dict[str, Entry]]:
    rows = yield Query(
        f"SELECT body FROM entries WHERE {_OF_SESSION}"
        " AND seq <= (SELECT seq FROM entries WHERE session = $1 AND id = $2)"
        " ORDER BY seq DESC LIMIT $3",
        (session_id, entry_id, size),
    )
    return {found.id: found for found in decode(rows, Entry)}


def state(session_id: str) -> Steps[State]:
    if not (rows := (yield Query("SELECT state FROM sessions WHERE id = $1", (session_id,)))):
        raise no_session(session_id)
    found: State = decode(rows, State)[0]
    return found


def dump(session_id: str) -> Steps[Commit]:
    return Commit(
        (yield from state(session_id)),
        (yield from entries(session_id, -1, None)),
        (yield from _log("events", StoredEvent, session_id, -1, ALL)),
        (yield from waiting(session_id)),
    )
