import asyncio
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from midturn.core.errors import InvalidInput
from midturn.core.resources import legal_name
from midturn.settings.schema import McpSettings
from midturn.tools.base import ToolError
from midturn.tools.mcp import McpServer
from tests.tools.builtin.test_bash import STUBBORN, unlocked, until

SERVER = (sys.executable, str(Path(__file__).with_name("mcp_server.py")))


def test_names_are_made_legal_and_stay_apart():
    names = {legal_name(name) for name in ("a.b", "a/b", "a_b", "1é", "x" * 70, "x" * 71, "")}
    assert len(names) == 7
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name) for name in names)


async def test_a_missing_package_says_how_to_get_it(bench, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(InvalidInput, match=r"midturn\[mcp\]"):
        await McpServer.connect("s", McpSettings(command=SERVER), bench.workspace)


@pytest.mark.slow
async def test_a_server_on_stdio(bench):
    settings = McpSettings(command=SERVER, env={"GIVEN": "on purpose"}, safe=("add",))
    server = await asyncio.create_task(McpServer.connect("s", settings, bench.workspace))
    add, environ, picture, hang, _ = server.tools
    assert (add.spec.name, add.spec.description) == ("s__add", "Add two numbers.")
    assert await bench.text(add, "read-only", a=1, b=2) == "3"
    assert (await bench.call(add, a="one")).is_error
    assert "not an image" in await bench.text(picture)

    assert (await bench.assess(environ)).reach == "beyond"
    pid, variables = (await bench.text(environ)).split(" ", 1)
    assert "on purpose" in variables
    assert bench.environ["LOCAL_KEY"] not in variables

    hanging = asyncio.create_task(bench.call(hang))
    await until(lambda: "hanging\n" in bench.progress)
    await server.close()
    with pytest.raises(ToolError):
        await hanging
    assert not Path("/proc", pid).exists()
    with pytest.raises(ToolError, match="closed"):
        await bench.call(add, a=1, b=2)


@pytest.mark.slow
async def test_a_server_survives_a_cancelled_call_and_its_death_is_explained(bench):
    server = await McpServer.connect("s", McpSettings(command=SERVER), bench.workspace)
    add, _, _, hang, die = server.tools
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(bench.call(hang), 0.1)
    assert await bench.text(add, a=1, b=2) == "3"
    for tool in (die, hang):
        with pytest.raises(ToolError, match="status 7"):
            await bench.call(tool)
    await server.close()


OWNER = """
import asyncio, pathlib, sys
from tests.tools.conftest import Bench
from tests.tools.test_mcp import SERVER, McpServer, McpSettings
async def main():
    settings = McpSettings(command=("sh", "-c", sys.argv[2], "sh", *SERVER))
    server = await McpServer.connect("s", settings, Bench(pathlib.Path(sys.argv[1])).workspace)
    print(len(server.tools), flush=True)
    await asyncio.Event().wait()
asyncio.run(main())
"""


@pytest.mark.slow
async def test_a_server_and_its_children_die_with_a_killed_owner(bench, pytestconfig):
    command = [sys.executable, "-c", OWNER, bench.root, f'{STUBBORN}; exec "$@"']
    with subprocess.Popen(command, cwd=pytestconfig.rootpath, stdout=subprocess.PIPE) as owner:
        connected, locked = owner.stdout.readline(), not unlocked(bench)
        owner.kill()
    assert (connected, locked) == (b"5\n", True)
    await until(lambda: unlocked(bench))


@pytest.mark.slow
async def test_a_server_on_http(bench):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = subprocess.Popen([*SERVER, str(listener.fileno())], pass_fds=[listener.fileno()])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    settings = McpSettings(url=url, headers={"X-Pass": "word"})
    try:
        server = await McpServer.connect("s", settings, bench.workspace)
        assert await bench.text(server.tools[0], a=1, b=2) == "3"
    finally:
        process.kill()
        process.wait()
    with pytest.raises(ToolError, match="failed"):
        await bench.call(server.tools[0], a=1, b=2)
    await server.close()
    with pytest.raises(InvalidInput, match="did not start"):
        await McpServer.connect("s", settings, bench.workspace)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (McpSettings(), "either a command or a url"),
        (McpSettings(command=("no-such-server",)), "No such file"),
        (McpSettings(command=("sh", "-c", "echo bad flag >&2; exit 2")), "status 2: bad flag"),
        (McpSettings(command=SERVER, safe=("ad",)), "did you mean add"),
    ],
)
async def test_a_server_that_does_not_come_up_says_why(bench, settings, cause):
    with pytest.raises(InvalidInput, match=cause):
        await McpServer.connect("s", settings, bench.workspace)
