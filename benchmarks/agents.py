"""A turn of Claude Code or Codex, through midturn and straight through the program's pipes."""

import json
import tomllib
from contextlib import asynccontextmanager
from functools import partial

import midturn
from benchmarks.bench import timed
from benchmarks.report import medians, report
from midturn.agents.claude.wire import ARGUMENTS
from midturn.testing import Call, Reply
from tests.support import claude, codex
from tests.support.cli import started

ANSWER = ["word "] * 99 + ["done"]
TURNS_A_RUN = 4


class Pipes:
    def __init__(self, process):
        self.process = process

    async def exchange(self, frame, last):
        """Send a frame, and give the first that comes back with the fields of `last`."""
        self.process.stdin.write(json.dumps(frame).encode() + b"\n")
        while (
            not last.items() <= (answer := json.loads(await self.process.stdout.readline())).items()
        ):
            pass
        return answer


async def drive_claude(pipes, cwd, model):
    async def turn():
        prompt = {"type": "user", "message": {"role": "user", "content": "go"}}
        return (await pipes.exchange(prompt, {"type": "result"}))["result"]

    request = {"subtype": "set_model", "model": model}
    await pipes.exchange(
        {"type": "control_request", "request_id": "1", "request": request},
        {"type": "control_response"},
    )
    return turn


async def drive_codex(pipes, cwd, model):
    async def request(method, last=None, **params):
        return await pipes.exchange(
            {"id": method, "method": method, "params": params}, last or {"id": method}
        )

    async def turn():
        prompt, last = [{"type": "text", "text": "go"}], {"method": "turn/completed"}
        ended = await request("turn/start", last, threadId=thread["id"], input=prompt)
        return ended["params"]["turn"]["items"][-1]["text"]

    await request("initialize", clientInfo={"name": "benchmark", "version": "0"})
    thread = (await request("thread/start", cwd=cwd, model=model, sandbox="read-only"))["result"][
        "thread"
    ]
    return turn


@asynccontextmanager
async def directly(bench, rig, arguments, drive):
    table = tomllib.loads(rig.settings(bench.server, bench.make(f"{rig.name}-direct")))
    agent = table["agents"][rig.name]
    how = {"program": agent["command"], "cwd": bench.project, "env": bench.env | agent["env"]}
    async with started(*arguments, stdin=-1, limit=2**24, **how) as process:
        yield await drive(Pipes(process), str(bench.project), next(iter(rig.models)))


async def run(bench):
    (file := bench.project / "file.txt").write_text("What the file says.\n")
    agents = [
        (
            "Claude Code",
            claude.RIG,
            ARGUMENTS,
            drive_claude,
            Call("Read", {"file_path": str(file)}),
        ),
        ("Codex", codex.RIG, ["app-server"], drive_codex, codex.RIG.run("cat file.txt")),
    ]

    def has_read(request):
        assert not request.results[-1].is_error and "What the file says." in request.text + str(
            request.results
        )
        return Reply(ANSWER)

    async def scripted(turn, *replies):
        bench.server.script(*replies)
        assert await turn() == "".join(ANSWER) and bench.server.unused == 0

    async def ours(session):
        return (await (await session.prompt("go")).result()).text

    for title, rig, arguments, drive, read in agents:
        bench.configure(rig.settings(bench.server, bench.make(rig.name)))
        config = {"agent": rig.name, "model": next(iter(rig.models)), "permission": "read-only"}
        async with midturn.open() as runtime, directly(bench, rig, arguments, drive) as direct:
            turns = {
                "midturn": partial(ours, await runtime.create(bench.project, **config)),
                "direct": direct,
            }
            for work, replies in {
                "answers": [Reply(ANSWER)],
                "reads a file and answers": [Reply(calls=[read]), has_read],
            }.items():
                contenders = {
                    name: lambda t=turn, r=replies: timed(scripted(t, *r))
                    for name, turn in turns.items()
                }
                results = await bench.in_turn(contenders, bench.runs * TURNS_A_RUN)
                report(
                    f"{title} {work}", "ms", medians(results, lambda s: s * 1e3), {"direct": 1.05}
                )
