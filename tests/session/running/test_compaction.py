import asyncio

import pytest

import midturn
from midturn.testing import Failure, Hold, Reply, Usage
from tests.support.sessions import LS, ask, held_turn, outline, stored_events

SMALL = "[providers.chat.models.small]\ncontext_window = 8000"


def is_summary(request):
    return "summarise" in request.system


@pytest.fixture(autouse=True)
def summariser(server, add_settings):
    add_settings(SMALL)
    server.configure("small", context_window=8000)
    server.respond = lambda request: "THE SUMMARY" if is_summary(request) else "ok"


async def test_compaction_keeps_the_config_and_deletes_nothing(runtime, session, server):
    await ask(session, "an old question")
    await session.reconfigure(model="gem/beta", effort="low", tools=["read"])
    await ask(session, "a newer one")
    before = await session.entries()
    await session.compact("keep the file names")
    assert (await session.entries())[:-1] == before
    assert "keep the file names" in server.requests[-1].text
    await session.close()
    await ask(await runtime.resume(session.id), "and now")
    request = server.requests[-1]
    assert (request.model, request.effort, request.tools) == ("beta", "low", ["read"])
    assert "THE SUMMARY" in request.text and "an old question" not in request.text


async def test_the_newest_steps_are_kept_whole(runtime, session, server):
    await session.set_policy(keep_tokens=100)
    await ask(session, "old " * 500)
    server.script(Reply("recent step", thinking="hm", calls=[LS]))
    await ask(session, "recent question")
    await session.compact()
    await ask(session)
    live = server.requests[-1]
    assert "recent question" in live.text and len(live.results) == 1 and "old old" not in live.text
    await session.close()
    await ask(await runtime.resume(session.id))
    assert server.requests[-1].text.startswith(live.text)


async def test_a_switch_to_a_smaller_window_needs_only_the_new_model(session, server):
    for number in range(6):
        await ask(session, f"part {number} " + "words " * 3300)
    receipt = await session.reconfigure(model="chat/small")
    asked = len(server.requests)
    assert "larger than chat/small's window" in receipt.notices[-1]
    assert (await ask(session, "the latest")).text == "ok"
    *pieces, last = server.requests[asked:]
    assert {request.model for request in pieces} == {"small"} and len(pieces) > 4
    assert all(any(f"part {number} " in piece.text for piece in pieces) for number in range(6))
    assert "THE SUMMARY" in last.text and "the latest" in last.text


async def test_a_step_that_reports_a_full_window_is_followed_by_a_compaction(session, server):
    await session.reconfigure(model="chat/small")
    await ask(session)
    server.script(Reply(calls=[LS], usage=Usage(input=7000)))
    await ask(session)
    assert [is_summary(request) for request in server.requests] == [False, False, True, False]


async def test_an_overflow_is_compacted_and_retried_once(session, server):
    await ask(session)
    server.script(Failure.overflow())
    assert (await ask(session)).text == "ok"
    server.script(Failure.overflow(), "THE SUMMARY", Failure.overflow())
    with pytest.raises(midturn.AgentError) as raised:
        await ask(session)
    assert raised.value.kind == "overflow"
    assert (await outline(session)).count("compaction") == 2
    assert (await session.status()).retries == 0


async def test_a_failed_compaction_leaves_the_session_usable(session, server):
    with pytest.raises(midturn.InvalidInput, match="nothing to compact"):
        await session.compact()
    await ask(session, "kept")
    server.script(Failure.quota())
    with pytest.raises(midturn.AgentError):
        await session.compact()
    await ask(session)
    assert "kept" in server.requests[-1].text


async def test_a_compaction_can_be_aborted_and_writes_made_during_it_are_placed(session, server):
    await ask(session)
    server.script(Reply("never", hold=(hold := Hold())))
    compacting = asyncio.create_task(session.compact())
    await hold.reached()
    await session.append("meanwhile")
    await session.abort()
    with pytest.raises(midturn.Conflict, match="aborted"):
        await compacting
    assert await outline(session) == ["config", "user", "assistant", "custom"]


async def test_a_hook_can_supply_the_summary(session, server):
    await ask(session)
    session.on("before_compact", lambda event: event.replace(summary="by the hook"))
    await session.compact()
    await ask(session)
    assert len(server.requests) == 2 and "by the hook" in server.requests[1].text


async def test_usage_is_kept_by_model_apart_from_the_context(session, server):
    await ask(session)
    await session.reconfigure(model="gem/beta")
    await ask(session)
    assert (await session.status()).context_tokens > 0
    await session.compact()
    status = await session.status()
    assert list(status.usage) == ["native:anthro/alpha", "native:gem/beta"]
    assert status.usage["native:gem/beta"].output == sum(
        r.usage.output for r in server.requests[1:]
    )
    assert status.context_tokens is None
    assert [event.code for event in await stored_events(session, "notice")] == ["compaction"]


@pytest.mark.parametrize("how", ["steer", "append"])
async def test_what_a_save_point_places_counts_towards_the_window(session, server, how):
    await session.reconfigure(model="chat/small")
    await ask(session, "words " * 2500)
    turn, hold = await held_turn(session, server)
    text = "more " * 3500
    await (session.prompt(text, mode="steer") if how == "steer" else session.append(text))
    hold.release()
    await turn.result()
    assert is_summary(server.requests[2]) and text.strip() in server.requests[-1].text
