"""Carries out a request once, however often it is sent with the same key."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from hashlib import sha256
from typing import cast

import msgspec
from msgspec import Struct

from midturn.core.errors import (
    Conflict,
    InvalidInput,
    LimitReached,
    MidturnError,
    NotOwner,
    Problem,
    StoreError,
    Vetoed,
    error_from,
)
from midturn.core.status import Status
from midturn.server.routes import A, Call
from midturn.server.traces import Mark, in_doubt, lost_answer
from midturn.session.tasks import spawn
from midturn.store.protocol import Store

WAIT_SECONDS = 10.0
POLL_SECONDS = 0.05
SETTLE_PAUSES = [2**power for power in range(12)]
REFUSALS = (InvalidInput, Conflict, LimitReached, Vetoed)


class _Claim(Struct, frozen=True, array_like=True):
    digest: str
    owner: str
    mark: Mark | None


class _Outcome(Struct, frozen=True):
    answer: msgspec.Raw = msgspec.Raw(b"null")
    problem: Problem | None = None


async def once(
    store: Store,
    owner_id: str,
    call: Call[A],
    status: Status | None,
    work: Callable[[], Awaitable[A]],
) -> A:
    """`status` is that of the session on which `work` is to be done, if there is one."""
    request = (call.route.name, call.path, call.query, call.body)
    digest = sha256(msgspec.json.encode(request, order="sorted")).hexdigest()
    claim = _Claim(digest, owner_id, Mark(status.seq, status.turn, time.time()) if status else None)
    # An owner that was taken for dead may wake and settle its claim, so each has one of its own.
    for attempt in itertools.count():
        key = f"{attempt} {call.key}"
        if (earlier := await _claim(store, key, claim)) is None:
            break
        first, outcome = earlier
        if outcome is None or (outcome.problem and outcome.problem.code == StoreError.code):
            if answer := await lost_answer(store, call, first.mark):
                return cast(A, answer)
        elif outcome.problem is None:
            return msgspec.json.decode(outcome.answer, type=call.route.answer)
        elif outcome.problem.code != NotOwner.code:
            raise error_from(outcome.problem)
    return await _settled(store, key, work)


async def _claim(store: Store, key: str, claim: _Claim) -> tuple[_Claim, _Outcome | None] | None:
    """None if the key is now ours. Else the earlier claim, and its outcome or None if it died."""
    deadline, owner_gone = time.monotonic() + WAIT_SECONDS, False
    while earlier := await store.claim(key, msgspec.json.encode(claim)):
        first, outcome = msgspec.json.decode(earlier[0], type=_Claim), earlier[1]
        if first.digest != claim.digest:
            raise InvalidInput("this Idempotency-Key was used for another request")
        if outcome:
            return first, msgspec.json.decode(outcome, type=_Outcome)
        if owner_gone:  # seen before the claim was read again, so no outcome was on its way
            return first, None
        if time.monotonic() > deadline:
            raise Conflict("the first request with this Idempotency-Key is still running")
        if not (owner_gone := await store.owner(first.owner) is None):
            await asyncio.sleep(POLL_SECONDS)
    return None


async def _settled(store: Store, key: str, work: Callable[[], Awaitable[A]]) -> A:
    outcome: _Outcome | None = _Outcome(problem=in_doubt().problem())
    try:
        answer = await work()
        outcome = _Outcome(msgspec.Raw(msgspec.json.encode(answer)))
        return answer
    except MidturnError as error:
        outcome = None if isinstance(error, REFUSALS) else _Outcome(problem=error.problem())
        raise
    finally:
        kept = msgspec.json.encode(outcome) if outcome else None
        try:
            await store.settle(key, kept)
        except StoreError:  # the answer is true all the same
            spawn(_settle_later(store, key, kept))


async def _settle_later(store: Store, key: str, outcome: bytes | None) -> None:
    """While its owner lives, an open claim says that the request is still running."""
    for pause in SETTLE_PAUSES:
        await asyncio.sleep(pause)
        with suppress(StoreError):
            return await store.settle(key, outcome)
    return None
