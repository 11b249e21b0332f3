"""How the `mcp` client reaches a server."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping

import anyio
import httpx2
from mcp import types
from mcp.client._transport import TransportStreams
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from midturn.core.errors import LimitReached
from midturn.process.child import Child
from midturn.process.lines import read_lines

HTTP_TIMEOUT = httpx2.Timeout(30, read=None)  # each call has a deadline of its own
EXIT_WAIT = 0.5  # seconds


@contextlib.asynccontextmanager
async def over_http(url: str, headers: Mapping[str, str]) -> AsyncIterator[TransportStreams]:
    async with (
        httpx2.AsyncClient(headers=headers, timeout=HTTP_TIMEOUT) as http,
        streamable_http_client(url, http_client=http, keep_open_on_network_error=True) as streams,
    ):
        yield streams


@contextlib.asynccontextmanager
async def over_pipes(child: Child) -> AsyncIterator[TransportStreams]:
    """The package's own stdio transport starts a process that would outlive a `kill -9` of ours."""
    arrive, arrivals = anyio.create_memory_object_stream[SessionMessage | Exception]()
    depart, departures = anyio.create_memory_object_stream[SessionMessage]()

    async def receive() -> None:
        with arrive, contextlib.suppress(LimitReached, anyio.BrokenResourceError, TimeoutError):
            async for lines in read_lines(child.stdout):
                for line in lines:
                    with contextlib.suppress(ValueError):  # servers print banners too
                        message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
                        await arrive.send(SessionMessage(message))
            await asyncio.wait_for(child.wait(), EXIT_WAIT)  # so that the error can say why

    async def send() -> None:
        async for outgoing in departures:
            text = outgoing.message.model_dump_json(by_alias=True, exclude_unset=True)
            child.stdin.write(f"{text}\n".encode())

    with arrivals, depart, departures:
        async with anyio.create_task_group() as pumps:
            pumps.start_soon(receive)
            pumps.start_soon(send)
            yield arrivals, depart
            pumps.cancel_scope.cancel()
