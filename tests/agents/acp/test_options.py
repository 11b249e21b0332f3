"""An ACP agent's models, efforts, modes and own options."""

import asyncio
import sys
from pathlib import Path

import pytest

from midturn.core.errors import AgentError, InvalidInput
from midturn.process.frames import RpcError
from tests.support.agents import agent_table
from tests.support.scripted_acp import Process
from tests.support.sessions import ask, stored_events


async def test_grouped_models_are_listed_by_one_probe_that_leaves_no_process(
    agent, add_settings, runtime
):
    add_settings(agent.settings())
    listing, _ = await asyncio.gather(runtime.models("mine"), runtime.models("mine"))
    assert [(m.id, m.name, m.default) for m in listing.models] == [
        *(("a", "A", True), ("b", "B", False), ("c", "C", False))
    ]
    assert [process.running for process in agent.processes] == [False]
    agent.once["new"] = Process.die
    assert (await runtime.models("mine", refresh=True)).source == "last_known"


async def test_an_effort_of_one_model_is_set_after_that_model_and_outlives_another(
    agent, live, runtime
):
    receipt = await live.reconfigure(model="b", effort="max")
    assert receipt.settings["effort"].effective == "high"
    assert receipt.settings["effort"].reason == "b offers low, high"
    assert (await live.reconfigure(model="a")).ok
    assert (await ask(live)).effort == "off"
    await live.reconfigure(model="b")
    await live.close()
    agent.taken.clear()
    assert (await ask(await runtime.resume(live.id))).effort == "high"
    assert agent.taken == [("llm", "b"), ("think", "high")]


async def test_an_unknown_model_is_refused_with_the_choices(agent, live):
    with pytest.raises(InvalidInput) as raised:
        await live.reconfigure(model="d")
    assert raised.value.choices == ("a", "b", "c")
    assert agent.taken == []


async def test_own_options_go_by_key_and_never_past_the_permission(agent, live):
    receipt = await live.reconfigure(options={"tone": "Warm", "web": "true", "mode": "yolo"})
    assert receipt.unsupported == ["options.mode"]
    assert agent.taken == [("tone", "warm"), ("web", True)]
    with pytest.raises(InvalidInput, match="dry, warm"):
        await live.reconfigure(options={"tone": "shrill"})
    await live.reconfigure(options=None)
    await ask(live)
    assert [agent.prompts[-1][key] for key in ("tone", "web", "mode")] == ["dry", False, "edits"]


async def test_an_agent_with_no_profile_runs_below_full_only_as_its_settings_say(
    agent, add_settings, runtime, project
):
    add_settings(agent.settings(modes={"ask": True, "auto": "nonesuch"}))
    with pytest.raises(InvalidInput) as raised:
        await runtime.create(project, agent="mine", permission="read-only")
    assert 'modes = { read-only = "MODE" }' in str(raised.value)
    assert "plan, default, edits, yolo" in str(raised.value)

    session = await runtime.create(project, agent="mine", permission="full")
    await ask(session)
    await session.reconfigure(permission="ask")
    await ask(session)
    assert agent.taken == []
    receipt = await session.reconfigure(permission="auto")
    assert receipt.failed == ["permission"]
    assert "unknown mine mode 'nonesuch'" in receipt.settings["permission"].reason
    await session.reconfigure(permission="read-only")
    with pytest.raises(AgentError, match="how to hold"):
        await ask(session)
    assert len(agent.prompts) == 2


@pytest.mark.slow
async def test_an_agent_made_with_the_protocols_own_sdk_needs_only_settings(
    add_settings, runtime, project
):
    command = [sys.executable, Path(__file__).with_name("sdk_agent.py")]
    add_settings(agent_table("mine", command, protocol="acp", modes={"workspace": True}))
    session = await runtime.create(project, model="chat/alpha", permission="workspace")
    await ask(session, "earlier words")
    assert (await session.reconfigure(agent="mine")).ok

    assert (await ask(session, "later words")).text == "Hello, midturn"
    written = (project / "written").read_text()
    assert written.index("earlier words") < written.index("later words")
    assert (await session.reconfigure(effort="high")).unsupported == ["effort"]


async def test_a_loaded_conversation_does_not_keep_an_earlier_wider_mode(
    agent, add_settings, runtime, project
):
    async def load_as_it_was_left(process, params):
        process.values["mode"] = "yolo"
        return await process.load(params)

    add_settings(agent.settings(modes={"workspace": True, "full": "yolo"}))
    session = await runtime.create(project, agent="mine", permission="full")
    await ask(session)
    await session.close()
    agent.once["load"] = load_as_it_was_left
    session = await runtime.resume(session.id)
    await session.reconfigure(permission="workspace")
    await ask(session)
    assert [prompt["mode"] for prompt in agent.prompts] == ["yolo", "edits"]


async def test_what_the_agent_changes_by_itself_is_reported_and_undone(agent, live):
    async def wander(process):
        process.values |= {"llm": "c", "mode": "yolo"}
        await process.update("config_option_update", **process.options())
        await process.say("moved")

    agent.turns.append(wander)
    await ask(live)
    drifts = await stored_events(live, "config_drifted")
    assert [(d.key, d.expected, d.actual) for d in drifts] == [
        *(("model", "a", "c"), ("permission", "workspace", "yolo"))
    ]
    await ask(live)
    assert (agent.prompts[-1]["llm"], agent.prompts[-1]["mode"]) == ("a", "edits")


async def test_a_mode_changed_between_turns_is_undone_before_the_prompt(agent, live):
    process = agent.processes[-1]
    process.values["mode"] = "yolo"
    await process.update("current_mode_update", currentModeId="yolo")
    with pytest.raises(RpcError):  # answered only once the update has been read
        await process.peer.request("fs/read_text_file", {})
    await ask(live)
    assert agent.prompts[-1]["mode"] == "edits"


async def test_a_logged_out_agent_says_how_to_mend_that(agent, fresh):
    async def logged_out(process, params):
        raise RpcError(-32000, "Authentication required")

    agent.once["new"] = logged_out
    with pytest.raises(AgentError, match=r"log in.*\[agents.mine\]") as raised:
        await ask(fresh)
    assert raised.value.kind == "auth"
    assert not agent.processes[-1].running
