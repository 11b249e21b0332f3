"""What stands at missing protected paths while the real Claude Code runs a command."""

import asyncio
import os
import signal
import subprocess

import pytest

from midturn.core.errors import AgentError
from midturn.testing import Call, Reply
from tests.support.claude import RIG
from tests.support.cli import started
from tests.support.processes import naming
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("sandbox")]


@pytest.fixture(autouse=True)
def repository(project):
    subprocess.run(["git", "init", "-q", project], check=True)


def left_in(project):
    """Claude Code keeps an empty folder of its own in `.claude`."""
    paths = [*project.iterdir(), *project.glob(".git/*.lock")]
    return {path.name for path in paths} - {".git", ".claude"}


async def test_git_does_not_see_them_and_a_command_cannot_fill_them(claude, project):
    await claude.start(permission="auto")
    filling = "touch .vscode/tasks.json .codex/config.toml; rmdir .mcp.json; echo >.mcp.json"
    told = await claude.call(RIG.run(f"({filling}) 2>/dev/null; touch mine; git status --short"))
    assert told.text == "?? mine"
    assert left_in(project) == {"mine"}


@pytest.mark.parametrize("by", ["the agent", "a subagent"])
async def test_they_are_gone_for_the_next_call_of_the_turn(claude, server, project, by):
    claude.allow = True
    await claude.start(permission="workspace")
    task = {"description": "d", "prompt": "run it", "subagent_type": "general-purpose"}
    command = Reply(calls=[RIG.run("true")])
    first = [command] if by == "the agent" else [Reply(calls=[Call("Agent", task)]), command, "ran"]
    server.script(*first, Reply(calls=[RIG.write(project / ".mcp.json", "{}")]), "done")
    await claude.say()
    assert (project / ".mcp.json").read_text() == "{}"


@pytest.mark.parametrize("end", ["an abort", "Claude's death", "midturn's death"])
async def test_none_is_left_after(claude, server, project, end):
    async def began():
        return (project / "began").exists()

    async def tidy():
        return left_in(project) == {"began"}

    session = await claude.start(permission="auto")
    server.script(Reply(calls=[RIG.run("touch began; sleep 600")]))
    if end == "midturn's death":
        arguments = ("run", "--agent", "claude", "--permission", "auto", "go")
        async with started(*arguments, cwd=project) as process:
            await eventually(began)
            process.kill()
    else:
        turn = await session.prompt("go")
        await eventually(began)
        assert ".bashrc" in left_in(project)
        if end == "an abort":
            await session.abort()
        else:
            (pid,) = naming("--permission-prompt-tool")
            os.kill(pid, signal.SIGKILL)
            with pytest.raises(AgentError, match="signal 9"):
                await asyncio.wait_for(turn.result(), 20)
    await eventually(tidy, 10)


async def test_a_subfolder_leaves_its_repository_unlocked_after_claudes_death(
    claude, server, project
):
    async def began():
        return (claude.project / "began").exists()

    async def unlocked():
        return not (project / ".git" / "config.lock").exists()

    claude.project = project / "part"
    claude.project.mkdir()
    session = await claude.start(permission="auto")
    server.script(Reply(calls=[RIG.run("touch began; sleep 600")]))
    await session.prompt("go")
    await eventually(began)
    assert not await unlocked()
    os.kill(*naming("--permission-prompt-tool"), signal.SIGKILL)
    await eventually(unlocked, 10)
