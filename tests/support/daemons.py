"""Daemons for tests: one in the test's own process, or real ones that can be killed."""

import asyncio
import json
import os
import signal
from collections import defaultdict
from contextlib import asynccontextmanager, closing, suppress

import aiohttp
import pytest

import midturn
from midturn.runtime.daemon import Daemon
from midturn.settings.home import Home
from midturn.settings.token import read_token
from tests.support.cli import PROGRAM


def token():
    return read_token(Home.find(os.environ))


@asynccontextmanager
async def serving(limits=None, **options):
    """A daemon in this process, and its runtime."""
    async with midturn.open(**limits or {}) as runtime:
        daemon = Daemon(runtime, **options)
        await daemon.start()
        yield daemon, runtime


def http_to(url):
    """A client that shares no code with midturn's."""
    headers = {"Authorization": f"Bearer {token()}"}
    return aiohttp.ClientSession(url, headers=headers, connector=aiohttp.TCPConnector(limit=0))


async def frames(response):
    """Each server-sent event, as its id and its data."""
    while frame := await response.content.readuntil(b"\n\n"):
        fields = dict(line.split(": ", 1) for line in frame.decode().split("\n") if ": " in line)
        if fields:
            yield fields.get("id"), json.loads(fields["data"])


class Process:
    """`midturn serve`."""

    def __init__(self, child, url, log):
        self.child, self.url, self._log = child, url, log
        self.port = url.rpartition(":")[2]

    def log(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]

    def send(self, number):
        self.child.send_signal(number)

    async def stop(self, number=signal.SIGTERM):
        self.send(number)
        return await self.child.wait()


@pytest.fixture
async def start_daemon(home, tmp_path_factory):
    children = []

    async def start(*arguments, port=0, environ=None):
        folder = tmp_path_factory.mktemp("daemon")
        with (log := folder / "log").open("w") as errors:
            child = await asyncio.create_subprocess_exec(
                *(*PROGRAM, "serve", "--port", str(port), *arguments),
                stdout=asyncio.subprocess.PIPE,
                stderr=errors,
                cwd=folder,
                env=os.environ | (environ or {}),
            )
        children.append(child)
        line = (await child.stdout.readline()).decode()
        assert line.startswith("Listening on "), log.read_text()
        return Process(child, line.split()[-1], log)

    yield start
    for child in children:
        if child.returncode is None:
            child.kill()
        await child.communicate()


class Balancer:
    """Spreads connections over daemons in turn. While it has none, a connection waits."""

    def __init__(self, *urls, tls=None):
        self._tls = tls
        self._urls, self._ends = list(urls), defaultdict(set)
        self._added = asyncio.Event()

    async def __aenter__(self):
        self._server = await asyncio.start_server(
            self._carry, "127.0.0.1", 0, backlog=1024, ssl=self._tls
        )
        scheme = "https" if self._tls else "http"
        self.url = f"{scheme}://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for url in self._urls.copy():
            self.drop(url)

    def add(self, url):
        self._urls.append(url)
        self._added.set()

    def drop(self, url):
        self._urls.remove(url)
        for end in self._ends.pop(url, ()):
            end.transport.abort()

    async def _carry(self, reader, writer):
        while not self._urls:
            self._added.clear()
            await self._added.wait()
        self._urls.append(url := self._urls.pop(0))
        self._ends[url].add(writer)
        with suppress(OSError, asyncio.CancelledError), closing(writer):
            back, forth = await asyncio.open_connection("127.0.0.1", url.rpartition(":")[2])
            await asyncio.gather(self._copy(reader, forth), self._copy(back, writer))
        self._ends[url].discard(writer)

    async def _copy(self, reader, writer):
        with suppress(OSError), closing(writer):
            while data := await reader.read(2**16):
                writer.write(data)
