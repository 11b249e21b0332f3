"""Writes a stream of events to one reader, as server-sent events."""

import asyncio
import time
from contextlib import aclosing, suppress

import msgspec
from aiohttp import web

from midturn.core.errors import MidturnError
from midturn.core.events import Delta
from midturn.server.routes import HEARTBEAT_SECONDS, Stream
from midturn.server.shapes import Closed

MEDIA_TYPE = "text/event-stream"
FULL_BYTES = 2**16
PACE_SECONDS = 0.004  # deltas that come faster than this are left to merge

_HEADERS = {"Content-Type": MEDIA_TYPE, "Cache-Control": "no-store", "X-Accel-Buffering": "no"}
_encode = msgspec.json.Encoder().encode


class Relay:
    """One task gathers frames and another writes them, so all that is ready goes in one write."""

    def __init__(self, stream: Stream) -> None:
        self._frames = bytearray()
        self._stirred, self._emptied = asyncio.Event(), asyncio.Event()
        self._gathering = asyncio.create_task(self._gather(stream))
        self._gathering.add_done_callback(lambda _: self._stirred.set())
        self._beat()

    async def serve(self, request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers=_HEADERS)
        try:
            with suppress(ConnectionError):
                await response.prepare(request)
                while self._frames or not self._gathering.done():
                    if not self._frames:
                        self._stirred.clear()
                        await self._stirred.wait()
                        continue
                    frames, self._frames = self._frames, bytearray()
                    self._emptied.set()
                    await response.write(frames)
                self._gathering.result()
        finally:
            self._heartbeat.cancel()
            self._gathering.cancel()
        return response

    def _beat(self) -> None:
        if not self._frames:
            self._frames += b":\n\n"
            self._stirred.set()
        self._heartbeat = asyncio.get_running_loop().call_later(HEARTBEAT_SECONDS, self._beat)

    async def _gather(self, stream: Stream) -> None:
        last_delta = 0.0
        with suppress(MidturnError):  # the reader learns why when it comes back
            async with aclosing(stream):
                async for event in stream:
                    if not isinstance(event, Delta | Closed):
                        self._frames += b"id: %d\n" % event.seq
                    self._frames += b"data: %b\n\n" % _encode(event)
                    self._stirred.set()
                    if len(self._frames) > FULL_BYTES:
                        self._emptied.clear()
                        await self._emptied.wait()
                    elif isinstance(event, Delta):
                        if time.monotonic() - last_delta < PACE_SECONDS:
                            await asyncio.sleep(PACE_SECONDS)
                        last_delta = time.monotonic()
