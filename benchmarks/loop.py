"""The agent loop, through each program's own command: one answer, many steps, many deltas."""

import sys
from functools import partial
from pathlib import Path

from benchmarks.bench import HERE, MIDTURN
from benchmarks.peers import pi
from benchmarks.report import medians, report
from midturn.testing import Call, Reply

STEPS, DELTAS, LINES = 200, 20_000, 20
TAU = Path(f"{sys.prefix}-tau/bin/python")
LINE = "A line of an ordinary source file, of about this length.\n"


async def run(bench):
    server, run_pi = bench.server, pi.set_up(bench)
    (bench.project / "file.txt").write_text(LINE * LINES)
    programs = {
        "midturn": partial(bench.measure, MIDTURN, "run", "go"),
        "Pi": partial(run_pi, "-p", "go"),
    }
    if TAU.exists():
        tau = (TAU, HERE / "peers/tau_loop.py", server.base_url("openai-chat"), "go")
        programs["tau-ai"] = partial(bench.measure, *tau)

    def all_read(request):
        assert request.raw.count(LINE.strip().encode()) == STEPS * LINES
        return "done"

    async def answer(program, *replies):
        server.script(*replies)
        result = await program()
        assert server.unused == 0 and result.output.rstrip().endswith("done"), result.output[-200:]
        return result

    async def compare(*replies):
        return await bench.in_turn({n: partial(answer, p, *replies) for n, p in programs.items()})

    def each(results, count, scale):
        """The CPU beyond that of one answer, for one of `count`."""
        cpu = medians(results, lambda run: run.cpu)
        return {name: (cpu[name] - base[name]) / count * scale for name in cpu}

    once = await compare("done")
    base = medians(once, lambda run: run.cpu)
    report("one answer, CPU", "s", base, {"Pi": 0.6})
    report("one answer, peak memory", "MiB", medians(once, lambda run: run.mib), {"Pi": 0.4})
    steps = await compare(*[Reply(calls=[Call("read", {"path": "file.txt"})])] * STEPS, all_read)
    report(
        f"a step with `read`, over {STEPS}, CPU",
        "ms",
        each(steps, STEPS, 1e3),
        {"Pi": 0.2, "tau-ai": 0.5},
    )
    report(f"{STEPS} steps, peak memory", "MiB", medians(steps, lambda run: run.mib), {"Pi": 0.4})
    deltas = await compare(Reply(["word "] * (DELTAS - 1) + ["done"]))
    report(f"a delta, over {DELTAS:,}, CPU", "µs", each(deltas, DELTAS, 1e6), {"Pi": 0.5})
