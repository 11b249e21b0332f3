"""Starting a daemon, changing a session from outside, and relaying an agent's stream."""

import asyncio
import json
import shlex
import statistics
from functools import partial
from itertools import cycle

from benchmarks.bench import MIDTURN, PROGRAMS
from benchmarks.peers.daemons import STUB, opencode_serve, rpc, sandbox_agent, sandbox_session
from benchmarks.report import medians, report, row
from benchmarks.serving import midturn_serve, text_of_turn
from tests.support.agents import agent_table
from tests.support.cli import started

REQUESTS, CHUNKS = 200, 5_000
SETTLE_SECONDS = 1


async def run(bench):
    bench.configure(agent_table("stub", STUB, protocol="acp", modes={"ask": True}))
    await starting(bench)
    async with midturn_serve(bench) as ours, sandbox_session(bench) as sandbox:
        await writing(bench, ours, *sandbox)
        await relaying(bench, ours, *sandbox)
    await setting(bench)


async def starting(bench):
    async def start(serve):
        async with serve(bench) as daemon:
            await asyncio.sleep(SETTLE_SECONDS)
            return daemon.start_seconds, daemon.mib()

    daemons = {"midturn": midturn_serve, "opencode": opencode_serve, "sandbox-agent": sandbox_agent}
    results = await bench.in_turn({name: partial(start, s) for name, s in daemons.items()})
    report("daemon start", "s", medians(results, lambda each: each[0]), {"opencode": 0.25})
    report("idle memory", "MiB", medians(results, lambda each: each[1]), {"opencode": 0.25})


async def writing(bench, ours, sandbox, stub):
    async def compare(work, requests):
        async def p50(name):
            return statistics.median(await daemons[name].latencies(requests[name]))

        results = await bench.in_turn({name: partial(p50, name) for name in daemons})
        report(f"{work} over HTTP, p50", "ms", medians(results), {"opencode": 0.5})

    def model(name):
        return {"model": {"providerID": "mock", "id": name}}

    async with opencode_serve(bench) as opencode:
        daemons = {"midturn": ours, "opencode": opencode, "sandbox-agent": sandbox}
        cwd = str(bench.project)
        create = {
            "midturn": ("POST", "/v1/sessions", {"cwd": cwd}),
            "opencode": ("POST", "/api/session", model("m1") | {"location": {"directory": cwd}}),
            "sandbox-agent": ("POST", stub, rpc("session/new", cwd=cwd, mcpServers=[])),
        }
        await compare("create a session", {name: [one] * REQUESTS for name, one in create.items()})
        stored = (await ours.call("GET", "/v1/sessions?limit=10000"))["items"]
        assert len(stored) == min(REQUESTS * (bench.runs + 1), 10_000)

        mine = await ours.create(cwd)
        theirs = f"/api/session/{(await opencode.call(*create['opencode']))['data']['id']}"
        names = ("m1", "m2") * (REQUESTS // 2)
        option = partial(rpc, "session/set_config_option", sessionId="s", configId="model")
        change = {
            "midturn": [("PATCH", f"{mine}/config", {"model": f"chat/{name}"}) for name in names],
            "opencode": [("POST", f"{theirs}/model", model(name)) for name in names],
            "sandbox-agent": [("POST", stub, option(value=name)) for name in names],
        }
        await compare("change the model", change)
        assert (await ours.call("GET", mine))["revision"] == REQUESTS * (bench.runs + 1)
        assert (await opencode.call("GET", theirs))["data"]["model"]["id"] == names[-1]


async def relaying(bench, ours, sandbox, stub):
    session = await ours.create(bench.project, agent="stub")

    async def through_ours(events):
        await ours.call("POST", f"{session}/prompts", {"text": str(CHUNKS)})
        assert (await text_of_turn(events)).split() == [*map(str, range(CHUNKS))]
        return CHUNKS

    async def through_sandbox(events):
        prompt = rpc(
            "session/prompt", sessionId="s", prompt=[{"type": "text", "text": str(CHUNKS)}]
        )
        asking, arrived = asyncio.create_task(sandbox.call("POST", stub, prompt)), 0
        while (frame := await anext(events)).get("id") != prompt["id"]:
            arrived += frame.get("method") == "session/update"
        await asking
        return arrived

    async def burst(daemon, relay, events):
        before = daemon.cpu()
        arrived = await relay(events)
        return (daemon.cpu() - before) / CHUNKS * 1e6, 1 - arrived / CHUNKS

    async with ours.events(f"{session}/events") as mine, sandbox.events(stub) as theirs:
        results = await bench.in_turn(
            {
                "midturn": partial(burst, ours, through_ours, mine),
                "sandbox-agent": partial(burst, sandbox, through_sandbox, theirs),
            }
        )
    work = f"daemon CPU a chunk, {CHUNKS:,} from an ACP agent to a reader"
    report(work, "µs", medians(results, lambda each: each[0]), {"sandbox-agent": 0.5})
    lost = medians(results, lambda each: each[1])
    row("chunks lost", f"{lost['midturn']:.0%}", f"sandbox-agent: {lost['sandbox-agent']:.0%}")


async def setting(bench):
    """Each changes the model of the stub, while another of its processes runs a turn there."""
    acpx = (PROGRAMS / "acpx", "--agent", shlex.join(STUB), "--ttl", "1")

    async def ours(models):
        change = f"model={(model := next(models))}"
        result = await bench.measure(MIDTURN, "set", "busy", change, "--json")
        assert json.loads(result.output)["settings"]["model"]["effective"] == model
        return result

    async def theirs(models):
        result = await bench.measure(*acpx, "set", "model", model := next(models))
        assert model in result.output
        return result

    await bench.measure(*acpx, "sessions", "new")
    turn = ("run", "--agent", "stub", "--name", "busy", "--json", "go")
    how = {"cwd": bench.project, "env": bench.env}
    async with started(*turn, **how) as mine, started("go", program=acpx, **how) as other:
        try:
            for process in (mine, other):
                await process.stdout.readuntil(b"working")
            setters = {"midturn": ours, "acpx": theirs}
            results = await bench.in_turn(
                {n: partial(s, cycle(("m2", "m1"))) for n, s in setters.items()}
            )
        finally:
            await bench.measure(*acpx, "sessions", "close")
    seconds = medians(results, lambda run: run.wall)
    report("`set` on a running session, whole process", "s", seconds, {"acpx": 0.5})
