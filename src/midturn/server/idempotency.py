"""Carries out a request once, however often it is sent with the same key."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from hashlib import sha256
from typing import Any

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
from midturn.server.routes import A, Call
from midturn.store.protocol import Store

WAIT_SECONDS = 10.0
POLL_SECONDS = 0.05
CHANGED_NOTHING = (InvalidInput, Conflict, LimitReached, NotOwner, Vetoed)


class _Claim(Struct, frozen=True, array_like=True):
    digest: str
    owner: str


class _Outcome(Struct, frozen=True):
    answer: msgspec.Raw = msgspec.Raw(b"null")
    problem: Problem | None = None


async def once(
    store: Store, owner_id: str, key: str, call: Call[A], work: Callable[[], Awaitable[A]]
) -> A:
    request = msgspec.json.encode(
        (call.route.name, call.path, call.query, call.body), order="sorted"
    )
    claim = _Claim(sha256(request).hexdigest(), owner_id)
    if earlier := await _claim(store, key, claim, call):
        if earlier.problem:
            raise error_from(earlier.problem)
        return msgspec.json.decode(earlier.answer, type=call.route.answer)
    outcome: _Outcome | None = _Outcome(problem=_cut_short().problem())
    try:
        answer = await work()
        outcome = _Outcome(msgspec.Raw(msgspec.json.encode(answer)))
        return answer
    except MidturnError as error:
        outcome = None if isinstance(error, CHANGED_NOTHING) else _Outcome(problem=error.problem())
        raise
    finally:
        with suppress(StoreError):  # the answer is true all the same
            await store.settle(key, msgspec.json.encode(outcome) if outcome else None)


async def _claim(store: Store, key: str, claim: _Claim, call: Call[Any]) -> _Outcome | None:
    """The earlier outcome, or None if it is now ours to bring one about."""
    deadline = time.monotonic() + WAIT_SECONDS
    owner_gone = False
    while earlier := await store.claim(key, msgspec.json.encode(claim)):
        first, outcome = msgspec.json.decode(earlier[0], type=_Claim), earlier[1]
        if first.digest != claim.digest:
            raise InvalidInput("this Idempotency-Key was used for another request")
        if outcome:
            return msgspec.json.decode(outcome, type=_Outcome)
        if owner_gone:  # seen before the claim was read again, so no outcome can follow
            if call.route.effect == "settles":
                return None
            raise _cut_short()
        if time.monotonic() > deadline:
            raise Conflict("the first request with this Idempotency-Key is still running")
        if not (owner_gone := await store.owner(first.owner) is None):
            await asyncio.sleep(POLL_SECONDS)
    return None


def _cut_short() -> MidturnError:
    return Conflict(
        "the session's owner stopped in the middle of this request, which may or may not have "
        "been carried out; look at the session before you send it anew"
    )
