import asyncio
import os
import socket
import stat
import sys

import pytest

import midturn
from midturn.server.client.runtime import RemoteRuntime
from midturn.settings.token import read_token
from midturn.testing import Call, Hold, Reply
from tests.support.sessions import ask


def door_of(runtime):
    return runtime.home.sockets / runtime.ownership.owner_id


async def test_a_change_from_another_runtime_reaches_the_running_turn(server, session):
    server.script(Reply("Looking", calls=[Call("ls")], hold=(hold := Hold())), "Done")
    turn = await session.prompt("go")
    await hold.reached()
    async with midturn.open(brief=True) as other:
        receipt = await (await other.resume(session.id)).reconfigure(model="chat/beta")
        assert not other.ownership.sessions
    hold.release()
    await turn.result()
    assert receipt.applied == ["model"]
    assert [request.model for request in server.requests] == ["alpha", "beta"]


async def test_the_socket_is_private_and_goes_with_its_runtime(home, project):
    async with midturn.open() as runtime:
        await runtime.create(project, model="anthro/alpha")
        door = door_of(runtime)
        assert stat.S_IMODE(door.stat().st_mode) == 0o600
        assert stat.S_IMODE(door.parent.stat().st_mode) == 0o700
    assert not door.exists()


async def test_a_door_needs_the_token(runtime, session):
    async with midturn.connect(f"unix:{door_of(runtime)}", "wrong") as stranger:
        with pytest.raises(midturn.MidturnError, match="token is missing or wrong"):
            await stranger.session(session.id).reconfigure(permission="full")
    assert (await session.status()).config.permission == "workspace"


async def test_a_door_neither_takes_nor_makes_sessions(runtime, session, project):
    await (free := await runtime.create(project, model="anthro/alpha")).close()
    token = read_token(runtime.home)
    door = RemoteRuntime(f"unix:{door_of(runtime)}", token, forwarding=True)
    assert (await door.status(session.id)).owned
    for ask_for in (
        lambda: door.create(project, model="anthro/alpha"),
        lambda: door.fork(session.id),
        lambda: door.resume(free.id),
        lambda: door.status(free.id),
        lambda: door.stream(free.id, 0),
        lambda: door.delete(free.id),
        door.sessions,
    ):
        with pytest.raises(midturn.NotOwner):
            await ask_for()
    await door.close()
    assert list(runtime.ownership.sessions) == [session.id]
    assert len((await runtime.sessions()).items) == 2


async def test_a_fork_belongs_to_whoever_asked_for_it(runtime, session):
    await ask(session)
    async with midturn.open() as other:
        forked = await (await other.resume(session.id)).fork()
        assert list(other.ownership.sessions) == [forked.id]
    assert list(runtime.ownership.sessions) == [session.id]


async def test_closing_lets_an_accepted_request_finish(home, project):
    os.mkfifo(gate := project / "gate")
    async with midturn.open() as other:
        async with midturn.open() as owner:
            session = await owner.create(project, model="anthro/alpha")
            running = asyncio.create_task((await other.resume(session.id)).shell("cat gate"))
            pipe = await asyncio.to_thread(gate.open, "w")
            asyncio.get_running_loop().call_soon(lambda: (pipe.write("finished"), pipe.close()))
        assert "finished" in (await running).text
        assert "finished" in (await other.branch(session.id))[-1].message.text


async def test_only_the_sockets_of_dead_processes_are_swept(runtime, session, project):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(left := runtime.home.sockets / "dead"))
    for path in (left, door_of(runtime)):
        os.utime(path, (0, 0))
    async with midturn.open() as other:
        await other.create(project, model="anthro/alpha")
    assert not left.exists()
    assert door_of(runtime).exists()


async def modules_after(body):
    script = (
        "import asyncio, sys\n"
        "from midturn.runtime.open import open_runtime\n"
        "async def main():\n"
        f"    async with open_runtime() as runtime: {body}\n"
        "asyncio.run(main())\n"
        "print(*sys.modules)"
    )
    child = await asyncio.create_subprocess_exec(sys.executable, "-c", script, stdout=-1)
    modules = (await child.communicate())[0].decode().split()
    assert child.returncode == 0
    return set(modules)


@pytest.mark.slow
async def test_forwarding_loads_neither_aiohttp_nor_the_session_machinery(session):
    loaded = await modules_after(
        f"await (await runtime.resume({session.id!r})).reconfigure(effort='low')"
    )
    assert (await session.status()).config.effort == "low"
    assert not loaded & {"aiohttp", "midturn.session.local", "midturn.tools", "midturn.agents"}


@pytest.mark.slow
async def test_a_door_that_nobody_uses_loads_no_server(home, project):
    loaded = await modules_after(f"await runtime.create({str(project)!r}, model='anthro/alpha')")
    assert "midturn.runtime.door" in loaded
    assert not loaded & {"aiohttp.web", "httptools", "midturn.server.routes"}
