import sys
from pathlib import Path

import pytest

from tests.support.cli import cli
from tests.support.sessions import ask

pytestmark = pytest.mark.usefixtures("in_project")


@pytest.mark.slow
async def test_a_tool_server_is_added_to_an_open_session_and_removed(server, session):
    program = Path(__file__).parents[1] / "tools" / "mcp_server.py"
    await session.reconfigure(model="chat/alpha")  # whose requests list the active tools only
    await ask(session)
    added = await cli("mcp", "add", session.id, "kit", "--all-safe", "--", sys.executable, program)
    await ask(session)
    await cli("mcp", "remove", session.id, "kit")
    await ask(session)
    before, during, after = (set(request.tools) for request in server.requests)
    assert during - before == set(added.out.partition(": ")[2].strip().split(", "))
    assert after == before
    await session.close()
    assert (await cli("mcp", "add", session.id, "kit", "true")).code == 1
