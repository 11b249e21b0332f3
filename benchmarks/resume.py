"""From starting the command on a long session, to its first request reaching the model."""

import time
from functools import partial

from benchmarks.bench import MIDTURN, medians, report
from benchmarks.histories import history, store
from benchmarks.peers import pi


async def run(bench):
    run_pi = pi.set_up(bench)

    async def to_first_request(program, last_answer):
        arrived = []

        def note(request):
            arrived.append(time.monotonic())
            assert last_answer in request.raw
            return "done"

        bench.server.script(note)
        result = await program()
        return arrived[0] - result.began

    for size, kept in [(1_000, 100), (100_000, 100), (10_000, None)]:
        name, file = f"long-{size}", bench.folder / f"long-{size}.jsonl"
        await store(bench, name, history(size, kept))
        await bench.measure(MIDTURN, "export", name, "-o", file)
        programs = {
            "midturn": partial(bench.measure, MIDTURN, "run", "--session", name, "go"),
            "Pi": partial(run_pi, "--session", file, "-p", "go"),
        }
        last = f"Answer {size // 4 - 1}:".encode()
        results = await bench.in_turn(
            {n: partial(to_first_request, p, last) for n, p in programs.items()}
        )
        shape = f"compacted to {kept}" if kept else "not compacted"
        report(f"resume {size:,} entries, {shape}", "s", medians(results, float))
