"""`midturn serve` as a real process."""

import asyncio
import json
import signal

import pytest

import midturn
from midturn.testing import Call, Failure, Hold, Reply
from tests.support.cli import real
from tests.support.daemons import http_to, token
from tests.support.processes import running
from tests.support.sessions import ask, stored_events, until
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


async def test_a_shutdown_stores_everything_and_leaves_no_process(server, start_daemon, project):
    daemon = await start_daemon()
    server.script(Reply(calls=[Call("bash", {"command": "echo $$; exec sleep 60"})]))
    async with midturn.connect(daemon.url) as client:
        session = await client.create(project, model="anthro/alpha", permission="full")
        printed = asyncio.get_running_loop().create_future()
        session.subscribe(lambda e: e.type == "tool_delta" and printed.set_result(e.text))
        await session.prompt("go")
        command_id = int(await printed)
        await session.prompt("kept", mode="next_turn")
        assert await daemon.stop() == 0
    assert not running(command_id)
    async with midturn.open() as runtime:
        status = await runtime.status(session.id)
    assert (status.phase, status.owned) == ("idle", False)
    assert [each.preview for each in status.pending] == ["kept"]


async def test_a_reader_misses_nothing_across_a_crash_and_a_restart(server, start_daemon, project):
    daemon = await start_daemon()
    server.script(Reply(["So", " far"], hold=(hold := Hold())))
    seen = []
    async with midturn.connect(daemon.url) as client:
        session = await client.create(project, model="anthro/alpha")
        session.subscribe(seen.append)
        turn = await session.prompt("go")
        await hold.reached()
        await session.reconfigure(model="chat/beta")
        await daemon.stop(signal.SIGKILL)
        await start_daemon(port=daemon.port)
        with pytest.raises(midturn.MidturnError, match="stopped unexpectedly"):
            await turn.result()
        await ask(session)
        assert [e for e in seen if hasattr(e, "seq")] == (await stored_events(session))[1:]
    assert server.requests[-1].model == "beta"


async def test_an_orphan_is_recovered_unasked_and_keeps_a_model_that_the_daemon_lacks(
    server, start_daemon, runtime, project, tmp_path
):
    (tmp_path / "settings.toml").write_text(
        server.settings("b-") + '\n[defaults]\nmodel = "b-chat/beta"'
    )
    first, second = await asyncio.gather(
        start_daemon(),
        start_daemon("--store", runtime.home.database, environ={"MIDTURN_HOME": str(tmp_path)}),
    )
    server.script(Reply(["So", " far"], hold=(hold := Hold())))
    async with midturn.connect(first.url) as client:
        session = await client.create(project, model="anthro/alpha")
        await session.prompt("go")
        await hold.reached()
    await first.stop(signal.SIGKILL)

    async def recovered():
        return [line["session"] for line in second.log() if line["event"] == "recovered"]

    assert await eventually(recovered) == [session.id]
    status = await runtime.status(session.id)
    assert (status.phase, status.owned, status.config.model) == ("idle", False, "anthro/alpha")
    assert (await until(await runtime.resume(session.id), "turn_end")).outcome == "crashed"


async def test_logs_and_metrics_count_requests_and_quote_nothing(server, start_daemon, project):
    daemon = await start_daemon("--log-requests")
    server.script(Failure.invalid(message="private words"))
    async with midturn.connect(daemon.url) as client, http_to(daemon.url) as http:
        session = await client.create(project, model="anthro/alpha")
        with pytest.raises(midturn.AgentError):
            await ask(session, "private words")
        with pytest.raises(midturn.InvalidInput):
            await session.reconfigure(model="private words")
        reader, writer = await asyncio.open_connection("127.0.0.1", daemon.port)
        writer.write(f"GET / HTTP/1.1\r\nAuthorization : Bearer {token()}\r\n\r\n".encode())
        assert b" 400 " in await reader.readline()
        writer.close()
        async with http.get("/metrics") as answer:
            metrics = await answer.text()
    await daemon.stop()
    assert 'midturn_request_seconds_count{route="prompt",status="202"} 1.0' in metrics
    assert "midturn_sessions 1.0" in metrics
    assert {("prompt", 202), ("reconfigure", 422)} <= {
        (line.get("route"), line.get("status")) for line in daemon.log()
    }
    everything = json.dumps(daemon.log()) + metrics + (await daemon.child.stdout.read()).decode()
    assert "private" not in everything
    assert token() not in everything


async def test_another_interface_needs_a_flag_and_a_taken_port_is_named(start_daemon):
    daemon = await start_daemon()
    for arguments, words in (
        (["--host", "0.0.0.0"], "--allow-remote"),
        (["--host", "0.0.0.0", "--allow-remote"], "--advertise"),
        (["--port", daemon.port], f"port {daemon.port}: Address already in use"),
    ):
        assert words in (await real("serve", *arguments)).refusal


async def test_the_command_line_reaches_a_door_and_a_daemon(start_daemon, session):
    daemon = await start_daemon()
    for effort, way in (("low", []), ("high", ["--url", daemon.url])):
        assert (await real("set", session.id, f"effort={effort}", *way)).code == 0
        assert (await session.status()).config.effort == effort
