"""Nothing that an agent started outlives it."""

import asyncio

import pytest

from tests.support.agents import agent_table
from tests.support.processes import all_end, working_in
from tests.support.scripted_acp import MODES, scripted_agent
from tests.support.sessions import ask

STUBBORN = ["sh", "-c", '(trap "" TERM; exec setsid sleep 600) >/dev/null & exec "$@"', "sh"]


@pytest.mark.slow
async def test_a_stubborn_grandchild_ends_with_a_close_or_a_switch_and_no_other_does(
    runtime, add_settings, tmp_path
):
    async def start(name):
        (folder := tmp_path / name).mkdir()
        await ask(session := await runtime.create(folder, agent="mine"))
        return session, folder

    async def come_and_go(number):
        session, folder = await start(str(number))
        tree = working_in(folder)
        assert len(tree) >= 2
        await (session.close() if number % 2 else session.reconfigure(agent="native"))
        await all_end(tree + working_in(folder))

    async with scripted_agent() as agent:
        add_settings(agent_table("mine", STUBBORN + agent.command, protocol="acp", modes=MODES))
        _, folder = await start("bystander")
        before = working_in(folder)
        await asyncio.gather(*map(come_and_go, range(20)))
        assert working_in(folder) == before
