"""Sends a request, and reads its reply."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import msgspec
from msgspec.structs import replace

from midturn.core.messages import AssistantMessage, ToolCall, Usage
from midturn.providers.apis.registry import load_api
from midturn.providers.apis.wire import Api, Json, Request, bearer, encode
from midturn.providers.conversation import Rendered
from midturn.providers.draft import Block, Draft, Shown
from midturn.providers.failures import Failure, classify
from midturn.providers.http import Http
from midturn.providers.sse import EventParser, EventTooLarge
from midturn.providers.target import Target

Show = Callable[[Shown, str], Awaitable[None]]

MAX_STREAM = 256 << 20
MAX_ERROR = 64 << 10
MAX_MESSAGE = 600
LARGE_BODY = 1 << 20  # from here on it is written in pieces, between which other work runs
TRICKLE = 16 << 10  # a read of fewer bytes has caught up with the stream
CONNECT_TIMEOUT = 30
CLOSE_TIMEOUT = 0.25
LIST_TIMEOUT = 3

_JSON = {"content-type": "application/json"}
_decode = msgspec.json.Decoder(Json).decode
# What a reader raises when an event is not JSON, or has another shape than its API's.
_MALFORMED = (msgspec.DecodeError, ValueError, LookupError, TypeError, AttributeError)


def body_of(request: Request) -> bytes:
    return encode(load_api(request.target.api).body(request) | request.target.quirks.body)


async def send(http: Http, rendered: Rendered, body: bytes, show: Show) -> AssistantMessage:
    """Raises `Failure`, whose text names the model and never holds its key."""
    request, target = rendered.request, rendered.request.target
    reader = _Reader(load_api(target.api), http)
    draft, spent = reader.draft, list[Usage]()
    http.streams += 1
    try:
        while True:
            async with await _post(http, request, body) as response:
                await reader.read(response, show, request.options.idle_timeout)
            spent.append(draft.usage)
            if not (fields := draft.go_on()):
                break
            body = encode(_decode(body) | fields)
        content = reader.content()
    except Failure as failure:
        failure.args = (_worded(failure, target),)
        raise failure from None
    finally:
        http.streams -= 1
    stop = "refusal" if draft.refused else draft.stop or "stop"
    if stop == "stop" and any(isinstance(block, ToolCall) for block in content):
        stop = "tool_calls"
    whole = sum(spent[1:], spent[0])
    return AssistantMessage(
        content,
        model=target.served_by(draft.model),
        effort=request.effort if target.info.efforts != () else "off",
        stop=stop,
        error=draft.why and draft.why[:MAX_MESSAGE],
        # Each request pays for the prompt, but the context holds it once.
        usage=replace(
            spent[0], output=whole.output, reasoning=whole.reasoning, cost=target.cost(whole)
        ),
        origin=target.origin,
        prefix=rendered.prefix,
    )


async def list_models(http: Http, base_url: str, key: str | None) -> list[str]:
    """The models of a local server; none if it does not answer."""
    url = f"{base_url.removesuffix('/v1')}/v1/models"
    with suppress(aiohttp.ClientError, TimeoutError, *_MALFORMED):
        async with (
            asyncio.timeout(LIST_TIMEOUT),
            http.session.get(
                url, headers=bearer(key), allow_redirects=False, proxy=http.proxy(base_url)
            ) as response,
        ):
            listing = _decode(await _start_of(response, 4 << 20))
            return [str(model["id"]) for model in listing["data"] or ()]
    return []


async def _post(http: Http, request: Request, body: bytes) -> aiohttp.ClientResponse:
    target, idle = request.target, request.options.idle_timeout
    api = load_api(target.api)
    layers = (_JSON, api.headers(request), target.headers, request.options.headers)
    headers = {name.lower(): value for layer in layers for name, value in layer.items()}
    headers["content-length"] = str(len(body))
    try:
        async with asyncio.timeout(idle):
            return await http.session.post(
                target.base_url + api.path(target),
                data=body if len(body) < LARGE_BODY else _pieces(body),
                proxy=http.proxy(target.base_url),
                headers=headers,
                allow_redirects=False,  # the key would go along
                timeout=aiohttp.ClientTimeout(connect=CONNECT_TIMEOUT, sock_read=idle),
            )
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise _unreached(error, target) from None


async def _pieces(body: bytes) -> AsyncIterator[memoryview]:
    for start in range(0, len(body), LARGE_BODY):
        yield memoryview(body)[start : start + LARGE_BODY]


def _unreached(error: Exception, target: Target) -> Failure:
    host = urlsplit(target.base_url).netloc.rpartition("@")[2]
    if isinstance(error, TimeoutError):
        return Failure(f"{host} did not answer in time")
    if isinstance(error, aiohttp.ClientSSLError):
        return Failure(f"no secure connection to {host}: {error}", transient=False)
    if isinstance(error, aiohttp.InvalidURL):  # its text may have a proxy's password
        return Failure(f"the address of {host} or its proxy is wrong", "invalid", transient=False)
    if isinstance(error, ValueError):
        return Failure(f"the request cannot be sent: {error}", "invalid", transient=False)
    # The text of a response error has the address, in which a proxy's password can be.
    reason = error.message if isinstance(error, aiohttp.ClientResponseError) else error
    return Failure(f"cannot reach {host}: {reason}")


def _worded(failure: Failure, target: Target) -> str:
    message, advice = str(failure), ""
    if failure.kind == "auth":
        where = " or ".join(target.key_envs) or f"api_key_env in [providers.{target.provider}]"
        advice = f"; check {where}"
    for secret in (target.key, *target.headers.values()):
        if secret and len(secret) >= 6:  # shorter ones are stand-ins, and parts of common words
            message = message.replace(secret, "[hidden]")
    return f"{target.info.id}: {message[:MAX_MESSAGE]}{advice}"


class _Reader:
    def __init__(self, api: Api, http: Http) -> None:
        self.draft = Draft()
        self._api, self._http = api, http
        self._parser = EventParser()
        self._size = 0

    async def read(self, response: aiohttp.ClientResponse, show: Show, idle: float) -> None:
        if 300 <= response.status < 400:
            message = f"HTTP {response.status}: redirects are not followed; correct the base_url"
            raise Failure(message, "invalid", transient=False)
        if response.status >= 400:
            body = await _start_of(response, MAX_ERROR)
            raise classify(_error_body(body), response.status, response.headers)
        draft, chunk = self.draft, b"..."
        while chunk and not draft.ended:
            try:
                chunk = await response.content.readany()
            except (aiohttp.ClientError, OSError) as error:
                if draft.stop:
                    return
                stalled = isinstance(error, TimeoutError)
                reason = f"was silent for {idle:g} s" if stalled else "was cut off"
                raise Failure(f"the reply {reason}") from None
            for kind, text in self._feed(chunk):
                await show(kind, text)
            if len(chunk) < TRICKLE and not draft.stop:
                await self._http.give_way(response)
        if not draft.stop:
            raise self._unfinished(response.headers)
        if not response.content.is_eof():  # only a body that has ended frees its connection
            with suppress(aiohttp.ClientError, OSError):
                async with asyncio.timeout(CLOSE_TIMEOUT):
                    await response.content.wait_eof()

    def content(self) -> tuple[Block, ...]:
        try:
            return self.draft.content()
        except TypeError as error:
            raise Failure(f"the reply is malformed: {error}") from None

    def _feed(self, chunk: bytes) -> list[tuple[Shown, str]]:
        draft, read = self.draft, self._api.read
        self._size += len(chunk)
        if self._size > MAX_STREAM:
            raise Failure(f"the reply is over the limit of {MAX_STREAM:,} bytes", transient=False)
        try:
            for data in self._parser.feed(chunk or b"\n\n"):  # the body's end ends its last event
                if data.startswith(b"[DONE]"):
                    draft.ended, draft.stop = True, draft.stop or ("stop" if draft.parts else None)
                elif (event := _decode(data)).get("error"):
                    raise classify(event)
                else:
                    read(event, draft)
            return draft.take_deltas()
        except EventTooLarge as error:
            raise Failure(str(error), transient=False) from None
        except (*_MALFORMED, RecursionError) as error:
            problem = f"is malformed: {error!r}" if chunk else "ended before it was complete"
            raise Failure(f"the reply {problem}") from None

    def _unfinished(self, headers: Mapping[str, str]) -> Failure:
        stray = bytes(self._parser.stray)
        if isinstance(body := _error_body(stray), dict) and body.get("error"):
            return classify(body, 0, headers)  # Gemini ends a stream so
        if stray and not self.draft.parts and "event-stream" not in headers.get("content-type", ""):
            start = " ".join(stray.decode(errors="replace").split())
            message = f"the answer is not an event stream; check the base_url: {start}"
            return Failure(message, "invalid", transient=False)
        return Failure("the reply ended before it was complete")


async def _start_of(response: aiohttp.ClientResponse, limit: int) -> bytes:
    body = bytearray()
    with suppress(aiohttp.ClientError, OSError):
        while len(body) < limit and (chunk := await response.content.read(limit - len(body))):
            body += chunk
    return bytes(body)


def _error_body(body: bytes) -> Any:
    try:
        return msgspec.json.decode(body)
    except (*_MALFORMED, RecursionError):
        return body.decode(errors="replace")
