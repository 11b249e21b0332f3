"""What the real program cannot be made to do: die, hang, babble, or refuse."""

import asyncio
import json
import os
import signal
import sys
from pathlib import Path

import pytest

from midturn.core.errors import AgentError
from tests.support.agents import agent_table
from tests.support.processes import all_end, running
from tests.support.sessions import ask, stored_events, until


@pytest.fixture
def faulty(add_settings, runtime, project, tmp_path):
    log = tmp_path / "starts"

    async def create(fault):
        command = [sys.executable, "-IS", Path(__file__).with_name("faulty.py"), fault, log]
        add_settings(agent_table("claude", command, {"ANTHROPIC_API_KEY": "dummy"}))
        return await runtime.create(project, agent="claude")

    create.starts = lambda: [json.loads(line) for line in log.read_text().splitlines()]
    create.grandchild = lambda: int(log.with_suffix(".died").read_text())
    return create


async def test_a_death_in_a_prompt_gives_its_status_and_the_next_prompt_starts_again(faulty):
    session = await faulty("dies in a prompt")
    with pytest.raises(AgentError, match="Claude Code exited with status 1: out of memory"):
        await ask(session)
    assert (await ask(session)).text == "by big"
    await all_end([faulty.grandchild()])


async def test_a_death_in_an_approval_withdraws_it_and_the_conversation_is_resumed(faulty):
    session = await faulty("dies in an approval")
    turn = await session.prompt("go")
    await until(session, "approval_requested")
    os.kill(faulty.starts()[0]["pid"], signal.SIGUSR1)

    with pytest.raises(AgentError, match="exited with status 1"):
        await turn.result()

    assert (await session.status()).approvals == []
    assert (await ask(session)).text == "by big"
    assert any(word.startswith("--resume=") for word in faulty.starts()[1]["arguments"])


async def test_a_change_that_meets_a_death_is_deferred_and_then_holds(faulty):
    session = await faulty("dies in a change")
    await ask(session)
    assert (await session.reconfigure(model="small")).deferred == ["model"]
    assert (await ask(session)).text == "by small"


async def test_a_refused_mode_is_never_reported_as_applied(faulty):
    session = await faulty("refuses a mode")
    await ask(session)
    receipt = await session.reconfigure(permission="workspace")
    assert receipt.failed == ["permission"]
    assert "not launched for that" in receipt.settings["permission"].reason
    assert (await session.status()).effective.permission == "ask"


async def test_garbage_is_reported_once_and_the_turn_goes_on(faulty):
    session = await faulty("garbage")
    assert (await ask(session)).text == "by big"
    [notice] = await stored_events(session, "notice")
    assert "Update available!" in notice.text


async def test_a_frame_of_the_wrong_shape_fails_the_turn_and_ends_the_agent(faulty):
    session = await faulty("wrong shape")
    with pytest.raises(AgentError, match="a frame that midturn cannot read"):
        await ask(session)
    await all_end([faulty.starts()[0]["pid"]])


async def test_a_change_and_a_first_prompt_at_once_start_one_process(faulty):
    session = await faulty("none")
    await asyncio.gather(ask(session), session.reconfigure(model="small"))
    [start] = faulty.starts()
    await session.close()
    assert not running(start["pid"])


@pytest.mark.slow
async def test_an_agent_that_ignores_an_abort_is_killed(faulty):
    session = await faulty("silent")
    await session.prompt("go")
    await until(session, "approval_requested")
    await session.abort()
    assert not running(faulty.starts()[0]["pid"])
