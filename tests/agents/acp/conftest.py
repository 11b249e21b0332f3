import pytest

from tests.support.scripted_acp import scripted_agent
from tests.support.sessions import ask


@pytest.fixture
async def agent():
    async with scripted_agent() as agent:
        yield agent


@pytest.fixture
async def fresh(agent, add_settings, runtime, project):
    """A session of the scripted agent that has had no turn."""
    add_settings(agent.settings())
    return await runtime.create(project, agent="mine", permission="workspace")


@pytest.fixture
async def live(fresh):
    await ask(fresh, "first words")
    return fresh
