"""A runtime in another process, reached over HTTP."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote, urlencode

import msgspec

from midturn.core.arguments import checked_methods
from midturn.core.config import NATIVE
from midturn.core.entries import Entry
from midturn.core.errors import (
    InvalidInput,
    LimitReached,
    MidturnError,
    Problem,
    StoreError,
    Unreachable,
    error_from,
)
from midturn.core.events import Event
from midturn.core.models import AgentInfo, ModelList
from midturn.core.status import History, Page, Status
from midturn.providers.sse import EventParser
from midturn.server import routes, shapes
from midturn.server.client.session import RemoteSession, keyed
from midturn.server.client.transport import Deposed, Exchange, Transport
from midturn.server.patience import PATIENCE_SECONDS, Patience, Unanswered, Undelivered
from midturn.server.routes import A, Call, Stream
from midturn.session.interface import Runtime, Session
from midturn.session.tasks import cancel_all

RECONNECT_SECONDS = 60.0
SILENCE_SECONDS = routes.HEARTBEAT_SECONDS + 2
GATEWAY_FAULTS = (502, 503, 504)


@checked_methods
class RemoteRuntime(Runtime):
    """`address` is a URL or `unix:PATH`.

    A `forwarding` one speaks for another runtime, which looks for the owner again by itself: it
    makes each attempt once, and its requests are not passed on.
    """

    def __init__(
        self, address: str, token: str, *, forwarding: bool = False, deposed: Deposed | None = None
    ) -> None:
        if not (token.isascii() and token.isprintable()):
            raise InvalidInput("the token must be one line of ASCII")
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        if forwarding:
            headers[routes.FORWARDED] = "1"
        self._transport = Transport(address, headers, deposed)
        self._forwarding = forwarding
        self._persists = False  # once the daemon has answered, its absence is taken for a restart
        self._tasks: set[asyncio.Task[Any]] = set()

    def session(self, session_id: str) -> Session:
        """That session, without asking whether it is there."""
        return RemoteSession(session_id, self, self, self._tasks)

    async def create(
        self,
        cwd: str | PathLike[str] = ".",
        *,
        name: str | None = None,
        policy: Mapping[str, Any] | None = None,
        **config: Any,
    ) -> Session:
        body = shapes.NewSession(_from_here(cwd), name, config, dict(policy or {}))
        return self.session((await self.call(keyed(routes.CREATE, body))).id)

    async def resume(self, session: str) -> Session:
        return self.session((await self.call(keyed(routes.RESUME, id=session))).id)

    async def restore(
        self, cwd: str, entries: Sequence[Entry], leaf: str | None, *, name: str | None = None
    ) -> Status:
        body = shapes.Import(_from_here(cwd), list(entries), leaf, name)
        return await self.call(keyed(routes.RESTORE, body))

    async def fork(
        self, session: str, entry: str | None = None, *, name: str | None = None
    ) -> Status:
        return await self.call(keyed(routes.FORK, shapes.Fork(entry, name), id=session))

    async def status(self, session: str) -> Status:
        return await self.call(keyed(routes.STATUS, id=session))

    async def sessions(
        self, *, cwd: str | None = None, after: str | None = None, limit: int = 100
    ) -> Page[Status]:
        return await self.call(
            keyed(routes.SESSIONS, None, shapes.SessionsQuery(cwd, after, limit))
        )

    async def entries(
        self, session: str, *, after: str | None = None, limit: int = 1000
    ) -> Page[Entry]:
        query = shapes.EntriesQuery(after, limit)
        return await self.call(keyed(routes.ENTRIES, None, query, id=session))

    async def branch(self, session: str) -> list[Entry]:
        return (await self.call(keyed(routes.BRANCH, id=session))).items

    async def history(
        self, session: str, *, before: str | None = None, limit: int = 300
    ) -> History:
        query = shapes.HistoryQuery(before, limit)
        return await self.call(keyed(routes.HISTORY, None, query, id=session))

    async def delete(self, session: str) -> None:
        await self.call(keyed(routes.DELETE, id=session))

    async def agents(self) -> list[AgentInfo]:
        return (await self.call(keyed(routes.AGENTS))).items

    async def models(self, agent: str = NATIVE, *, refresh: bool = False) -> ModelList:
        return await self.call(keyed(routes.MODELS, None, shapes.ModelsQuery(agent, refresh)))

    async def close(self) -> None:
        """Hang up. The sessions go on."""
        self._persists = False
        await cancel_all(self._tasks)
        self._transport.close()

    async def call(self, call: Call[A]) -> A:
        return await self._persist(partial(self._call, call), call.repeatable, PATIENCE_SECONDS)

    async def stream(self, session: str, after: int) -> Stream:
        async def attach() -> Exchange:
            call = Call(routes.EVENTS, {"id": session})
            try:
                return await self._send(call, {"Last-Event-ID": str(max(0, after))})
            except (Unreachable, StoreError) as error:  # a reader outwaits the daemon's troubles
                raise Undelivered(str(error)) from error

        return _events(await self._persist(attach, True, RECONNECT_SECONDS))

    async def _persist(
        self, attempt: Callable[[], Awaitable[A]], repeatable: bool, seconds: float
    ) -> A:
        patience = Patience(seconds)
        while True:
            try:
                return await attempt()
            except MidturnError as error:
                if self._forwarding or (isinstance(error, Undelivered) and not self._persists):
                    raise
                await patience.bear(error, repeatable=repeatable)

    async def _call(self, call: Call[A]) -> A:
        exchange = await self._send(call, {"Idempotency-Key": call.key} if call.key else {})
        body = await self._transport.finish(exchange)
        try:
            return msgspec.json.decode(body or b"null", type=call.route.answer)
        except msgspec.DecodeError as error:
            raise self._stranger(str(error)) from None

    async def _send(self, call: Call[Any], headers: Mapping[str, str]) -> Exchange:
        route = call.route
        try:
            target, body = _target(call), msgspec.json.encode(call.body) if route.body else b""
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            raise InvalidInput(f"that cannot be sent as JSON: {error}") from None
        if len(body) > route.max_body:
            raise LimitReached(f"a request may have at most {route.max_body >> 20} MiB")
        exchange = await self._transport.send(route.method, target, headers, body)
        self._persists = True
        if exchange.status == route.status:
            return exchange
        with suppress(msgspec.DecodeError):
            raise error_from(
                msgspec.json.decode(await self._transport.finish(exchange), type=Problem)
            )
        if exchange.status in GATEWAY_FAULTS:
            raise Unanswered(f"the gateway at {self._transport.address} answered {exchange.status}")
        raise self._stranger(f"status {exchange.status}")

    def _stranger(self, sign: str) -> Unreachable:
        return Unreachable(f"{self._transport.address} does not answer as midturn does ({sign})")


def _from_here(cwd: str | PathLike[str]) -> str:
    """A relative folder is the caller's. `~` is left to the daemon."""
    return str(cwd if str(cwd).startswith("~") else Path(cwd).absolute())


def _target(call: Call[Any]) -> str:
    for what, value in call.path.items():
        if not value:
            raise InvalidInput(f"the {what} is empty")
    path = call.route.path.format_map(
        {name: quote(value, safe="", errors="replace") for name, value in call.path.items()}
    )
    query = msgspec.to_builtins(call.query)
    return f"{path}?{urlencode(query, errors='replace')}" if query else path


async def _events(exchange: Exchange) -> Stream:
    parser = EventParser(routes.MAX_IMPORT)
    decode = msgspec.json.Decoder(cast(Any, Event | shapes.Closed)).decode
    try:
        while True:
            frames = parser.feed(bytes(exchange.body))
            exchange.body.clear()
            for frame in frames:
                yield decode(frame)
            if exchange.complete or not await exchange.read(SILENCE_SECONDS):
                return
    except OSError:
        return
    finally:
        exchange.hang_up()
