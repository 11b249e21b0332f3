"""The real program: other processes, signals, pipes and a terminal."""

import asyncio
import os
import signal
import subprocess

import pytest

from midturn.testing import Call, Hold, Reply
from tests.support.cli import PROGRAM, cli, ended, in_terminal, real, started
from tests.support.sessions import WRITE

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_project")]

RUN = ("run", "--name", "a", "--model", "anthro/alpha", "--permission", "workspace", "Mend it")
CHANGE = ("set", "a", "model=responses/beta", "effort=high", "permission=read-only", "--json")


@pytest.fixture
def hold(server, project):
    """In a real repository, a turn reads a file; then its second request stays open."""
    (project / "notes.txt").write_text("the plot")
    for command in ("init -q", "add .", "-c user.name=t -c user.email=t@localhost commit -qm t"):
        subprocess.run(["git", *command.split()], cwd=project, check=True)
    read = Reply("Reading", thinking="hm", calls=[Call("read", {"path": "notes.txt"})])
    server.script(read, Reply("Listing", calls=[Call("ls")], hold=(hold := Hold())))
    return hold


async def assert_the_change_held(server, project, ran):
    assert (ran.code, ran.out) == (0, "I may not write.\n")
    served = [(request.api, request.model, request.effort) for request in server.requests]
    old, new = ("anthropic", "alpha", "medium"), ("openai-responses", "beta", "high")
    assert served == [old, old, new, new]
    after = server.requests[2]
    assert ("Mend it" in after.text, "Reading" in after.text) == (True, True)
    assert "the plot" in after.results[0].text
    assert "read-only" in server.requests[3].results[-1].text
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=project) == b""


async def test_a_change_from_a_second_process_reaches_the_next_request(server, project, hold):
    server.script(Reply(calls=[WRITE]), "I may not write.")
    async with started(*RUN) as running:
        await hold.reached()
        settings = (await real(*CHANGE)).json["settings"]
        assert [each["when"] for each in settings.values()] == ["next_request"] * 2 + ["now"]
        status = (await real("status", "a", "--json")).json
        assert status["in_flight"]["model"] == "anthro/alpha"
        hold.release()
        ran = await ended(running)
    await assert_the_change_held(server, project, ran)
    assert not server.requests[1].aborted
    assert "anthro/alpha · medium  Listing ls()" in (await cli("log", "a")).out
    assert "set: model anthro/alpha -> responses/beta" in ran.err


async def test_a_change_survives_a_kill_straight_after_its_receipt(server, project, hold):
    server.script(Reply(calls=[WRITE]), "I may not write.")
    async with started(*RUN) as running:
        await hold.reached()
        assert (await cli(*CHANGE)).code == 0
        running.kill()
    assert "crashed" in (await cli("sessions")).out
    await assert_the_change_held(server, project, await real("run", "--session", "a", "Go on"))


@pytest.mark.parametrize(
    ("flags", "number", "code"),
    [([], signal.SIGINT, 130), ([], signal.SIGTERM, 143), (["--timeout", "4"], None, 124)],
)
async def test_stopping_aborts_so_that_the_session_resumes(server, hold, flags, number, code):
    async with started(*RUN, "--json", *flags) as running:
        await hold.reached()
        if number:
            running.send_signal(number)
        ran = await ended(running)
    assert (ran.code, ran.events[-1]["outcome"]) == (code, "aborted")
    assert (await cli(*ran.err.rpartition(": midturn ")[2].split())).out == "ok\n"
    assert "the plot" in server.requests[-1].results[0].text


async def test_a_wait_ends_when_the_sessions_owner_dies(hold):
    async with started(*RUN) as running:
        await hold.reached()
        async with started(*CHANGE, "--wait") as waiting:
            await waiting.stdout.readline()
            running.kill()
            assert (await ended(waiting)).code == 0


async def test_an_open_but_silent_stdin_does_not_hold_up_a_prompt():
    ran = await real("run", "hi", stdin=subprocess.PIPE)
    assert (ran.code, ran.out, "stdin was silent" in ran.err) == (0, "ok\n", True)


@pytest.mark.parametrize("arguments", [["run", "--continue", "--json", "hi"], ["log", "a"]])
async def test_a_closed_pipe_is_quiet(arguments):
    await cli(*RUN)
    reading, writing = os.pipe()
    os.close(reading)
    async with started(*arguments, stdout=writing) as process:
        os.close(writing)
        assert (await process.stderr.read(), await process.wait()) == (b"", 141)
    assert (await cli("status", "a", "--json")).json["phase"] == "idle"


