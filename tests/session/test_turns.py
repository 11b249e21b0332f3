import asyncio

import pytest

import midturn
from midturn.testing import Call, Failure, Hold, Reply
from tests.support.sessions import LS, ask, held_turn, outline, results, stored_events, until


def last_said(server):
    return [request.messages[-1].text for request in server.requests]


async def test_writes_made_while_busy_enter_the_tree_in_order_at_the_save_point(session, server):
    turn, hold = await held_turn(session, server, "done")
    await session.append("first")
    await session.reconfigure(effort="low")
    await session.annotate("private", {"secret": "kept from the model"})
    await session.append("second")
    assert await outline(session) == ["config", "user"]
    hold.release()
    await turn.result()
    placed = (await session.entries())[4:8]
    assert [entry.type for entry in placed] == ["message", "config", "custom", "message"]
    text = server.requests[1].text
    assert text.index("first") < text.index("second") and "kept from the model" not in text


@pytest.mark.parametrize(("calls", "between"), [([], []), ([LS, LS], ["tool_result"] * 2)])
async def test_a_message_appended_on_message_end_follows_the_results(
    session, server, calls, between
):
    async def observer(event):
        if event.type == "message_end" and event.message.text == "hello":
            await session.append("noted")

    session.subscribe(observer)
    server.script(Reply("hello", calls=calls))
    await ask(session)
    assert (await outline(session))[1 : 4 + len(calls)] == ["user", "assistant", *between, "custom"]


async def test_steering_joins_the_next_request_and_a_follow_up_waits_for_the_end(session, server):
    turn, hold = await held_turn(session, server, Reply(calls=[LS]))
    for text, mode in [("later", "follow_up"), ("left", "steer"), ("right", "steer")]:
        assert (await session.prompt(text, mode=mode)).number == turn.number
    assert [p.preview for p in (await session.status()).pending] == ["later", "left", "right"]
    hold.release()
    await turn.result()
    assert last_said(server) == ["start", "left", "right", "later"]


async def test_a_queue_can_release_all_at_once(session, server):
    await session.set_policy(follow_up="all")
    turn, hold = await held_turn(session, server, calls=())
    await session.prompt("one", mode="follow_up")
    await session.prompt("two", mode="follow_up")
    hold.release()
    await turn.result()
    assert (
        len(server.requests) == 2
        and "one" in server.requests[1].text
        and "two" in server.requests[1].text
    )


async def test_a_next_turn_message_goes_with_the_next_prompt(session, server):
    queued = await session.prompt("by the way", mode="next_turn")
    assert (await session.status()).phase == "idle"
    await ask(session, "now")
    text = server.requests[0].text
    assert text.index("by the way") < text.index("now")
    assert (await queued.result()).text == "ok"


async def test_steering_an_idle_session_starts_a_turn(session):
    assert (await (await session.prompt("go", mode="steer")).result()).text == "ok"


async def test_a_second_prompt_must_name_its_queue(session, server):
    await held_turn(session, server)
    with pytest.raises(midturn.Conflict, match="steer"):
        await session.prompt("again")
    with pytest.raises(midturn.InvalidInput, match="empty"):
        await session.prompt(" \n", mode="steer")


async def test_abort_keeps_the_partial_reply_and_pending_writes_and_returns_the_queues(
    session, server
):
    turn, _ = await held_turn(session, server)
    await until(session, "text_delta")
    for mode in ("steer", "follow_up", "next_turn"):
        await session.prompt(mode, mode=mode)
    await session.append("a note")
    assert await session.abort() == ["steer", "follow_up"]
    reply = await turn.result()
    assert (reply.stop, reply.text) == ("aborted", "working")
    assert (await until(session, "turn_end")).outcome == "aborted"
    await ask(session)
    assert "a note" in server.requests[1].text and "next_turn" in server.requests[1].text
    assert "follow_up" not in server.requests[1].text


async def test_abort_closes_each_call_truthfully(runtime, project, server):
    session = await runtime.create(project, model="anthro/alpha", permission="full")
    write = Call("write", {"path": "never", "content": ""})
    server.script(Reply(calls=[LS, Call("bash", {"command": "sleep 600"}), write]))
    await session.prompt("go")
    await until(session, "tool_start", after=(await until(session, "tool_end")).seq)
    await session.abort()
    real, running, waiting = await results(session)
    assert not real.is_error
    assert "outcome is unknown" in running.text and waiting.text.startswith("Not run")
    assert (await ask(session)).text == "ok"


