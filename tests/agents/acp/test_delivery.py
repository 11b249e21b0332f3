"""What a session does when its live agent takes a change, refuses it, dies or says nothing."""

import asyncio
import sys

import pytest

import midturn
from midturn.agents.acp.runner import AcpRunner
from midturn.core.errors import AgentError, LimitReached
from midturn.session.change import delivery
from midturn.session.change import live as lives
from tests.support.scripted_acp import Process, Stall
from tests.support.sessions import ask, stored_events


async def test_a_refused_value_fails_and_a_further_revision_rolls_it_back(agent, live):
    agent.refused = {"c"}
    before = (await live.status()).revision
    receipt = await live.reconfigure(model="c", options={"tone": "warm"})
    assert (receipt.failed, receipt.applied) == (["model"], ["options.tone"])
    assert receipt.settings["model"].effective == "a"
    assert receipt.settings["model"].reason == "no c today; choices: a, b, c"
    assert receipt.revision == before + 2
    rollback = (await stored_events(live, "config_changed"))[-1]
    assert (rollback.source, rollback.changes["model"].value) == ("rollback", "a")
    await ask(live)
    assert (agent.prompts[-1]["llm"], agent.prompts[-1]["tone"]) == ("a", "warm")


async def test_a_value_that_is_accepted_but_not_taken_fails(agent, live):
    async def nod(process, params):
        return process.options()

    agent.once["set_config_option"] = nod
    receipt = await live.reconfigure(model="b")
    assert receipt.failed == ["model"]
    assert "stays on a" in receipt.settings["model"].reason


@pytest.mark.slow
async def test_a_refusal_that_comes_after_a_crash_is_rolled_back_too(agent, live, runtime):
    await live.close()
    agent.turns.append(lambda process: process.say("ok"))
    script = (
        "import asyncio, midturn\n"
        "async def main():\n"
        "    async with midturn.open() as runtime:\n"
        f"        session = await runtime.resume({live.id!r})\n"
        "        await (await session.prompt('go')).result()\n"
        "        await session.reconfigure(model='c')\n"
        "asyncio.run(main())"
    )
    agent.once["set_config_option"] = stall = Stall()
    owner = await asyncio.create_subprocess_exec(sys.executable, "-c", script)
    try:
        await asyncio.wait_for(stall.reached.wait(), 60)
    finally:
        owner.kill()
        await owner.wait()

    agent.refused = {"c"}
    session = await runtime.resume(live.id)
    assert (await session.status()).config.model == "c"
    await ask(session)
    assert agent.prompts[-1]["llm"] == (await session.status()).config.model == "a"
    assert (await stored_events(session, "config_changed"))[-1].source == "rollback"


async def test_a_refusal_with_nothing_to_go_back_to_stops_the_turn_until_it_is_mended(
    agent, fresh, runtime, project
):
    agent.refused = {"c"}
    session = await runtime.create(project, agent="mine", model="c")
    with pytest.raises(AgentError, match=r"refused model.*choices: a, b, c"):
        await ask(session)
    assert agent.prompts == []
    assert (await session.reconfigure(model="b")).ok
    await ask(session)
    assert agent.prompts[-1]["llm"] == "b"


async def test_a_widening_goes_last_and_fails_with_its_patch(agent, live):
    agent.refused = {"c"}
    receipt = await live.reconfigure(permission="full", model="c")
    assert sorted(receipt.failed) == ["model", "permission"]
    assert (await live.status()).config.permission == "workspace"
    assert agent.taken == []
    assert (await live.reconfigure(permission="full", model="b", options={"web": True})).ok
    assert agent.taken[0] == ("llm", "b")
    assert agent.taken[-2:] == [("web", True), ("mode", "yolo")]


@pytest.mark.parametrize("fault", ["death", "silence", "unaccounted"])
@pytest.mark.slow
async def test_a_change_that_is_not_confirmed_is_deferred_and_the_agent_rebuilt(
    agent, live, monkeypatch, fault
):
    async def account_for_nothing(runner, config, keys):
        return {}

    with monkeypatch.context() as patch:
        if fault == "unaccounted":
            patch.setattr(AcpRunner, "reconfigure", account_for_nothing)
        elif fault == "silence":
            patch.setattr(delivery.Delivery.tell, "__defaults__", (0.05,))
        if fault != "unaccounted":
            agent.once["set_config_option"] = Process.die if fault == "death" else Stall()
        receipt = await live.reconfigure(model="b")
    setting = receipt.settings["model"]
    assert (receipt.deferred, setting.when) == (["model"], "next_start")
    reasons = {
        "death": "status 3: out of cheese",
        "silence": "not answer",
        "unaccounted": "confirm",
    }
    assert reasons[fault] in setting.reason
    old = agent.processes[-1]
    await ask(live, "next words")
    assert agent.prompts[-1]["pid"] != old.pid
    assert not old.running
    assert (agent.prompts[-1]["llm"], agent.prompts[-1]["text"]) == ("b", "next words")


