"""One daemon with many sessions, many writers and many readers."""

import asyncio
import statistics
import struct
import time
from contextlib import AsyncExitStack
from functools import partial

from benchmarks.bench import timed
from benchmarks.report import amount, growth, report, row, verdict
from benchmarks.serving import for_each, midturn_serve, text_of_turn
from midturn.testing import Reply

IDLE, STREAMING, RATE = 10_000, 1_000, 20
TURN_SECONDS, PROBE_PAUSE = 25, 0.005
WORDS = ["word "] * (RATE * TURN_SECONDS)


async def run(bench):
    async with midturn_serve(bench) as daemon:
        create = partial(for_each, work=lambda _: daemon.create(bench.project))
        await create(range(IDLE))
        sessions = await create(range(STREAMING))
        await streaming(bench, daemon, sessions)
        await sharing(bench, daemon, sessions)
    async with midturn_serve(bench) as daemon:
        await growing(bench, daemon)


def changes(sessions, name):
    return [("PATCH", f"{each}/config", {"model": f"chat/{name}"}) for each in sessions]


async def heard(stack, daemon, sessions):
    """Attach a reader to each, and give the future of the texts of their next turns."""
    readers = [await stack.enter_async_context(daemon.events(f"{s}/events")) for s in sessions]
    return asyncio.gather(*map(text_of_turn, readers))


async def streaming(bench, daemon, sessions):
    everyone = asyncio.Barrier(STREAMING + 1)

    async def respond(_):
        place = await everyone.wait()
        await asyncio.sleep(place / STREAMING)  # or all their deltas would come in step
        return Reply(WORDS, delay=1 / RATE)

    bench.server.respond = respond
    await daemon.latencies(changes(sessions, "warm"))
    idle = await daemon.latencies(changes(sessions, "idle"), PROBE_PAUSE)
    async with AsyncExitStack() as stack:
        texts = await heard(stack, daemon, sessions)
        await for_each(sessions, lambda s: daemon.call("POST", f"{s}/prompts", {"text": "go"}))
        await everyone.wait()
        await asyncio.sleep(1)  # by when the last has begun
        began, cpu = time.monotonic(), daemon.cpu()
        loaded = await daemon.latencies(changes(sessions, "loaded"), PROBE_PAUSE)
        in_time = time.monotonic() < began + TURN_SECONDS - 1
        assert set(await texts) == {"".join(WORDS)}
        seconds, cpu = time.monotonic() - began, daemon.cpu() - cpu
    assert in_time, "the probes outlasted the load; is the machine busy?"

    peak, work = daemon.mib("VmHWM"), f"{STREAMING:,} streaming to a reader each, {IDLE:,} idle"
    row(f"{work}: peak memory", amount(peak, "MiB"), "", "", verdict(peak, 300, " MiB"))
    row(f"deltas a second that each reader got, of {RATE}", f"{len(WORDS) / seconds:.1f}")
    row("daemon CPU meanwhile, of one core", f"{cpu / seconds:.0%}")
    for percent, target in [(50, None), (99, {"idle": 10})]:
        both = {"midturn": loaded, "idle": idle}
        figures = {name: statistics.quantiles(ms, n=100)[percent - 1] for name, ms in both.items()}
        report(f"reconfigure meanwhile, p{percent}", "ms", figures, target)


async def sharing(bench, daemon, sessions):
    def commits():
        """SQLite counts them in the header of its WAL index."""
        [index] = bench.settings.parent.glob("*-shm")
        return struct.unpack_from("I", index.read_bytes(), 8)[0]

    for clients in (1, 16, 256):
        writes, before = changes(sessions, f"by-{clients}"), commits()
        seconds, _ = await timed(for_each(writes, lambda write: daemon.call(*write), clients))
        rate, shared = len(writes) / seconds, len(writes) / (commits() - before)
        row(f"changes a second, {clients} at a time", f"{rate:,.0f}", f"{shared:.1f} a commit")


async def growing(bench, daemon):
    async def create(count):
        before = daemon.cpu()
        await for_each(range(count), lambda _: daemon.create(bench.project))
        return daemon.cpu() - before

    async def watched(count):
        session, words = await daemon.create(bench.project), WORDS[:40]
        bench.server.script(Reply(words, delay=1 / RATE))
        async with AsyncExitStack() as stack:
            texts, before = await heard(stack, daemon, [session] * count), daemon.cpu()
            await daemon.call("POST", f"{session}/prompts", {"text": "go"})
            assert set(await texts) == {"".join(words)}
            return daemon.cpu() - before

    await watched(1)
    await growth("daemon CPU, a reply of 40 deltas to {:,} readers", 1_000, watched)
    await growth("daemon CPU, creating {:,} sessions", 10_000, create)