async def test_an_abort_straight_after_the_prompt_leaves_the_session_idle(session):
    turn = await session.prompt("go")
    await session.abort()
    await turn.result()
    assert (await session.status()).phase == "idle"
    assert await session.abort() == []


@pytest.mark.parametrize("event", ["turn_start", "text_delta", "tool_start", "turn_end"])
async def test_an_observer_may_abort(session, server, event):
    done = asyncio.Event()

    async def observer(heard):
        if heard.type == event:
            await session.abort()
            done.set()

    session.subscribe(observer)
    server.script(Reply("looking", calls=[LS]))
    await ask(session)
    await done.wait()
    assert (await until(session, "turn_end")).outcome == (
        "done" if event == "turn_end" else "aborted"
    )


async def test_results_keep_the_order_of_their_calls(session, server):
    second_done = asyncio.Event()

    async def slow() -> str:
        """Ends last."""
        await second_done.wait()
        return "slow"

    session.add_tool(midturn.tool(slow, safe=True))
    session.subscribe(lambda event: second_done.set() if event.type == "tool_end" else None)
    server.script(Reply(calls=[Call("slow"), LS]))
    await ask(session)
    assert [event.name for event in await stored_events(session, "tool_end")] == ["ls", "slow"]
    assert [result.name for result in await results(session)] == ["slow", "ls"]


async def test_a_failed_turn_says_why_and_the_session_goes_on(session, server):
    server.script(Failure.invalid(message="no such thing"))
    with pytest.raises(midturn.AgentError, match="no such thing"):
        await ask(session)
    ending = await until(session, "turn_end")
    assert (ending.outcome, ending.error.kind) == ("failed", "invalid")
    assert (await ask(session)).text == "ok"


async def test_a_failure_of_the_model_that_was_just_left_does_not_fail_the_turn(session, server):
    switched = asyncio.Event()

    async def fail_later(request):
        await switched.wait()
        return Failure.quota()

    server.script(fail_later)
    turn = await session.prompt("go")
    await server.request(0)
    await session.reconfigure(model="gem/beta")
    switched.set()
    assert (await turn.result()).model == "gem/beta"


async def test_closing_mid_turn_keeps_the_queues(runtime, session, server):
    server.script(Reply("working", hold=(hold := Hold())))
    await session.prompt("go")
    await hold.reached()
    await session.prompt("and this", mode="follow_up")
    await session.close()
    with pytest.raises(midturn.NotOwner):
        await session.append("too late")
    await ask(await runtime.resume(session.id), "again")
    assert last_said(server)[-1] == "and this"


async def test_text_that_no_encoding_holds_is_still_stored(session, server):
    await ask(session, "half \ud83d a pair, and \0")
    assert server.requests[0].text == "half ? a pair, and \0"


async def test_the_users_own_command_is_shown_to_the_model(session, server):
    await session.reconfigure(permission="read-only")
    assert (await session.shell("echo mine > f; cat f")).text.strip() == "mine"
    await ask(session)
    assert "$ echo mine > f; cat f\nmine" in server.requests[0].text


async def test_the_title_is_the_first_paragraph_of_the_first_prompt(session):
    await ask(session, "\n\nWhy does\r\nit fail?\r\n \r\nTraceback: piped in")
    assert (await session.status()).title == "Why does it fail?"


async def test_a_path_in_place_of_an_image_is_refused_and_not_stored(session):
    with pytest.raises(midturn.InvalidInput, match="each of images must be Image, not str"):
        await session.prompt("Look", images=["shot.png"])
    assert await outline(session) == ["config"]


async def test_an_observer_that_closes_at_a_turns_end_does_not_block_a_closing(session, server):
    async def close_at_the_end(event):
        if event.type == "turn_end":
            await session.close()

    session.subscribe(close_at_the_end)
    turn, _ = await held_turn(session, server)
    await asyncio.wait_for(session.close(), 5)
    assert (await turn.result()).stop == "aborted"