async def test_a_tightening_waits_behind_no_slow_call(agent, live):
    agent.once["set_config_option"] = stall = Stall()
    slow = asyncio.create_task(live.reconfigure(model="b"))
    await stall.reached.wait()
    receipt = await live.reconfigure(permission="read-only")
    assert (receipt.applied, receipt.settings["permission"].when) == (["permission"], "now")
    assert agent.taken == [("mode", "plan")]
    stall.released.set()
    assert (await slow).applied == ["model"]
    assert (await live.status()).effective.permission == "read-only"


async def test_a_tightening_interrupts_an_agent_whose_timing_is_unknown(agent, live):
    agent.turns.append(stall := Stall())
    turn = await live.prompt("work")
    await stall.reached.wait()
    receipt = await live.reconfigure(permission="read-only", at="next_turn")
    assert (receipt.interrupted, receipt.settings["permission"].when) == (True, "now")
    await turn.result()
    assert [prompt["mode"] for prompt in agent.prompts] == ["edits", "edits", "plan"]
    assert len({prompt["pid"] for prompt in agent.prompts}) == 1


@pytest.mark.parametrize("fault", ["refusal", "silence", "deafness"])
@pytest.mark.slow
async def test_a_tightening_that_the_agent_does_not_take_rebuilds_it(
    agent, live, monkeypatch, fault
):
    async def refuse(process, params):
        await process.set_config_option({"configId": "think", "value": "x"})

    monkeypatch.setattr(lives, "TIGHTEN_SECONDS", 0.05 if fault == "silence" else 30)
    monkeypatch.setattr(lives, "ABORT_SECONDS", 0.05 if fault == "deafness" else 30)
    agent.turns.append(stall := Stall(deaf=fault == "deafness"))
    turn = await live.prompt("work")
    await stall.reached.wait()
    old = agent.processes[-1]
    if fault != "deafness":
        old.always["set_config_option"] = refuse if fault == "refusal" else Stall()
    receipt = await live.reconfigure(permission="read-only")
    assert receipt.ok
    assert receipt.interrupted
    await turn.result()
    assert not old.running
    assert agent.prompts[-1]["mode"] == "plan"
    assert (await live.status()).config.permission == "read-only"


async def test_a_tightening_that_is_always_refused_is_never_rolled_back(agent, live):
    agent.refused = {"plan"}
    assert (await live.reconfigure(permission="read-only")).failed == []
    with pytest.raises(AgentError, match="refused permission"):
        await ask(live)
    assert len(agent.prompts) == 1
    assert (await live.status()).config.permission == "read-only"


async def test_a_change_in_a_turn_waits_for_the_next_where_the_timing_is_unknown(agent, live):
    agent.turns.append(stall := Stall(deaf=True))
    turn = await live.prompt("work")
    await stall.reached.wait()
    receipt = await live.reconfigure(model="b")
    assert (receipt.deferred, receipt.settings["model"].when) == (["model"], "next_turn")
    assert agent.taken == []
    stall.released.set()
    assert (await turn.result()).model == "a"
    assert (await ask(live)).model == agent.prompts[-1]["llm"] == "b"


async def test_a_change_and_a_first_prompt_at_the_same_moment_start_one_process(agent, fresh):
    probes = len(agent.processes)
    turn, receipt = await asyncio.gather(fresh.prompt("go"), fresh.reconfigure(model="b"))
    await turn.result()
    await ask(fresh)
    assert len(agent.processes) == probes + 1
    held = receipt.settings["model"].when == "next_turn"
    assert [prompt["llm"] for prompt in agent.prompts] == ["a" if held else "b", "b"]


async def test_an_idle_agent_is_stopped_and_resumed_on_demand(agent, fresh, monkeypatch):
    monkeypatch.setattr(lives, "IDLE_SECONDS", 0.01)
    await fresh.reconfigure(model="b")
    await ask(fresh)
    old = agent.processes[-1]
    await old.peer.closed
    assert (await ask(fresh, "again")).text == "ok"
    assert agent.processes[-1] is not old
    assert agent.processes[-1].session == old.session
    assert (agent.prompts[-1]["llm"], agent.prompts[-1]["text"]) == ("b", "again")


async def test_at_the_limit_an_idle_process_yields_and_a_busy_one_does_not(
    agent, add_settings, project
):
    add_settings(agent.settings())
    async with midturn.open(max_processes=1) as runtime:
        first, second = [await runtime.create(project, agent="mine") for _ in range(2)]
        await ask(first)
        idle = agent.processes[-1]
        agent.turns.append(stall := Stall())
        await second.prompt("work")
        await stall.reached.wait()
        await idle.peer.closed
        with pytest.raises(LimitReached, match="1 agent process"):
            await ask(first)
        await second.abort()
        assert (await ask(first)).text == "ok"
    assert not any(process.running for process in agent.processes)
