"""The HTTP API on a listening socket."""

import asyncio
import logging
import socket
import time
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any

import msgspec
from aiohttp import web

from midturn.core.errors import NotOwner, Unreachable
from midturn.server import routes
from midturn.server.follow import follow
from midturn.server.guard import Guard
from midturn.server.logs import log, route_name
from midturn.server.problems import answer_for
from midturn.server.reading import read_call
from midturn.server.relay import Relay
from midturn.server.router import Reach, Router
from midturn.server.routes import Call, Route
from midturn.server.shapes import Health
from midturn.session.tasks import cancel_all, kept, spawn

GRACE_SECONDS = 5.0  # for requests that are under way at a shutdown
FLUSH_SECONDS = 1.0  # for readers to take their last events
BACKLOG = 4096

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
Witness = Callable[[web.Request, int, float], None]
"""Is told of each request, its status, and the seconds that it took."""


class Server:
    def __init__(
        self,
        router: Router,
        guard: Guard,
        reach: Reach,
        *,
        public: Iterable[web.AbstractRouteDef] = (),
        private: Iterable[web.RouteDef] = (),
        witnesses: Iterable[Witness] = (),
    ) -> None:
        """`public` and `private` are more routes: without the token, and with it."""
        self._router, self._guard, self._reach = router, guard, reach
        self._witnesses = tuple(witnesses)
        self._writes: set[asyncio.Task[Any]] = set()
        self._draining = False
        self.readers = 0
        app = web.Application(middlewares=[self._front])
        app.add_routes([web.get("/health", self._health), *public])
        for route in routes.ROUTES:
            pattern = route.path.replace("}", ":[^/]+}")  # a name may hold braces
            handler = self._guarded(partial(self._serve, route))
            app.router.add_route(route.method, pattern, handler, name=route.name)
        for extra in (web.get("/openapi.json", _openapi), *private):
            app.router.add_route(extra.method, extra.path, self._guarded(extra.handler))
        self._runner = web.AppRunner(
            app, handler_cancellation=True, access_log=None, shutdown_timeout=FLUSH_SECONDS
        )

    async def start(self, listener: socket.socket) -> None:
        await self._runner.setup()
        await web.SockSite(self._runner, listener, backlog=BACKLOG).start()

    async def drain(self) -> None:
        """Take no more requests, and let those that were accepted finish."""
        self._draining = True
        if self._writes:
            await asyncio.wait(self._writes, timeout=GRACE_SECONDS)

    async def close(self) -> None:
        await cancel_all(self._writes)
        if self._runner.server:
            await self._runner.cleanup()

    @web.middleware
    async def _front(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        began = time.perf_counter()
        try:
            self._guard.check_site(request)
            if request.match_info.http_exception:
                self._guard.check_token(request)
            response = await handler(request)
        except Exception as error:
            response = answer_for(error)
            if response.status == 500:
                log("failed", logging.ERROR, error, route=route_name(request))
        for witness in self._witnesses:
            witness(request, response.status, time.perf_counter() - began)
        return response

    def _guarded(self, handler: Callable[[web.Request], Any]) -> Handler:
        async def guarded(request: web.Request) -> web.StreamResponse:
            self._guard.check_token(request)
            response: web.StreamResponse = await handler(request)
            return response

        return guarded

    async def _health(self, _: web.Request) -> web.Response:
        if self._draining:
            raise Unreachable("this process is shutting down")
        return _json(Health("ok"))

    async def _serve(self, route: Route[Any], request: web.Request) -> web.StreamResponse:
        call = await read_call(route, request)
        if self._draining:
            raise NotOwner("this process is shutting down")
        forwarded = self._reach == "anywhere" and routes.FORWARDED in request.headers
        reach: Reach = "here" if forwarded else self._reach
        if route is routes.EVENTS:
            return await self._watch(request, call, reach)
        work = self._router.call(call, reach)
        if route.effect == "none":
            return _json(await work)
        # A write goes on if its sender hangs up, who may come back for the answer.
        return _json(await asyncio.shield(kept(spawn(work), self._writes)), route.status)

    async def _watch(
        self, request: web.Request, call: Call[Any], reach: Reach
    ) -> web.StreamResponse:
        status = await self._router.call(Call(routes.STATUS, call.path), reach)
        after = status.seq if call.query.after is None else call.query.after
        if reach == "anywhere":
            stream = await follow(self._router, status.id, after)
        else:
            stream = await self._router.stream(status.id, after, reach)
        self.readers += 1
        try:
            return await Relay(stream).serve(request)
        finally:
            self.readers -= 1


async def _openapi(_: web.Request) -> web.Response:
    from midturn.server.openapi import document

    return _json(document())


def _json(answer: Any, status: int = 200) -> web.Response:
    if answer is None:
        return web.Response(status=status)
    body = msgspec.json.encode(answer)
    return web.Response(body=body, status=status, content_type="application/json")
