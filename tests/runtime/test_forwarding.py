import asyncio
import signal
from contextlib import aclosing

import pytest

import midturn
from midturn.server.client.runtime import RemoteRuntime
from midturn.testing import Hold, Reply
from tests.support.daemons import http_to, serving, token
from tests.support.sessions import ask, outline, stored_events
from tests.support.waiting import eventually


async def test_a_handle_follows_its_session_from_owner_to_owner(runtime, project):
    async with midturn.open() as first:
        made = await first.create(project, model="anthro/alpha")
        session = await runtime.resume(made.id)
        await session.append("to the first")
    async with midturn.open() as second:
        await second.resume(made.id)
        await session.append("to the second")
        assert not runtime.ownership.sessions
    await session.append("to itself")
    assert list(runtime.ownership.sessions) == [made.id]
    assert await outline(session) == ["config", "custom", "custom", "custom"]


async def test_writes_that_race_an_owners_closing_each_happen_once(runtime, project):
    async with midturn.open() as owner:
        session = await runtime.resume((await owner.create(project, model="anthro/alpha")).id)
        writes = [asyncio.create_task(session.append(str(number))) for number in range(20)]
        await asyncio.wait(writes, return_when=asyncio.FIRST_COMPLETED)
    ids = await asyncio.gather(*writes)
    assert sorted(entry.id for entry in (await session.entries())[1:]) == sorted(ids)


async def test_a_reader_and_a_result_outlive_the_owner(server, runtime, project):
    server.script(Reply(["So", " far"], hold=(hold := Hold())))
    seen = []
    async with midturn.open() as owner:
        session = await runtime.resume((await owner.create(project, model="anthro/alpha")).id)
        session.subscribe(seen.append)
        turn = await session.prompt("go")
        await hold.reached()
    assert (await turn.result()).stop == "aborted"
    await ask(session)
    assert [event for event in seen if hasattr(event, "seq")] == (await stored_events(session))[1:]


async def test_a_forwarded_request_is_not_passed_on(session):
    async with serving() as (daemon, _):
        node = RemoteRuntime(daemon.url, token(), forwarding=True)
        with pytest.raises(midturn.NotOwner):
            await node.session(session.id).append("lost")
        await node.close()
    assert await outline(session) == ["config"]


async def test_reading_takes_no_lease(session):
    await session.close()
    async with serving() as (daemon, runtime), http_to(daemon.url) as http:
        for tail in ("", "/entries", "/branch"):
            async with http.get(f"/v1/sessions/{session.id}{tail}") as answer:
                assert answer.status == 200
        assert not (await runtime.status(session.id)).owned


async def test_idle_sessions_leave_memory_unless_they_are_watched(home, project):
    async with (
        serving(idle_seconds=0.01) as (daemon, runtime),
        midturn.connect(daemon.url) as client,
    ):
        watched, idle = [await client.create(project, model="anthro/alpha") for _ in range(2)]
        async with aclosing(watched.events(after=0)) as events:
            await anext(events)
            kept = runtime.ownership.sessions[watched.id]

            async def left():
                return not (await client.status(idle.id)).owned

            await eventually(left)
            assert (await ask(idle)).text == "ok"
            await eventually(left)
            assert runtime.ownership.sessions[watched.id] is kept
            await watched.append("still here")
            assert (await anext(events)).message.text == "still here"


@pytest.mark.slow
async def test_a_suspended_owner_gives_an_error_and_no_hang(start_daemon, runtime, project):
    owner = await start_daemon()
    async with midturn.connect(owner.url) as client:
        session = await runtime.resume((await client.create(project, model="anthro/alpha")).id)
    owner.send(signal.SIGSTOP)
    with pytest.raises(midturn.Unreachable, match=r"suspended.*may or may not"):
        await session.append("in doubt")
    owner.send(signal.SIGCONT)
    await session.append("for sure")
    texts = [entry.message.text for entry in (await session.entries())[1:]]
    assert texts.count("in doubt") <= texts.count("for sure") == 1
