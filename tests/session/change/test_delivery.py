"""Receipts for an agent that has a config of its own."""

import asyncio

import pytest

import midturn
from midturn.testing import Hold, Reply
from tests.support.keepers import REFUSED_MOOD, KeeperRunner, keepers  # noqa: F401
from tests.support.sessions import ask, held_turn

pytestmark = pytest.mark.usefixtures("keepers")


@pytest.fixture
async def rigid(runtime, project):
    return await runtime.create(project, agent="rigid", model="chat/alpha", effort="low")


async def test_a_tightening_beside_a_switch_of_agent_holds_now(session, server):
    await held_turn(session, server)
    receipt = await session.reconfigure(agent="rigid", model="chat/alpha", permission="ask")
    assert (receipt.applied, receipt.settings["permission"].when) == (["permission"], "now")


async def test_the_second_of_two_tightenings_is_delivered_though_it_is_none_by_then(rigid):
    await rigid.reconfigure(permission="full")
    await ask(rigid)
    changes = (rigid.reconfigure(permission=each) for each in ("workspace", "auto"))
    assert (await asyncio.gather(*changes))[1].applied == ["permission"]
    assert (await rigid.status()).effective.permission == "auto"


async def test_a_key_can_go_back_to_what_the_agent_had_all_along(rigid, server):
    turn, hold = await held_turn(rigid, server)
    await rigid.reconfigure(effort="high")
    hold.release()
    await turn.result()
    receipt = await rigid.reconfigure(effort="low")
    effective = (await rigid.status()).effective
    await ask(rigid)
    assert server.requests[-1].effort == receipt.settings["effort"].effective == effective.effort


async def test_a_change_that_meets_a_death_is_what_the_next_request_uses(
    rigid, server, monkeypatch
):
    async def die(*_):
        raise midturn.AgentError("it died")

    await ask(rigid)
    with monkeypatch.context() as patched:
        patched.setattr(KeeperRunner, "reconfigure", die)
        assert (await rigid.reconfigure(model="chat/beta")).deferred == ["model"]
    assert (await rigid.status()).effective.model == "chat/beta"
    await ask(rigid)
    assert server.requests[-1].model == "beta"


async def test_an_effort_is_read_back_on_the_model_that_was_held(rigid, server):
    turn, hold = await held_turn(rigid, server)
    await rigid.reconfigure(model="chat/beta")
    hold.release()
    await turn.result()
    receipt = await rigid.reconfigure(effort="max")
    await ask(rigid)
    assert server.requests[-1].effort == receipt.settings["effort"].effective == "high"


async def test_a_read_back_that_outlasts_the_turn_does_not_undo_what_was_held(
    runtime, project, server, monkeypatch
):
    session = await runtime.create(project, agent="nimble", model="chat/alpha", effort="low")
    turn, hold = await held_turn(session, server)
    await session.reconfigure(model="chat/plain", at="next_turn")
    promptly = KeeperRunner.reconfigure

    async def after_the_turn(*arguments):
        hold.release()
        await turn.result()
        return await promptly(*arguments)

    monkeypatch.setattr(KeeperRunner, "reconfigure", after_the_turn)
    await session.reconfigure(options={"mood": "keen"})
    assert (await session.status()).effective.effort == "off"


async def test_a_refused_value_leaves_the_one_that_was_deferred_before_it(rigid, server):
    turn, hold = await held_turn(rigid, server)
    await rigid.reconfigure(options={"mood": "keen"})
    hold.release()
    await turn.result()
    receipt = await rigid.reconfigure(options={"mood": "sour"})
    await ask(rigid)
    assert (receipt.failed, receipt.settings["options.mood"].effective) == (
        ["options.mood"],
        "keen",
    )
    assert "keen" in server.requests[-1].system


async def test_a_change_of_effort_during_a_navigation_lets_the_branchs_agent_return(
    session, server
):
    await ask(session)
    earlier = (await session.status()).leaf
    await session.reconfigure(agent="rigid", model="chat/alpha")
    await ask(session)

    async def meanwhile(event):
        await session.reconfigure(effort="low")

    session.on("before_navigate", meanwhile)
    config = (await session.navigate(earlier)).config
    assert (config.agent, config.model, config.effort) == ("native", "anthro/alpha", "low")


async def test_a_switch_back_before_the_other_agent_ever_ran(rigid, server):
    turn, hold = await held_turn(rigid, server)
    await rigid.reconfigure(agent="native", model="gem/beta")
    hold.release()
    await turn.result()
    await rigid.reconfigure(agent="rigid")
    effective = (await rigid.status()).effective
    assert (effective.agent, effective.model) == ("rigid", "chat/alpha")


async def test_a_change_that_is_refused_during_a_navigation_does_not_come_along(session, server):
    await session.reconfigure(permission="read-only")
    await ask(session)
    branch = await session.status()
    await session.reconfigure(agent="rigid", model="chat/alpha", permission="auto")
    await ask(session)
    server.script(Reply("summary", hold=(hold := Hold())))
    going = asyncio.create_task(session.navigate(branch.leaf, summarize=True))
    await hold.reached()
    receipt = await session.reconfigure({"options.mood": REFUSED_MOOD, "permission": "full"})
    assert len(receipt.failed) == 2
    hold.release()
    assert (await going).config == branch.config
