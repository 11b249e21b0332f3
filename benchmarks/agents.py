"""A turn of Claude Code or Codex, through midturn and straight through the program's pipes."""

import json
import tomllib
from asyncio.subprocess import PIPE
from contextlib import AsyncExitStack
from functools import partial

import midturn
from benchmarks.bench import timed
from benchmarks.report import medians, report
from midturn.agents.claude.gate import HOOKS
from midturn.agents.claude.wire import ARGUMENTS
from midturn.agents.codex.policy import policy_for
from midturn.agents.codex.user_config import UserConfig
from midturn.settings.home import Home
from midturn.settings.schema import SandboxSettings
from midturn.testing import Call, Reply
from midturn.tools.workspace import Workspace
from tests.support import claude, codex
from tests.support.cli import started

ANSWER = ["word "] * 99 + ["done"]
CONTENT = "What the file says."
SHORT_TURNS_A_RUN = 4


def send(process, frame):
    process.stdin.write(json.dumps(frame).encode() + b"\n")


async def exchange(process, frame, **last):
    """Send a frame, and give the first that comes back with the fields of `last`."""
    send(process, frame)
    async for line in process.stdout:
        if last.items() <= (answer := json.loads(line)).items():
            return answer
        if answer.get("type") == "control_request":  # Claude Code's hook
            response = {"subtype": "success", "request_id": answer["request_id"], "response": {}}
            send(process, {"type": "control_response", "response": response})
    raise AssertionError("the agent ended")


async def drive_claude(process, model, **settings):
    async def turn():
        prompt = {"type": "user", "message": {"role": "user", "content": "go"}}
        return (await exchange(process, prompt, type="result"))["result"]

    for request in (
        {"subtype": "initialize", **settings},
        {"subtype": "set_model", "model": model},
    ):
        frame = {"type": "control_request", "request_id": "1", "request": request}
        await exchange(process, frame, type="control_response")
    return turn


async def drive_codex(process, model, **settings):
    def request(method, **params):
        return {"id": 1, "method": method, "params": params}

    async def turn():
        start = request("turn/start", threadId=thread, input=[{"type": "text", "text": "go"}])
        ended = await exchange(process, start, method="turn/completed")
        return ended["params"]["turn"]["items"][-1]["text"]

    hello = {"clientInfo": {"name": "b", "version": "0"}, "capabilities": {"experimentalApi": True}}
    await exchange(process, request("initialize", **hello), id=1)
    made = await exchange(process, request("thread/start", model=model, **settings), id=1)
    thread = made["result"]["thread"]["id"]
    return turn


def our_codex_settings(bench):
    """A sandbox that hides secrets, which Codex's own `read-only` does not."""
    workspace = Workspace(
        bench.project,
        session_id="direct",
        home=Home.find(bench.env),
        environ=bench.env,
        settings=SandboxSettings(),
        key_variables=frozenset(),
    )
    policy = policy_for("read-only", workspace, bench.folder, UserConfig(), ())
    return {"config": policy.config, **policy.modes["read-only"].params()}


async def run(bench):
    (file := bench.project / "file.txt").write_text(CONTENT)
    read = Call("Read", {"file_path": str(file)})
    drivers = {"direct": drive_claude, "our hook": partial(drive_claude, hooks=HOOKS)}
    await compare(bench, claude.RIG, ARGUMENTS, drivers, read)
    drivers = {
        "direct": partial(drive_codex, sandbox="read-only"),
        "our sandbox": partial(drive_codex, **our_codex_settings(bench)),
    }
    await compare(bench, codex.RIG, ["app-server"], drivers, codex.RIG.run("cat file.txt"))


async def compare(bench, rig, arguments, drivers, read):
    server, model = bench.server, next(iter(rig.models))

    async def ours():
        return (await (await session.prompt("go")).result()).text

    def has_read(request):
        assert CONTENT in request.results[-1].text
        return Reply(ANSWER)

    async def milliseconds(turn, replies):
        server.script(*replies)
        seconds, text = await timed(turn())
        assert text == "".join(ANSWER) and server.unused == 0
        return seconds * 1e3

    bench.configure(rig.settings(server, bench.make(rig.name)))
    async with midturn.open() as runtime, AsyncExitStack() as processes:
        config = {"agent": rig.name, "model": model, "permission": "read-only"}
        session = await runtime.create(bench.project, **config)
        turns = {"midturn": ours}
        for name, drive in drivers.items():
            settings = rig.settings(server, bench.make(f"{rig.name}-{len(turns)}"))
            own = tomllib.loads(settings)["agents"][rig.name]
            how = {"cwd": bench.project, "env": bench.env | own["env"], "stdin": PIPE}
            process = started(*arguments, program=own["command"], limit=2**24, **how)
            turns[name] = await drive(await processes.enter_async_context(process), model)
        for work, replies, times in [
            ("100 deltas in a second", [Reply(ANSWER, delay=0.01)], 1),
            ("100 deltas at once", [Reply(ANSWER)], SHORT_TURNS_A_RUN),
            ("a read, then the same", [Reply(calls=[read]), has_read], SHORT_TURNS_A_RUN),
        ]:
            contenders = {name: partial(milliseconds, t, replies) for name, t in turns.items()}
            results = await bench.in_turn(contenders, bench.runs * times)
            targets = dict.fromkeys(drivers, 1.05)
            report(f"a turn of {rig.name}: {work}", "ms", medians(results), targets)
