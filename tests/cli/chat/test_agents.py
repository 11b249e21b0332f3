"""The chat on the real outside agents."""

import pytest

from midturn.testing import Hold, Reply
from tests.support import acp, claude, codex
from tests.support.cli import cli
from tests.support.screen import ENTER, ESC, ctrl

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("rig", [codex.RIG, acp.QWEN], ids=lambda rig: rig.name)
async def test_approving_denying_switching_aborting_and_coming_back(
    chat, server, add_settings, project, tmp_path, rig
):
    add_settings(rig.settings(server, tmp_path / "agent-home"))
    first, second = rig.models
    calls = [rig.write(project / "a.txt", "hi\n"), rig.write(project / "b.txt", "no\n")]
    calls.append(rig.run("touch c.txt && true"))
    server.script(*(Reply(calls=[call]) for call in calls), Reply(["Half", "!"], hold=Hold()))
    async with chat("-n", "work", "-a", rig.name, "-m", first, "begin") as window:
        await window.shows("1 +hi", "Allow write a.txt?")
        await window.send("y")
        await window.shows("Allow write b.txt?")
        await window.send("n one is enough")
        await window.shows("✗ write b.txt", "Allow $ touch c.txt && true?")
        await window.send("y")
        await window.shows("● $ touch c.txt && true", "Half")
        await window.send(f"/model {second}")
        await window.footer_shows(f"{first} -> {second} (next")
        await cli("set", "work", "effort=high")
        await window.shows("set: effort medium -> high")
        await window.footer_shows("medium -> high (next")  # no event tells of the confirmation
        await window.type(ESC)
        await window.shows("Aborted.")
        await window.ready()
        await window.type(ctrl("d"))
        assert await window.exit_code() == 0
    assert window.text.count("+hi") == 1
    assert sorted(path.name for path in project.glob("*.txt")) == ["a.txt", "c.txt"]

    server.script("Whole")
    async with chat("--continue", "again") as window:
        await window.shows("❯ begin", "✗ write b.txt", "Aborted.", "Whole")
    request = server.requests[-1]
    assert (request.model, rig.effort(request)) == (rig.models[second], "high")
    assert "begin" in request.text


async def test_handing_over_to_claude_code(chat, server, add_settings, project, tmp_path):
    add_settings(claude.RIG.settings(server, tmp_path / "claude-home"))
    server.script(
        "Noted", Reply("Writing", calls=[claude.RIG.write(project / "a.txt", "hi\n")]), "Wrote"
    )
    async with chat() as window:
        await window.send("Remember the pears")
        await window.shows("Noted")
        await window.ready()
        await window.type("/agent claude", ENTER, "/model", ENTER)
        await window.footer_shows("  sonnet")
        await window.type("sonnet", ENTER, "go", ENTER)
        await window.shows("+hi", "Allow write a.txt?")
        await window.send("y")
        await window.shows("Wrote")
        await window.footer_shows("claude · ")
    assert (project / "a.txt").read_text() == "hi\n"
    assert "Remember the pears" in server.requests[1].text
    assert window.text.count("Writing") == 1
    assert window.text.count("── now claude · sonnet") == 1


async def test_a_setting_that_the_agent_lacks_is_not_offered(chat, server, add_settings, tmp_path):
    add_settings(acp.GEMINI.settings(server, tmp_path / "agent-home"))
    async with chat("--agent", "gemini") as window:
        for command, why in [("/effort", "no effort setting"), ("/tools", "chooses its own tools")]:
            await window.send(command)
            await window.footer_shows(why)
            assert "high" not in window.footer and "grep" not in window.footer
            await window.type(ctrl("c"))
