"""One daemon with many sessions, many writers and many readers."""

import asyncio
import statistics
import struct
import time
from contextlib import AsyncExitStack
from functools import partial

from benchmarks.bench import timed
from benchmarks.report import amount, growth, report, row, verdict
from benchmarks.serving import for_each, midturn_serve, p99, text_of_turn
from midturn.testing import Reply
from tests.support.waiting import eventually

IDLE, STREAMING, RATE = 10_000, 1_000, 20
TURN_SECONDS, PROBE_PAUSE = 25, 0.005
WORDS = ["word "] * (RATE * TURN_SECONDS)


async def run(bench):
    async with midturn_serve(bench) as daemon:
        await for_each(range(IDLE), lambda _: daemon.create(bench.project))
        sessions = await for_each(range(STREAMING), lambda _: daemon.create(bench.project))
        await streaming(bench, daemon, sessions)
        await sharing(bench, daemon, sessions)
    async with midturn_serve(bench) as daemon:
        await growing(bench, daemon)


def changes(sessions, name):
    return [("PATCH", f"{each}/config", {"model": f"chat/{name}"}) for each in sessions]


async def streaming(bench, daemon, sessions):
    everyone = asyncio.Barrier(STREAMING + 1)

    async def respond(_):
        place = await everyone.wait()
        await asyncio.sleep(place / STREAMING)  # or all their deltas would come in step
        return Reply(WORDS, delay=1 / RATE)

    async def ended(session):
        status = await daemon.call("GET", session)
        return status["phase"] == "idle" and status["updated"]

    bench.server.respond = respond
    await daemon.latencies(changes(sessions, "warm"))
    idle = await daemon.latencies(changes(sessions, "idle"), PROBE_PAUSE)
    await for_each(sessions, lambda each: daemon.call("POST", f"{each}/prompts", {"text": "go"}))
    await everyone.wait()
    began = time.time()
    await asyncio.sleep(1)
    cpu = daemon.cpu()
    seconds = await timed(
        probing := asyncio.create_task(daemon.latencies(changes(sessions, "loaded"), PROBE_PAUSE))
    )
    busy, loaded = (daemon.cpu() - cpu) / seconds, probing.result()
    ends = [await eventually(partial(ended, each)) for each in sessions]
    assert min(ends) > began + 1 + seconds, "the load ended before the probes; is the machine busy?"
    for session in sessions:
        entries = (await daemon.call("GET", f"{session}/entries"))["items"]
        assert sum("".join(WORDS) in str(entry) for entry in entries) == 1

    rate = len(WORDS) / (statistics.median(ends) - began - 0.5)
    peak = daemon.mib("VmHWM")
    row(
        f"peak memory, {STREAMING:,} streaming and {IDLE:,} idle",
        amount(peak, "MiB"),
        "",
        "",
        verdict(peak, 300, " MiB"),
    )
    row(f"deltas a second to a session, of {RATE} asked", f"{rate:.1f}", "", "", "")
    row("daemon CPU meanwhile, of one core", f"{busy:.0%}", "", "", "")
    report(
        "reconfigure under that load, p50",
        "ms",
        {"midturn": statistics.median(loaded), "idle": statistics.median(idle)},
    )
    report(
        "reconfigure under that load, p99",
        "ms",
        {"midturn": p99(loaded), "idle": p99(idle)},
        {"idle": 10},
    )


async def sharing(bench, daemon, sessions):
    def commits():
        """SQLite counts them in the header of its WAL index."""
        [index] = bench.settings.parent.glob("*-shm")
        return struct.unpack_from("I", index.read_bytes(), 8)[0]

    for clients in (1, 16, 256):
        writes = changes(sessions, f"by-{clients}")
        before = commits()
        seconds = await timed(for_each(writes, lambda write: daemon.call(*write), clients))
        shared = f"{len(writes) / (commits() - before):.1f} a commit"
        row(
            f"changes a second, from {clients} at once",
            f"{len(writes) / seconds:,.0f}",
            shared,
            "",
            "",
        )


async def growing(bench, daemon):
    async def cpu(work):
        before = daemon.cpu()
        await work
        return daemon.cpu() - before

    async def create(count):
        return await cpu(for_each(range(count), lambda _: daemon.create(bench.project)))

    async def watched(count):
        session, words = await daemon.create(bench.project), WORDS[:40]
        bench.server.script(Reply(words, delay=1 / RATE))
        async with AsyncExitStack() as stack:
            path = f"{session}/events"
            readers = [await stack.enter_async_context(daemon.events(path)) for _ in range(count)]
            await daemon.call("POST", f"{session}/prompts", {"text": "go"})
            used = await cpu(texts := asyncio.gather(*map(text_of_turn, readers)))
        assert set(texts.result()) == {"".join(words)}
        return used

    await watched(1)
    await growth("daemon CPU, a reply of 40 deltas to {:,} readers", 1_000, watched)
    await growth("daemon CPU, creating {:,} sessions", 10_000, create)
