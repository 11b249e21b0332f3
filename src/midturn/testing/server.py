"""The model server: routes a request, checks it, records it, and answers from the script."""

import asyncio
import re
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, Self

import msgspec
from aiohttp import web
from msgspec.structs import replace

from midturn.testing.admission import check_access, check_request
from midturn.testing.apis.anthropic import ANTHROPIC
from midturn.testing.apis.chat import CHAT
from midturn.testing.apis.gemini import GEMINI
from midturn.testing.apis.responses import RESPONSES
from midturn.testing.apis.wire import Answer, Api, Refused, chunks
from midturn.testing.asides import answer_aside
from midturn.testing.cache import PromptCache
from midturn.testing.catalogue import PROVIDERS, Catalogue
from midturn.testing.delivery import deliver
from midturn.testing.request import ApiName, Head, Request
from midturn.testing.rules import WINDOW
from midturn.testing.script import PATIENCE, Failure, Fault, Outcome, Progress, Raw, Reply, Usage
from midturn.testing.signing import Signer

Responder = Callable[[Request], Outcome | Awaitable[Outcome]]

KEY_ENV = "MIDTURN_TEST_KEY"

_APIS = {"/v1/messages": ANTHROPIC, "/v1/responses": RESPONSES, "/v1/chat/completions": CHAT}
_GEMINI = re.compile(r"/v1\w*/models/(.+):(streamGenerateContent|generateContent)")


