"""Storing and removing a whole history in short transactions, between which others can write.

A history is read only while its session has a row, and that is stored last and removed first.
Without one, the history stands under a claim. Once the claim has expired, anyone removes it.
"""

import asyncio
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from midturn.core.errors import StoreError
from midturn.core.state import State
from midturn.store import reads, writes
from midturn.store.codec import encode
from midturn.store.driver import Driver, Query, Steps, Transaction
from midturn.store.protocol import Commit

PART_ROWS = 4096
PART_BYTES = 4 * 1024 * 1024
PAUSE_SECONDS = 0.003  # between parts, for a process that waits to take SQLite's lock
CLAIM_SECONDS = 60  # from each part
PLENTY_BYTES = 4 * 1024**3  # with so much free, a history is not measured first


async def create(driver: Driver, commit: Commit) -> None:
    session_id, token = commit.state.id, os.urandom(8)
    if driver.files:
        await asyncio.to_thread(_check_room, driver.files[0], commit)
    try:
        await _until_done(driver, partial(_begin, commit.state, token), session_id)
        for number, part in enumerate(_parts(Commit(commit.state, commit.entries, commit.events))):
            await asyncio.sleep(PAUSE_SECONDS if number else 0)
            await driver.write(partial(_add, session_id, token, part), session_id)
        await driver.write(partial(_end, commit, token), session_id)
    except BaseException:
        with suppress(StoreError):  # then it is swept
            await _remove(driver, session_id, token)
        raise


async def delete(driver: Driver, session_id: str, fence: int) -> None:
    if not await driver.write(partial(_delete, session_id, fence), session_id):
        await _remove(driver, session_id)


async def sweep(driver: Driver) -> None:
    """Remove what processes left that died in the middle of either."""
    for session_id in await driver.read(_abandoned):
        await _remove(driver, session_id)


def _check_room(file: str, commit: Commit) -> None:
    """SQLite's file never shrinks, and on a full disk the parts could not even be removed."""
    with suppress(OSError):
        disk = os.statvfs(file)
        free = disk.f_bavail * disk.f_frsize
        if free > PLENTY_BYTES or not disk.f_blocks:  # some file systems tell no size
            return
        size = sum(len(encode(each)) for each in (*commit.entries, *commit.events))
        needed = 2 * (size + min(size, PART_BYTES))  # with its indexes, and a part in the log
        if needed > free:
            raise StoreError(
                f"the session needs about {(needed >> 20) + 1:,} MiB in the store {file}, "
                f"and the disk has {free >> 20:,} MiB free"
            )


async def _remove(driver: Driver, session_id: str, token: bytes = b"") -> None:
    await _until_done(driver, partial(_remove_abandoned, session_id, token), session_id)


async def _until_done(driver: Driver, transaction: Transaction[bool], session_id: str) -> None:
    while not await driver.write(transaction, session_id):
        await asyncio.sleep(PAUSE_SECONDS)


def _parts(commit: Commit) -> Iterator[list[Query]]:
    part: list[Query] = []
    rows = size = 0
    for query in writes.additions(commit):
        part.append(query)
        rows += len(query.values)
        size += sum(len(row[-1]) for row in query.values)
        if rows >= PART_ROWS or size >= PART_BYTES:
            yield part
            part, rows, size = [], 0, 0
    if part:
        yield part


def _begin(state: State, token: bytes) -> Steps[bool]:
    """False while rows of an earlier session with this id are left."""
    yield _claim(state.id, token, time.time() + CLAIM_SECONDS)
    yield from writes.check_new(state)
    return (yield from _remove_part(state.id))


def _add(session_id: str, token: bytes, part: list[Query]) -> Steps[None]:
    sql = "UPDATE claims SET expires = $3 WHERE key = $1 AND request = $2 RETURNING key"
    if not (yield Query(sql, (_key(session_id), token, time.time() + CLAIM_SECONDS))):
        raise StoreError(f"session {session_id} was not stored: another process took it over")
    for query in part:  # noqa: UP028 - a list cannot be sent the rows
        yield query


def _end(commit: Commit, token: bytes) -> Steps[None]:
    yield from _add(commit.state.id, token, [_unclaim(commit.state.id)])
    yield from writes.create(Commit(commit.state, added=commit.added), None)


def _delete(session_id: str, fence: int) -> Steps[bool]:
    """Whether nothing is left."""
    yield from writes.delete(session_id, fence)
    if not (done := (yield from _remove_part(session_id))):
        yield _claim(session_id, b"", 0)
    return done


def _abandoned() -> Steps[list[str]]:
    sql = "SELECT key FROM claims WHERE key > $1 AND key < $2 AND expires < $3"
    rows = yield Query(sql, (_key(""), _key("\U0010ffff"), time.time()))
    return [key.removeprefix(_key("")) for (key,) in rows]


def _remove_abandoned(session_id: str, token: bytes) -> Steps[bool]:
    """Whether there is no more to do. It takes the claim from a writer that was only asleep."""
    claimed = yield Query(
        "UPDATE claims SET request = $4, expires = 0"
        " WHERE key = $1 AND (request = $2 OR expires < $3) RETURNING key",
        (_key(session_id), token, time.time(), b""),
    )
    if claimed:
        if not (yield from _remove_part(session_id)):
            return False
        yield _unclaim(session_id)
    return True


def _remove_part(session_id: str) -> Steps[bool]:
    """Whether it was the last."""
    for table in ("entries", "events"):
        rest = yield Query(
            f"SELECT seq FROM {table} WHERE session = $1 ORDER BY seq LIMIT 1 OFFSET $2",
            (session_id, PART_ROWS),
        )
        end = rest[0][0] if rest else reads.ALL
        yield Query(f"DELETE FROM {table} WHERE session = $1 AND seq < $2", (session_id, end))
        if rest:
            return False
    return True


def _claim(session_id: str, token: bytes, expires: float) -> Query:
    return Query(
        "INSERT INTO claims VALUES ($1, $2, $3, NULL)"
        " ON CONFLICT (key) DO UPDATE SET expires = $2, request = $3",
        (_key(session_id), expires, token),
    )


def _unclaim(session_id: str) -> Query:
    return Query("DELETE FROM claims WHERE key = $1", (_key(session_id),))


def _key(session_id: str) -> str:
    return writes.HISTORY_CLAIM + session_id
