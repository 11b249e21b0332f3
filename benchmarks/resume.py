"""From starting the command on a long session, to its first request reaching the model."""

import time
from functools import partial

from benchmarks.bench import MIDTURN
from benchmarks.histories import history, last_answer, store
from benchmarks.peers import pi
from benchmarks.report import medians, report


async def run(bench):
    run_pi = pi.set_up(bench)

    async def to_first_request(program, last):
        arrived = []

        def note(request):
            arrived.append(time.monotonic())
            assert last in request.raw
            return "done"

        bench.server.script(note)
        result = await program()
        return arrived[0] - result.began

    contenders = {}
    for size, kept in [(1_000, 100), (100_000, 100), (10_000, None)]:
        name, file = f"long-{size}", bench.folder / f"long-{size}.jsonl"
        await store(bench, name, history(size, kept))
        await bench.measure(MIDTURN, "export", name, "-o", file)
        programs = {
            "midturn": partial(bench.measure, MIDTURN, "run", "--session", name, "go"),
            "Pi": partial(run_pi, "--session", file, "-p", "go"),
        }
        last = last_answer(size).encode()
        contenders |= {(size, n): partial(to_first_request, p, last) for n, p in programs.items()}
    seconds = medians(await bench.in_turn(contenders), float)

    def at(size):
        return {name: value for (of, name), value in seconds.items() if of == size}

    report("1,000 entries, compacted to 100", "s", at(1_000))
    figures, targets = (
        at(100_000) | {"at 1,000": at(1_000)["midturn"]},
        {"Pi": 0.25, "at 1,000": 1.2},
    )
    report("100,000 entries, compacted to 100", "s", figures, targets)
    report("10,000 entries, not compacted", "s", at(10_000), {"Pi": 0.5})
