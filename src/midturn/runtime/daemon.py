"""A runtime that serves every session of its store over TCP."""

import asyncio
import socket
from collections.abc import Iterable
from urllib.parse import urlsplit

from aiohttp import web

from midturn.core.errors import InvalidInput, NotFound
from midturn.runtime.keeper import Keeper
from midturn.runtime.limits import IDLE_SECONDS
from midturn.runtime.local import LocalRuntime
from midturn.server.app import BACKLOG, Handler, Server, Witness
from midturn.server.client.transport import checked_url
from midturn.server.guard import Guard
from midturn.server.logs import log, log_request
from midturn.server.web.page import WebPage
from midturn.session.tasks import cancel_all, spawn
from midturn.settings.extras import install_command
from midturn.settings.token import read_token


class Daemon:
    """It serves from `start` until its runtime closes."""

    def __init__(
        self,
        runtime: LocalRuntime,
        *,
        host: str = "127.0.0.1",
        port: int = 0,
        advertise: str | None = None,
        allowed_hosts: Iterable[str] = (),
        idle_seconds: float = IDLE_SECONDS,
    ) -> None:
        """`advertise` is how other nodes reach this one."""
        self._here, token = runtime.ownership, read_token(runtime.home)
        advertise = advertise and checked_url(advertise)
        self._listener = _listen(host, port)
        bound, port = self._listener.getsockname()[:2]
        self.url = f"http://[{bound}]:{port}" if ":" in bound else f"http://{bound}:{port}"
        self.address = advertise or self.url
        page = WebPage(token)
        self.sign_in_link = page.link(self.address)
        hosts = [host, bound, str(urlsplit(self.address).hostname), *allowed_hosts]
        self._witnesses: list[Witness] = [log_request]
        self._server = Server(
            self._here.router,
            Guard(token, hosts),
            "anywhere",
            public=page.routes(),
            private=[web.get("/metrics", self._metrics())],
            witnesses=self._witnesses,
        )
        self._keeper = Keeper(self._here, idle_seconds)
        self._chores: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        await self._here.join(self)
        await self._server.start(self._listener)
        self._chores.add(spawn(self._keeper.run()))
        log("started", url=self.url, address=self.address, owner=self._here.owner_id)

    async def drain(self) -> None:
        await cancel_all(self._chores)
        await self._server.drain()

    async def close(self) -> None:
        await self._server.close()
        self._listener.close()
        log("stopped")

    def _metrics(self) -> Handler:
        try:
            from midturn.server.metrics import Metrics
        except ModuleNotFoundError:
            return _no_metrics
        metrics, here = Metrics(), self._here
        self._witnesses.append(metrics.count_request)
        metrics.gauge("sessions", "Sessions in memory", lambda: len(here.sessions))
        metrics.gauge("processes", "Live outside agents", lambda: len(here.services.processes))
        metrics.gauge("readers", "Open event streams", lambda: self._server.readers)
        return metrics.serve


async def _no_metrics(_: web.Request) -> web.Response:
    raise NotFound(f"metrics need prometheus-client: {install_command('metrics')}")


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InvalidInput(f"cannot listen on {host[:80]} port {port}: {cause}") from None
