"""From an HTTP request to a checked call."""

import asyncio
import re
from array import array
from codecs import BOM_UTF8
from itertools import accumulate
from typing import Any

import msgspec
from aiohttp import web

from midturn.core.errors import InvalidInput, LimitReached
from midturn.server.problems import Refusal
from midturn.server.routes import EVENTS, A, Call, Route

MAX_NESTING = 100
MAX_KEY_LENGTH = 255
LARGE_BODY = 2**20

_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


async def read_call(route: Route[A], request: web.Request) -> Call[A]:
    query = _query(route, request)
    key = None if route.effect == "none" else request.headers.get("Idempotency-Key") or None
    if key and not (len(key) <= MAX_KEY_LENGTH and key.isascii() and key.isprintable()):
        raise InvalidInput(f"an Idempotency-Key is at most {MAX_KEY_LENGTH} characters of ASCII")
    body = None
    if route.body:
        text = await _read_body(request, route.max_body)
        large = len(text) > LARGE_BODY
        body = (
            await asyncio.to_thread(_parse, text, route.body) if large else _parse(text, route.body)
        )
    return Call(route, dict(request.match_info), body, query, key)


def _query(route: Route[Any], request: web.Request) -> Any:
    given = {}
    if written := request.rel_url.raw_query_string:
        given = {name: value for name, value in request.query.items() if value}
        given |= {flag: "true" for flag in written.split("&") if flag.isidentifier()}
    if route is EVENTS and (last := request.headers.get("Last-Event-ID")):
        given["after"] = last
    known = route.query.__struct_fields__ if route.query else ()
    for name in given.keys() - known:  # a misspelt dry_run must not make the change
        raise InvalidInput.unknown("query parameter", name, known)
    try:
        return route.query and msgspec.convert(given, route.query, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InvalidInput(f"invalid query or Last-Event-ID: {error}") from None


async def _read_body(request: web.Request, limit: int) -> bytearray:
    body = bytearray()
    while max(request.content_length or 0, len(body)) <= limit:
        try:
            chunk = await request.content.readany()
        except web.RequestPayloadError:
            raise Refusal("malformed", "the body is not encoded as its headers say") from None
        if not chunk:
            return body.removeprefix(BOM_UTF8) or bytearray(b"{}")
        body += chunk
    raise Refusal(LimitReached.code, f"a request may have at most {limit >> 20} MiB", 413)


def _parse(body: bytearray, shape: Any) -> Any:
    if len(body) > MAX_NESTING and _nesting(body) > MAX_NESTING:
        raise InvalidInput(f"the body nests deeper than {MAX_NESTING} levels")
    try:
        return msgspec.json.decode(body, type=shape)
    except msgspec.ValidationError as error:
        if stray := re.fullmatch("Object contains unknown field `(.*)`", str(error)):
            raise InvalidInput.unknown("field", stray[1], shape.__struct_fields__) from None
        raise InvalidInput(f"invalid body: {str(error)[:300]}") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Refusal("malformed", f"the body is not JSON in UTF-8: {error}") from None


def _nesting(body: bytearray) -> int:
    """Measured before decoding, as the decoder's own limit is the interpreter's stack."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = unescaped.translate(_STEPS, _NOT_STRUCTURE).replace(b'""', b"")
    return max(accumulate(array("b", b"".join(marks.split(b'"')[::2]))), default=0)
