import asyncio

from midturn.session.stored import feed
from midturn.testing import Hold, Reply
from tests.support.sessions import ask, held_turn, stored_events, until


async def read_turn(events):
    found = []
    async for event in events:
        found.append(event)
        if event.type == "turn_end":
            break
    return found


async def test_a_replay_equals_what_observers_heard(session, server):
    heard = []
    session.subscribe(heard.append)
    turn, hold = await held_turn(session, server)
    await session.reconfigure(effort="low")
    hold.release()
    await turn.result()
    replayed = await stored_events(session)
    assert [event.seq for event in replayed] == list(range(1, len(replayed) + 1))
    assert replayed[1:] == [event for event in heard if hasattr(event, "seq")]


async def test_a_reader_that_joins_mid_reply_gets_the_text_so_far(session, server):
    await held_turn(session, server)
    await until(session, "text_delta")
    first = await anext(session.events())
    assert (first.type, first.offset, first.text) == ("text_delta", 0, "working")


async def test_a_slow_reader_gets_merged_deltas_and_loses_no_text(session, server):
    words = [f"{number} " for number in range(20)]
    server.script(Reply(words, delay=0.001))
    events = session.events(after=0)
    await anext(events)
    await ask(session)
    deltas = [event for event in await read_turn(events) if event.type == "text_delta"]
    assert [delta.text for delta in deltas] == ["".join(words)]


async def test_a_reader_too_far_behind_is_closed_so_that_it_resumes(session, monkeypatch):
    monkeypatch.setattr(feed, "MAX_BACKLOG_EVENTS", 3)
    events = session.events(after=0)
    seen = await anext(events)
    await ask(session)
    assert await read_turn(events) == []
    assert (await read_turn(session.events(after=seen.seq)))[0].seq == seen.seq + 1


async def test_readers_end_with_their_session(session):
    reading = asyncio.create_task(read_turn(session.events()))
    await session.close()
    assert await reading == []


async def test_a_reader_that_saw_a_commit_before_its_owner_did_gets_none_of_it_again(
    runtime, session, server, monkeypatch
):
    commit, stored, heard = runtime.store.commit, asyncio.Event(), asyncio.Event()

    async def slow_to_answer(change, fence):
        await commit(change, fence)
        stored.set()
        await heard.wait()

    server.script(Reply("The answer", hold=(hold := Hold())))
    turn = await session.prompt("go")
    await until(session, "text_delta")
    monkeypatch.setattr(runtime.store, "commit", slow_to_answer)
    hold.release()
    await stored.wait()
    seen = (await runtime.store.status(session.id)).seq  # as any other process reads it
    first = asyncio.ensure_future(anext(session.events(after=seen)))
    await asyncio.sleep(0)
    heard.set()
    await turn.result()
    await session.append("news")
    assert getattr(await first, "seq", None) == seen + 1