class ModelServer:
    """All four model APIs on one loopback port. Further keywords are the fields of `Rules`."""

    def __init__(
        self,
        *,
        key: str | None = None,
        strict: bool = True,
        record: bool = True,
        port: int = 0,
        models: Mapping[str, Mapping[str, object]] | None = None,
        unknown_models: Iterable[str] = (),
        **switches: object,
    ) -> None:
        self.key = key
        self.strict = strict
        self.record = record
        self.port = port
        self.unknown_models = set(unknown_models)
        self.respond: Responder = lambda request: "ok"
        self.ignore: Callable[[Request], object] = lambda request: False
        self.requests: list[Request] = []
        self.ignored: list[Request] = []
        self.refusals: list[Request] = []
        self._script: deque[Outcome | Responder] = deque()
        self._errors: list[Exception] = []
        self._handlers: set[asyncio.Task[Any]] = set()
        self._progress = Progress()
        self._signer = Signer()
        self._cache = PromptCache()
        self._catalogue = Catalogue()
        self.configure(**switches)
        for model, own in (models or {}).items():
            self.configure(model, **own)

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=1 << 30)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=1
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=4096).start()
        self.port = self._runner.addresses[0][1]
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        """Drop open replies, and raise what a responder raised, since no client will."""
        for site in self._runner.sites:
            await site.stop()
        for handler in self._handlers:
            handler.cancel()
        await self._runner.cleanup()
        if self._errors:
            raise self._errors[0]

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def base_url(self, api: ApiName) -> str:
        """The base address as that vendor's SDK takes it."""
        if api not in PROVIDERS:
            raise ValueError(f"unknown API {api!r}; choose from {', '.join(PROVIDERS)}")
        return f"{self.url}/v1" if api.startswith("openai") else self.url

    def settings(self, prefix: str = "", *, key_env: str = KEY_ENV) -> str:
        """midturn's `[providers.*]` tables for this server, each name starting with `prefix`."""
        key = {"api_key_env": key_env} if self.key else {}
        return "".join(
            self._catalogue.settings(
                prefix + name, {"api": api, "base_url": self.base_url(api), **key}
            )
            for api, name in PROVIDERS.items()
        )

    @property
    def env(self) -> dict[str, str]:
        """The environment in which `settings()` finds the key."""
        return {KEY_ENV: self.key} if self.key else {}

    def configure(self, model: str | None = None, /, **switches: object) -> None:
        """Set fields of `Rules` for one model, which is then listed, or for all."""
        self._catalogue.configure(model, switches)

    def forget_signatures(self) -> None:
        """Refuse all thinking signed so far, as after a move to another account."""
        self._signer.rotate()

    def script(self, *outcomes: Outcome | Responder) -> None:
        """Queue one answer for each accepted request to come."""
        self._script.extend(outcomes)

    @property
    def unused(self) -> int:
        """How many scripted answers no request has taken."""
        return len(self._script)

    async def request(self, index: int, *, timeout: float = PATIENCE) -> Request:
        """Wait for the request with this index in `requests`."""
        await self._progress.until(
            lambda: -len(self.requests) <= index < len(self.requests), timeout, f"request {index}"
        )
        return self.requests[index]

    async def _handle(self, http: web.Request) -> web.StreamResponse:
        raw = await http.read()
        gemini = _GEMINI.fullmatch(http.path)
        api = GEMINI if gemini else _APIS.get(http.path)
        if api is None or http.method != "POST":
            return answer_aside(http, raw, self._catalogue, self.unknown_models)
        try:
            head = msgspec.json.decode(raw, type=Head)
        except ValueError:
            head = Head()
        if gemini:
            head = Head(gemini[1], stream=gemini[2].startswith("stream"))
        request = Request(
            api.name,
            head,
            path=http.path_qs,
            headers=http.headers,
            raw=raw,
            rules=self._catalogue.rules(head.model),
            read=api.read,
        )
        self._handlers.add(http.task)
        try:
            return await self._answer(http, api, request)
        except (asyncio.CancelledError, ConnectionError):
            request.aborted = True
            raise asyncio.CancelledError from None
        except Exception as error:
            self._errors.append(error)
            return _failure(api, request, Failure.invalid(f"The model server failed: {error!r}"))
        finally:
            self._handlers.discard(http.task)
            request.done.set()

    async def _answer(self, http: web.Request, api: Api, request: Request) -> web.StreamResponse:
        outcome = self._admit(http, api, request)
        if callable(outcome):
            made = outcome(request)
            outcome = await made if isinstance(made, Awaitable) else made
        match outcome:
            case Raw(body, status, content_type, headers):
                headers = {"content-type": content_type, **headers}
                return web.Response(body=body, status=status, headers=headers)
            case Failure():
                if outcome.hold:
                    await outcome.hold.wait()
                return _failure(api, request, _worded(api, request, outcome))
            case Fault():
                reply = Reply(["o", "k"], fault=outcome)
            case str():
                reply = Reply(outcome)
            case Reply():
                reply = outcome
            case _:
                raise TypeError(f"cannot answer with {outcome!r}")
        if reply.error:
            reply = replace(reply, error=_worded(api, request, reply.error))
        request.usage = reply.usage or self._usage(api, request, reply)
        answer = Answer(request, reply, request.usage, self._signer)
        if request.stream:
            return await deliver(http, api.stream(answer), reply, streaming=True)
        whole = api.error(request, reply.error).body if reply.error else api.whole(answer)
        return await deliver(http, iter([msgspec.json.encode(whole)]), reply, streaming=False)

    def _admit(self, http: web.Request, api: Api, request: Request) -> Outcome | Responder:
        """Check and record a request, and choose its answer, all before any other can come."""
        probe = request.head.max_tokens == 1 and not request.stream
        outcome: Outcome | Responder
        try:
            check_access(http, request, self.key, self.unknown_models)
            if self.strict:
                check_request(api, request, self._signer)
        except Refused as refused:
            request.refusal, outcome, aside = str(refused), refused.failure, probe
            if not probe:
                self.refusals.append(request)
        else:
            aside = probe or bool(self.ignore(request))
            outcome = "ok" if aside else self._script.popleft() if self._script else self.respond
        if self.record:
            (self.ignored if aside else self.requests).append(request)
            self._progress.notify()
        return outcome

    def _usage(self, api: Api, request: Request, reply: Reply) -> Usage:
        def tokens(texts: Iterable[str]) -> int:
            return (sum(map(len, texts)) + 3) // 4

        if self.strict:
            usage = self._cache.use(api.pieces(request))
        else:
            usage = Usage(input=len(request.raw) // 4)
        if api is not ANTHROPIC:  # the others fill their caches unasked, and charge nothing for it
            usage = replace(usage, input=usage.input + usage.cache_write, cache_write=0)
        reasoning = tokens(chunks(reply.thinking))
        said = tokens(chunks(reply.text)) + tokens(call.name + call.text for call in reply.calls)
        return replace(usage, output=reasoning + said, reasoning=reasoning)


def _worded(api: Api, request: Request, failure: Failure) -> Failure:
    """Give a scripted overflow the vendor's wording, by which clients know it."""
    if failure.kind != "overflow" or failure.message:
        return failure
    window = request.rules.context_window or WINDOW
    return replace(failure, message=api.overflow(request, window + 1, window))


def _failure(api: Api, request: Request, failure: Failure) -> web.Response:
    error = api.error(request, failure)
    headers = {**error.headers, **failure.headers}
    return web.json_response(error.body, status=failure.status or error.status, headers=headers)
