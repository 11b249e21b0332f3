"""The transactions that change the store."""

import time
from collections.abc import Mapping

from msgspec.structs import replace

from midturn.core.errors import Conflict, NotOwner
from midturn.core.state import Record, State
from midturn.store import reads
from midturn.store.codec import decode, encode
from midturn.store.driver import Query, Steps
from midturn.store.protocol import Commit, Owner

CLAIM_SECONDS = 86_400
HISTORY_CLAIM = "history "  # how the keys begin that `bulk` claims, and that only it may drop

_TAKEN = {"id": "there is already a session {}", "name": "another session is named {!r}"}


def check_new(state: State) -> Steps[None]:
    """Refuse now what `create` would refuse after a long history has been written."""
    for column, value in (("id", state.id), ("name", state.name)):
        if (yield Query(f"SELECT id FROM sessions WHERE {column} = $1", (value,))):
            raise Conflict(_TAKEN[column].format(value))


def create(commit: Commit, owner: str | None) -> Steps[None]:
    state = commit.state
    yield Query(
        "INSERT INTO sessions (id, cwd, owner, fence, updated, busy, state)"
        " VALUES ($1, $2, $3, 1, $4, $5, $6)",
        (state.id, state.cwd, owner, *_present(state)),
        conflict=_TAKEN["id"].format(state.id),
    )
    yield _label(state)
    yield from additions(commit)


def commit(commit: Commit, fence: int) -> Steps[None]:
    state = commit.state
    rows = yield Query(
        "UPDATE sessions SET updated = $3, busy = $4, state = $5"
        " WHERE id = $1 AND fence = $2 RETURNING name, cwd",
        (state.id, fence, *_present(state)),
    )
    if not rows:
        raise _not_owner(state.id)
    if tuple(rows[0]) != (state.name, state.cwd):  # rare, so that their indexes stay unwritten
        yield _label(state)
    yield from additions(commit)


def _present(state: State) -> tuple[float, bool, bytes]:
    return state.updated, state.phase != "idle", encode(state)


def _label(state: State) -> Query:
    return Query(
        "UPDATE sessions SET name = $2, cwd = $3 WHERE id = $1",
        (state.id, state.name, state.cwd),
        conflict=_TAKEN["name"].format(state.name),
    )


def additions(commit: Commit) -> Steps[None]:
    session, size = commit.state.id, reads.BATCH
    for at in range(0, len(commit.entries), size):
        entries = [(session, e.seq, e.id, encode(e)) for e in commit.entries[at : at + size]]
        yield Query("INSERT INTO entries VALUES ($1, $2, $3, $4)", entries, many=True)
    for at in range(0, len(commit.events), size):
        events = [(session, e.seq, encode(e)) for e in commit.events[at : at + size]]
        yield Query("INSERT INTO events VALUES ($1, $2, $3)", events, many=True)
    if commit.removed:
        removed = [(session, waiting_id) for waiting_id in commit.removed]
        yield Query("DELETE FROM waiting WHERE session = $1 AND id = $2", removed, many=True)
    if commit.added:
        yield Query(
            "INSERT INTO waiting (session, id, seq, body) VALUES ($1, $2, $3, $4)",
            [(session, w.id, w.seq, encode(w)) for w in commit.added],
            many=True,
        )


def acquire(session_id: str, owner: str | None) -> Steps[Record | Owner]:
    while True:  # goes round again only when another took it between the two queries
        fence, holder = yield from reads.lease(session_id)
        if holder and holder.id != owner:
            return holder
        rows = yield Query(
            "UPDATE sessions SET owner = $3, fence = fence + 1"
            " WHERE id = $1 AND fence = $2 RETURNING state",
            (session_id, fence, owner),
        )
        if rows:
            waiting = yield from reads.waiting(session_id)
            return Record(decode(rows, State)[0], waiting, owner, fence + 1)


def release(fences: Mapping[str, int]) -> Steps[None]:
    """Raising the fence shuts out a commit that comes after the release."""
    yield Query(
        "UPDATE sessions SET owner = NULL, fence = fence + 1 WHERE id = $1 AND fence = $2",
        list(fences.items()),
        many=True,
    )


def delete(session_id: str, fence: int) -> Steps[None]:
    """All but its history."""
    sql = "DELETE FROM sessions WHERE id = $1 AND fence = $2 RETURNING id"
    if not (yield Query(sql, (session_id, fence))):
        raise _not_owner(session_id)
    yield Query("DELETE FROM waiting WHERE session = $1", (session_id,))


def catch_up(known: State, news: Commit) -> Steps[None]:
    record = yield from acquire(known.id, None)
    if isinstance(record, Owner) or record.state != known:
        raise Conflict(f"session {known.id} is in use")
    yield from commit(replace(news, removed=[each.id for each in record.waiting]), record.fence)


def _not_owner(session_id: str) -> NotOwner:
    return NotOwner(f"session {session_id} was released, taken over or deleted")


def claim(key: str, request: bytes) -> Steps[tuple[bytes, bytes | None] | None]:
    now = time.time()
    yield Query(
        f"DELETE FROM claims WHERE expires < $1 AND key NOT LIKE '{HISTORY_CLAIM}%'", (now,)
    )
    insert = "INSERT INTO claims VALUES ($1, $2, $3, NULL) ON CONFLICT DO NOTHING RETURNING key"
    while not (yield Query(insert, (key, now + CLAIM_SECONDS, request))):
        if rows := (yield Query("SELECT request, answer FROM claims WHERE key = $1", (key,))):
            return rows[0][0], rows[0][1]
    return None


def settle(key: str, answer: bytes | None) -> Steps[None]:
    if answer is None:
        yield Query("DELETE FROM claims WHERE key = $1", (key,))
    else:
        yield Query("UPDATE claims SET answer = $2 WHERE key = $1", (key, answer))
