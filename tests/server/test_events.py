from contextlib import aclosing

import pytest

import midturn
from midturn.server import relay
from midturn.session.stored import feed
from midturn.testing import Hold, Reply
from tests.support.daemons import Balancer, frames
from tests.support.sessions import ask, stored_events, until


async def read_turn(response):
    read = []
    async for frame in frames(response):
        read.append(frame)
        if frame[1]["type"] == "turn_end":
            break
    return read


def text_of(events):
    return "".join(event.text for event in events if event.type == "text_delta")


async def test_last_event_id_resumes_and_only_stored_events_have_ids(http, session):
    path = f"/v1/sessions/{session.id}/events"
    async with http.get(path) as live:
        await ask(session)
        watched = await read_turn(live)
    assert live.content_type == "text/event-stream"
    assert [data["text"] for id_, data in watched if id_ is None] == ["ok"]
    async with http.get(path, headers={"Last-Event-ID": "0"}) as replay:
        whole = await read_turn(replay)
    assert [int(id_) for id_, _ in whole] == [each.seq for each in await stored_events(session)]
    assert whole[1:] == [frame for frame in watched if frame[0]]
    async with http.get(f"{path}?after=0", headers={"Last-Event-ID": whole[2][0]}) as resumed:
        assert await read_turn(resumed) == whole[3:]


async def test_a_reader_that_joins_mid_reply_gets_the_text_so_far(server, http, session):
    server.script(Reply(["So far", ", and on"], hold=(hold := Hold())))
    await session.prompt("go")
    await until(session, "text_delta")
    async with http.get(f"/v1/sessions/{session.id}/events") as response:
        hold.release()
        read = await read_turn(response)
    assert [(data["offset"], data["text"]) for id_, data in read if not id_] == [
        (0, "So far"),
        (6, ", and on"),
    ]


async def test_a_quiet_stream_has_heartbeats(http, session, monkeypatch):
    monkeypatch.setattr(relay, "HEARTBEAT_SECONDS", 0.001)
    async with http.get(f"/v1/sessions/{session.id}/events") as response:
        assert await response.content.readexactly(9) == b":\n\n" * 3


@pytest.mark.parametrize("ends_meanwhile", [False, True])
async def test_a_broken_connection_loses_and_repeats_nothing(
    server, daemon, runtime, session, ends_meanwhile
):
    server.script(Reply(["One 🙂", " two", " three"], hold=(hold := Hold())))
    seen = []
    async with (
        Balancer(daemon.url) as balancer,
        midturn.connect(balancer.url) as client,
        aclosing(client.session(session.id).events(after=0)) as events,
    ):
        seen.append(await anext(events))
        turn = await session.prompt("go")
        while not text_of(seen):
            seen.append(await anext(events))
        balancer.drop(daemon.url)
        if ends_meanwhile:
            hold.release()
            await turn.result()
        balancer.add(daemon.url)
        await session.reconfigure(effort="low")
        while not any(event.type == "config_changed" for event in seen):
            seen.append(await anext(events))
        hold.release()
        while not any(event.type == "turn_end" for event in seen):
            seen.append(await anext(events))
    assert text_of(seen) == "One 🙂 two three"
    stored = [event for event in seen if hasattr(event, "seq")]
    assert stored == (await stored_events(session))[: len(stored)]


@pytest.mark.slow
async def test_a_reader_that_stalls_slows_no_turn_and_loses_no_text(
    server, client, session, monkeypatch
):
    monkeypatch.setattr(feed, "MAX_BACKLOG_CHARACTERS", 100_000)
    pieces = [f"{number:05}" * 2000 for number in range(2000)]  # more than the sockets hold
    server.script(Reply(pieces))
    async with aclosing(client.session(session.id).events(after=0)) as events:
        seen = [await anext(events)]
        await session.set_policy(auto_compact=False)
        await ask(session)
        while seen[-1].type != "turn_end":
            seen.append(await anext(events))
    assert text_of(seen) == "".join(pieces)


async def test_a_burst_is_merged(server, client, session):
    server.script(Reply(["x"] * 2000))
    seen, remote = [], client.session(session.id)
    remote.subscribe(seen.append)
    await ask(remote)
    assert text_of(seen) == "x" * 2000
    assert len(seen) < 1000


async def test_an_owners_failing_observer_does_not_hide_the_receipt(client, session):
    session.subscribe(lambda _: 1 / 0)
    receipt = await client.session(session.id).reconfigure(effort="low")
    assert receipt.settings["effort"].effective == "low"
    assert "ZeroDivisionError" in receipt.notices[-1]
