"""Putting an answer on the wire, with its holds, delays and faults."""

import asyncio
from itertools import chain

from aiohttp import web

from midturn.testing.apis.wire import Frames
from midturn.testing.script import Fault, Reply

_SLICE = 1 << 20


async def deliver(
    http: web.Request, frames: Frames, reply: Reply, *, streaming: bool
) -> web.StreamResponse:
    """Send each frame as one HTTP chunk."""
    hold, fault = reply.hold, reply.fault
    if hold and (hold.before_first_byte or not streaming):
        await hold.wait()
        hold = None
    content_type = "text/event-stream" if streaming else "application/json"
    response = web.StreamResponse(headers={"content-type": content_type})
    await response.prepare(http)
    if not (streaming and (reply.text or reply.calls or (reply.thinking and not reply.redacted))):
        frames = chain([None], frames)  # with no delta to follow, the pause comes first
    sent = 0
    for frame in frames:
        if frame is None:
            if hold:
                await hold.wait()
                hold = None
            if reply.delay:
                await asyncio.sleep(reply.delay)
            if not fault or fault.at is not None:
                continue
            frame, offset = b"", 0
        elif fault and fault.at is not None and fault.at < sent + len(frame):
            offset = fault.at - sent
        else:
            await response.write(frame)
            sent += len(frame)
            continue
        await response.write(frame[:offset])
        if not await _inflict(fault, http, response):
            return response
        await response.write(frame[offset:])
        fault = None
    return response


async def _inflict(fault: Fault, http: web.Request, response: web.StreamResponse) -> bool:
    """Carry out a fault, and return whether the reply goes on."""
    if fault.kind == "stall":
        await asyncio.Event().wait()
    elif fault.kind == "cut" and http.transport:
        http.transport.close()
    for start in range(0, len(fault.data), _SLICE):
        await response.write(fault.data[start : start + _SLICE])
    return fault.kind == "insert"
