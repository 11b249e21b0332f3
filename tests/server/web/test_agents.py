"""The page, on outside agents."""

import re

import pytest
from playwright.async_api import expect

from midturn.testing import Hold, Reply
from tests.support.acp import QWEN
from tests.support.browser import apply, button, choose, say, setting
from tests.support.codex import RIG as CODEX

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("rig", "when"), [(CODEX, "next turn"), (QWEN, "next request")], ids=["codex", "qwen"]
)
async def test_an_agent_edits_is_denied_steered_and_switched(
    page, server, session, add_settings, project, tmp_path, rig, when
):
    add_settings(rig.settings(server, tmp_path / "agent"))
    await session.reload()
    first, second = rig.models
    await choose(page, agent=rig.name, model=first, permission="ask")
    await apply(page)
    hold = Hold()
    server.script(
        Reply(calls=[rig.write(project / "a.txt", "one\n")]),
        Reply(calls=[rig.run("touch b.txt && touch c.txt")]),
        Reply("Left alone", hold=hold),
        "Steered",
    )
    await say(page, "Write it")
    await expect(page.locator(".approval .diff .added")).to_have_text("+one")
    await button(page, "Allow").click()
    await expect(page.locator(".approval")).to_contain_text("touch b.txt")
    await expect(button(page, "Allow prefix")).to_have_count(0)  # none covers a chain
    await button(page, "Deny").click()

    await hold.reached()
    await say(page, "Be brief")
    await choose(page, model=second)
    await expect(await apply(page)).to_contain_text(when)
    hold.release()
    log = page.get_by_role("log")
    await expect(log).to_contain_text(re.compile("Left alone.*Be brief.*Steered"))
    await expect(setting(page, "model")).to_have_text(f"Model {second}")
    assert "Be brief" in server.requests[-1].text
    assert server.requests[-1].model == rig.models[first if when == "next turn" else second]
    assert [file.name for file in project.glob("*.txt")] == ["a.txt"]

    await page.reload()
    await expect(page.locator(".subject")).to_have_text(["a.txt", "touch b.txt && touch c.txt"])
    await expect(page.locator(".outcome")).to_have_text(["+1 \u22120", "denied"])
    await page.locator(".tool summary").first.click()
    await expect(page.locator(".tool").first.get_by_text("+one")).to_have_count(1)
    await expect(page.locator(".totals")).not_to_contain_text("$")  # neither reports a cost
