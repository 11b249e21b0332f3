import asyncio

import pytest

import midturn
from midturn.agents.native.agent import NativeAgent
from midturn.testing import Hold, Reply
from tests.support.sessions import LS, WRITE, ask, held_turn, outline, until


async def entry_of(session, text):
    entries = await session.entries()
    return next(e.id for e in entries if e.type == "message" and e.message.text == text)


@pytest.fixture
async def two_turns(session, server):
    server.script("first answer", "second answer")
    await ask(session, "first question")
    await session.reconfigure(model="gem/beta", effort="high")
    await ask(session, "second question")


async def test_a_branch_brings_back_its_config_and_survives_a_restart(
    runtime, session, server, two_turns
):
    await session.navigate((await entry_of(session, "first answer"))[:8])
    await session.close()
    session = await runtime.resume(session.id)
    await ask(session, "another way")
    request = server.requests[-1]
    assert (request.api, request.effort) == ("anthropic", "medium")
    assert "first answer" in request.text and "second" not in request.text
    await session.navigate(await entry_of(session, "second answer"))
    assert (await ask(session)).model == "gem/beta"


async def test_going_to_a_question_goes_to_just_before_it(session, two_turns):
    await session.navigate(await entry_of(session, "second question"))
    assert await outline(session) == ["config", "user", "assistant", "config"]


async def test_going_into_a_step_goes_past_its_results(session, server):
    server.script(Reply("looking", calls=[LS, LS]))
    await ask(session)
    await session.navigate(await entry_of(session, "looking"))
    assert await outline(session) == ["config", "user", "assistant", "tool_result", "tool_result"]


async def test_a_fork_leaves_out_a_step_that_is_still_open(session, server):
    await session.reconfigure(permission="ask")
    server.script(Reply(calls=[LS, WRITE]))
    await session.prompt("go")
    await until(session, "approval_requested")
    assert await outline(await session.fork()) == ["config", "config", "user"]


async def test_neither_navigation_nor_a_fork_widens_the_permission(runtime, session, two_turns):
    await session.reconfigure(permission="read-only")
    earlier = await entry_of(session, "first answer")
    fork = await session.fork(earlier, name="forked")
    await session.navigate(earlier)
    for each in (session, fork):
        await each.close()
        status = await (await runtime.resume(each.id)).status()
        assert (status.effective.permission, status.config.model) == ("read-only", "anthro/alpha")
        assert (await each.entries(branch=True))[-1].config.permission == "read-only"


async def test_a_fork_goes_its_own_way(runtime, session, server, two_turns):
    fork = await session.fork()
    await ask(fork, "only in the fork")
    await ask(session)
    assert "second answer" in server.requests[2].text
    assert "only in the fork" not in server.requests[3].text
    assert (await fork.status()).forked_from == session.id


async def test_the_branch_that_is_left_can_be_summarised(session, server, two_turns):
    server.script("we tried the second way")
    await session.navigate(await entry_of(session, "first answer"), summarize=True)
    await ask(session)
    assert (
        "second answer" in server.requests[2].text and "first answer" not in server.requests[2].text
    )
    assert "we tried the second way" in server.requests[3].text


async def test_a_change_made_during_a_navigation_comes_along(session, server, two_turns):
    server.script(Reply("summary", hold=(hold := Hold())))
    going = asyncio.create_task(
        session.navigate(await entry_of(session, "first answer"), summarize=True)
    )
    await hold.reached()
    await session.reconfigure(effort="low")
    await session.append("meanwhile")
    hold.release()
    await going
    await ask(session)
    request = server.requests[-1]
    assert (request.api, request.effort) == ("anthropic", "low") and "meanwhile" in request.text


async def test_a_tightening_that_overtakes_a_navigation_keeps_its_other_keys(
    session, server, two_turns, monkeypatch
):
    resolve, slow = NativeAgent.resolve, Hold()

    async def resolve_slowly(agent, config):
        if config.model == "anthro/alpha":
            await slow.wait()
        return await resolve(agent, config)

    monkeypatch.setattr(NativeAgent, "resolve", resolve_slowly)
    moving = asyncio.create_task(session.navigate(await entry_of(session, "first answer")))
    await slow.reached()
    seq = (await session.status()).seq
    changing = asyncio.create_task(session.reconfigure(permission="ask", model="chat/beta"))
    await until(session, "config_changed", seq)
    slow.release()
    await asyncio.gather(moving, changing)
    await ask(session)
    assert (server.requests[-1].api, server.requests[-1].model) == ("openai-chat", "beta")


async def test_a_hook_can_veto_a_navigation_or_summarise_it(session, server, two_turns):
    target, leaf = await entry_of(session, "first answer"), (await session.status()).leaf
    remove = session.on("before_navigate", lambda event: midturn.Veto("stay"))
    with pytest.raises(midturn.Vetoed):
        await session.navigate(target)
    assert (await session.status()).leaf == leaf
    remove()
    session.on("before_navigate", lambda e: e.replace(summary=f"{len(e.abandoned)} entries left"))
    await session.navigate(target)
    assert (await session.entries())[-1].summary == "3 entries left"


async def test_a_busy_session_cannot_be_navigated(session, server):
    await held_turn(session, server)
    with pytest.raises(midturn.Conflict):
        await session.navigate((await session.entries())[0].id)


async def test_labels_and_names(runtime, session, project, two_turns):
    target = await entry_of(session, "first answer")
    await session.label(target[:8], " good ")
    await session.rename("mine")
    label = (await runtime.entries("mine")).items[-1]
    assert (label.target, label.label) == (target, "good")
    other = await runtime.create(project, model="chat/beta")
    with pytest.raises(midturn.Conflict):
        await other.rename("mine")
    with pytest.raises(midturn.NotFound):
        await session.label("nothing", "x")


async def test_a_label_names_its_entry_until_it_is_cleared(session, server, two_turns):
    await session.label(await entry_of(session, "first answer"), "good")
    await session.navigate("good")
    await ask(session, "third question")
    assert "first answer" in server.requests[-1].text and "second" not in server.requests[-1].text
    await session.label("good", None)
    with pytest.raises(midturn.NotFound):
        await session.fork("good")
