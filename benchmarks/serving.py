"""Daemons on loopback, ours or a peer's, and what they use."""

import asyncio
import http.client
import json
import os
import signal
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import aclosing, asynccontextmanager, closing, suppress
from multiprocessing import get_context
from pathlib import Path

import aiohttp

from benchmarks.bench import MIDTURN
from tests.support.daemons import frames, token
from tests.support.postgres import free_port

PATIENCE_SECONDS = 120


class Daemon:
    def __init__(self, pid, port, client, start_seconds):
        self.pid, self.port, self.client, self.start_seconds = pid, port, client, start_seconds
        self.url = f"http://127.0.0.1:{port}"

    def cpu(self):
        """Seconds, over all its threads and none of its children."""
        return time.clock_gettime(~self.pid << 3 | 2)  # what clock_getcpuclockid(3) gives

    def mib(self, field="VmRSS"):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) / 1024

    async def call(self, method, path, body=None):
        async with self.client.request(method, path, json=body) as response:
            answer = await response.read()
            assert response.ok, (path, answer)
            return json.loads(answer or "null")

    @asynccontextmanager
    async def events(self, path):
        async with self.client.get(path) as response:
            response.raise_for_status()
            async with aclosing(data async for _, data in frames(response)) as events:
                yield events

    async def latencies(self, requests, pause=0):
        """Milliseconds for each, timed in a process that has nothing else to do."""
        arguments = self.port, dict(self.client.headers), requests, pause
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return await asyncio.wrap_future(pool.submit(time_requests, *arguments))


class Midturn(Daemon):
    async def create(self, cwd, **config):
        """Gives the session's path."""
        status = await self.call("POST", "/v1/sessions", {"cwd": str(cwd), "config": config})
        return f"/v1/sessions/{status['id']}"


def time_requests(port, headers, requests, pause):
    headers, taken = headers | {"Content-Type": "application/json"}, []
    with closing(http.client.HTTPConnection("127.0.0.1", port, PATIENCE_SECONDS)) as connection:
        for method, path, body in requests:
            began = time.perf_counter()
            connection.request(method, path, json.dumps(body).encode(), headers)
            answer = (response := connection.getresponse()).read()
            taken.append((time.perf_counter() - began) * 1e3)
            assert response.status < 300, (path, answer)
            time.sleep(pause)
    return taken


async def text_of_turn(events):
    parts = []
    async for event in events:
        if event["type"] == "turn_end":
            return "".join(parts)
        if event["type"] == "text_delta":
            parts.append(event["text"])
    raise AssertionError("the stream ended before the turn")


async def for_each(items, work, at_once=64):
    """The results of `work(item)`, in order."""
    room = asyncio.Semaphore(at_once)

    async def one(item):
        async with room:
            return await work(item)

    return await asyncio.gather(*map(one, items))


@asynccontextmanager
async def serving(bench, command, health, env=None, headers=None, kind=Daemon):
    port = free_port()
    async with aiohttp.ClientSession(
        f"http://127.0.0.1:{port}", headers=headers, connector=aiohttp.TCPConnector(limit=0)
    ) as client:
        began = time.monotonic()
        child = await asyncio.create_subprocess_exec(
            *(*command, "--port", str(port)),
            cwd=bench.project,
            env=bench.env | (env or {}),
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            while not await _healthy(client, health):
                assert child.returncode is None and time.monotonic() < began + PATIENCE_SECONDS
                await asyncio.sleep(0.005)
            yield kind(child.pid, port, client, time.monotonic() - began)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            await child.wait()


async def _healthy(client, path):
    with suppress(aiohttp.ClientError, TimeoutError):
        async with asyncio.timeout(0.25), client.get(path) as response:
            return response.ok


def midturn_serve(bench, *arguments):
    headers = {"Authorization": f"Bearer {token()}"}
    return serving(bench, (MIDTURN, "serve", *arguments), "/health", headers=headers, kind=Midturn)
