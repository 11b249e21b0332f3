"""Many processes on one session, many sessions in one process, and a long time."""

import asyncio
import gc
import os
import sys
import time
from pathlib import Path

import pytest

import midturn
from midturn.testing import Call, Hold, ModelServer, Reply
from tests.promises.size import size
from tests.promises.stage import is_summary
from tests.support.cli import started
from tests.support.processes import descendants
from tests.support.sessions import LS, ask, held_turn, stored_events, until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300 + size("SECONDS", 0))]

PROCESSES, SESSIONS = 20, 200


@pytest.mark.parametrize("owned", [True, False], ids=["in a turn", "with no owner"])
async def test_twenty_processes_change_one_session_one_at_a_time(
    owned, runtime, session, server, pytestconfig
):
    changes = size("CHANGES", 2)
    if owned:
        turn, hold = await held_turn(session, server)
    else:
        await session.close()
    crowd = {
        "program": (sys.executable, "-m", "tests.promises.crowd"),
        "cwd": pytestconfig.rootpath,
    }
    async with started(session.id, PROCESSES, changes, **crowd) as process:
        out, err = await process.communicate()
    assert process.returncode == 0, err.decode()

    receipts = sorted((int(n), model) for n, model in map(str.split, out.decode().splitlines()))
    assert [revision for revision, _ in receipts] == [*range(1, PROCESSES * changes + 1)]
    session = await runtime.resume(session.id)
    events = await stored_events(session, "config_changed")
    assert [(event.revision, event.changes["model"].value) for event in events] == receipts
    if owned:
        hold.release()
        await turn.result()
    else:
        await ask(session)
    assert f"chat/{server.requests[-1].model}" == receipts[-1][1]


async def test_two_hundred_sessions_change_at_once_and_touch_no_other(runtime, server, project):
    hold = Hold()

    def respond(request):
        write = Call("write", {"path": request.messages[0].text, "content": "x"})
        return "done" if request.results else Reply("on it", calls=[write], hold=hold)

    async def live(number):
        session = await runtime.create(project, model="anthro/alpha", permission="workspace")
        turn = await session.prompt(str(number))
        await hold.reached(SESSIONS)
        await session.reconfigure(
            model=f"chat/{number}", permission=("auto", "read-only")[number % 2]
        )
        await changed.wait()
        hold.release()
        await turn.result()

    server.respond, changed = respond, asyncio.Barrier(SESSIONS)
    await asyncio.gather(*map(live, range(SESSIONS)))
    later = server.requests[SESSIONS:]
    assert sorted(int(request.model) for request in later) == [*range(SESSIONS)]
    assert all(request.model == request.messages[0].text for request in later)
    assert sorted(int(file.name) for file in project.iterdir()) == [*range(0, SESSIONS, 2)]


def footprint():
    gc.collect()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return {
        "kilobytes": pages * os.sysconf("SC_PAGESIZE") // 1024,
        "objects": len(gc.get_objects()),
        "descriptors": len(list(Path("/proc/self/fd").iterdir())),
        "processes": len(descendants(os.getpid())),
        "tasks": len(asyncio.all_tasks()),
    }


# A pool of threads or connections may still gain a member late.
SLACK = {"kilobytes": 8192, "objects": 2000, "descriptors": 16, "processes": 0, "tasks": 4}


async def test_a_long_run_has_flat_memory_descriptors_and_processes(keepers, tmp_path, project):
    def respond(request):
        if is_summary(request):
            return "so far"
        assert not request.results or request.results[-1].text.strip() == "started"
        if "<hang>" in request.messages[-1].text:
            return Reply(["stuck"], hold=Hold())
        work = [LS, Call("bash", {"command": "sleep 600 >/dev/null 2>&1 & echo started"})]
        return Reply("on it", "hmm", work) if "<work>" in request.messages[-1].text else "done"

    async def exercise(session, round_):
        turn = await session.prompt("<work>")
        model = ("anthro", "responses", "chat", "gem")[round_ % 4] + "/alpha"
        await (await other.resume(session.id)).reconfigure(model=model)
        await session.append("a note")
        await turn.result()
        await session.reconfigure(agent=("native", "nimble")[round_ % 2], model=model)
        turn = await session.prompt("<hang>")
        await until(session, "text_delta", turn.after)
        await session.abort()
        await session.compact()
        await session.reload()

    async def visit(round_):
        session = await create()
        await exercise(session, round_)
        await session.close()

    def create():
        return runtime.create(
            project, policy={"keep_tokens": 0}, model="chat/alpha", permission="auto"
        )

    # A strict server would remember every prompt, for its cache.
    async with ModelServer(strict=False, record=False) as server:
        server.respond = respond
        (home := tmp_path / "home").mkdir()
        (home / "settings.toml").write_text(server.settings())
        async with midturn.open(home=home) as runtime, midturn.open(home=home) as other:
            lasting, samples, seconds = await create(), [], size("SECONDS", 0)
            end, round_ = time.monotonic() + seconds, 0
            while round_ < 16 or time.monotonic() < end:
                await asyncio.gather(exercise(lasting, round_), visit(round_), visit(round_ + 1))
                round_ += 1
                if round_ % 4 == 0:
                    samples.append(footprint())

    warm, last = samples[len(samples) // 4], samples[-1]
    print(f"{round_:,} rounds in {seconds} s; once warm {warm}; at the end {last}")
    assert {key: last[key] - warm[key] for key in last if last[key] - warm[key] > SLACK[key]} == {}