async def test_a_stalled_reader_of_events_holds_up_neither_a_change_nor_a_signal(server):
    server.script(Reply("x" * 300_000, calls=[Call("ls")]), Reply("more", hold=(hold := Hold())))
    reading, writing = os.pipe()
    async with started(*RUN, "--json", stdout=writing) as running:
        await hold.reached()
        assert "permission" in (await cli(*CHANGE)).json["applied"]
        running.terminate()
        assert await running.wait() == 143
    for end in (reading, writing):
        os.close(end)


async def test_a_run_can_leave_its_approvals_to_another_terminal(server, project):
    server.script(Reply(calls=[WRITE]))
    async with started("run", "--wait-approvals", "write") as running:
        async for line in running.stderr:
            if line.startswith(b"To allow it: midturn"):
                await cli(*line.decode().split()[4:])
        assert await running.wait() == 0
    assert (project / "a.txt").read_text() == "a"


async def test_at_a_terminal_it_streams_asks_and_shows_a_change_from_outside(server, project):
    hold, other = Hold(), Call("write", {"path": "b.txt", "content": "\x1b[2J"})
    first = Reply(["Writing", " now"], calls=[WRITE], hold=hold)
    server.script(first, Reply(calls=[other]), Reply(calls=[other]), "All done.")
    env = os.environ | {"TERM": "xterm"}
    async with in_terminal("run", "--name", "a", "write", env=env) as (process, terminal):
        await terminal.shows("Writing")
        terminal.type("n\n")  # typed ahead, so no answer
        await terminal.shows("n\r\n")
        hold.release()
        for answer in ("y", "use another name"):
            await terminal.shows("Allow?")
            terminal.type(f"{answer}\n")
        await terminal.shows("Allow?")
        await cli("set", "a", "model=gem/beta", "permission=read-only")
        await terminal.shows("permission ask -> read-only")
        await terminal.shows("All done.")
        assert await process.wait() == 0
    assert [path.name for path in project.iterdir()] == ["a.txt"]
    assert "use another name" in server.requests[2].results[-1].text
    assert server.requests[3].api == "gemini"
    assert (b"\x1b[2J" in terminal.raw, b"\x1b[35m" in terminal.raw) == (False, True)


async def test_always_allows_a_prefix_and_is_asked_although_stdin_is_a_pipe(server, project):
    server.script(*(Reply(calls=[Call("bash", {"command": f"touch {n}.txt"})]) for n in "ab"))
    piping = ("/bin/sh", "-c", 'echo go | "$@"', "sh", *PROGRAM)
    async with in_terminal("run", program=piping) as (process, terminal):
        await terminal.shows("[a]lways for `touch`")
        terminal.type("a\n")
        assert await process.wait() == 0
    assert sorted(path.name for path in project.iterdir()) == ["a.txt", "b.txt"]


async def test_the_same_commands_work_through_a_daemon(server, project, hold, monkeypatch):
    server.script(Reply(calls=[WRITE]), "I may not write.")
    async with started("serve", "--port", "0", cwd=project.parent) as daemon:
        monkeypatch.setenv("MIDTURN_URL", (await daemon.stdout.readline()).decode().split()[-1])
        monkeypatch.setenv("MIDTURN_STORE", str(project / "unused.db"))
        async with started(*RUN) as running:
            await hold.reached()
            await cli(*CHANGE)
            hold.release()
            await assert_the_change_held(server, project, await ended(running))
        assert "I may not write. ← leaf" in (await cli("log", "a")).out
        assert "unknown session" in (await cli("status", "nobody")).refusal


async def test_at_a_terminal_a_wait_shows_progress_and_ctrl_c_ends_it(server):
    server.script(Reply("never", hold=Hold(before_first_byte=True)))
    env = os.environ | {"NO_COLOR": "1", "TERM": "xterm"}
    async with in_terminal(*RUN, env=env) as (process, terminal):
        await terminal.shows("waiting for anthro/alpha")
        terminal.type("\x03")
        await terminal.shows("midturn run --session a continue")
        assert await asyncio.wait_for(process.wait(), 60) == 130
    assert b"\x1b" not in terminal.raw.replace(b"\r\x1b[K", b"")
