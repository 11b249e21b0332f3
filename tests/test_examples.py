import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from midturn.testing import Call, Failure, Reply

EXAMPLES = Path(__file__).parent.parent / "examples"
pytestmark = pytest.mark.slow


@pytest.fixture
def run_example(add_settings, project):
    add_settings('[defaults]\nmodel = "chat/alpha"')

    async def run(name, typed=b""):
        pipe = asyncio.subprocess.PIPE
        child = await asyncio.create_subprocess_exec(
            sys.executable, EXAMPLES / name, "the task", cwd=project, stdin=pipe, stdout=pipe
        )
        output, _ = await child.communicate(typed)
        assert child.returncode == 0
        return output.decode()

    return run


async def test_guard_hook(run_example, server, project):
    server.script(Reply(calls=[Call("bash", {"command": "touch ran; git push --force"})]))
    assert await run_example("guard_hook.py") == "ok\n"
    assert "Force pushes are not allowed" in server.requests[1].results[0].text
    assert not (project / "ran").exists()


async def test_custom_tool(run_example, server):
    server.script(Reply(calls=[Call("days_between", {"start": "2024-02-01", "end": "2024-03-01"})]))
    await run_example("custom_tool.py")
    assert server.requests[1].results[0].text == "29"


async def test_plan_then_build(run_example, add_settings, server, project):
    add_settings('[presets.plan]\nmodel = "anthro/alpha"\npermission = "read-only"')
    add_settings('[presets.build]\nmodel = "gem/beta"\npermission = "auto"')
    server.script(
        Reply(calls=[Call("propose_plan", {"plan": "Write a.txt"})]),
        Reply(calls=[Call("write", {"path": "a.txt", "content": "a"})]),
    )
    output = await run_example("plan_then_build.py", b"y\n")
    assert output == "Write a.txt\nGo ahead? [y/N] gem/beta: ok\n"
    assert server.requests[0].api == "anthropic" and (project / "a.txt").exists()


async def test_claude_to_codex(run_example, add_settings, server, tmp_path):
    from tests.support import claude, codex

    for rig in (claude.RIG, codex.RIG):
        add_settings(rig.settings(server, tmp_path / rig.name))
    server.respond = lambda request: Failure.quota() if request.api == "anthropic" else "taken over"
    output = await run_example("claude_to_codex.py")
    assert output.startswith("Going on with codex") and output.endswith("codex: taken over\n")
    assert "the task" in server.requests[-1].text


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_without_a_prompt_it_shows_its_usage(example):
    ran = subprocess.run([sys.executable, example], capture_output=True, text=True)
    assert (ran.returncode, f"Usage: python {example.name}" in ran.stderr) == (1, True)
