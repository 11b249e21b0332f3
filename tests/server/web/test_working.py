"""Prompts, queues and approvals, by keyboard and on a phone."""

import re

import pytest
from PIL import Image
from playwright.async_api import expect

from midturn.testing import Call, Failure, Hold, Reply
from tests.support.browser import PHONE, button, say
from tests.support.daemons import token
from tests.support.sessions import LS, WRITE

pytestmark = pytest.mark.slow


async def tab_to(page, target, key="Tab"):
    await expect(target).to_be_visible()
    for _ in range(30):
        if await target.evaluate("node => node === document.activeElement"):
            return
        await page.keyboard.press(key)
    raise AssertionError(f"{key} never reaches {target}")


async def test_the_keyboard_alone_signs_in_starts_a_session_and_approves(
    blank, daemon, server, project
):
    page, keys = blank, blank.keyboard
    await page.goto(f"{daemon.url}/#code=stale")
    await expect(page.get_by_role("alert")).to_contain_text("has expired")
    await expect(page.get_by_label("Token")).to_be_focused()
    await keys.insert_text(token())
    await keys.press("Enter")

    await tab_to(page, button(page, "New session"))
    await keys.press("Enter")
    await keys.press("Control+a")
    await keys.insert_text(str(project / "missing"))
    await keys.press("Enter")
    await expect(page.locator("dialog").get_by_role("alert")).to_contain_text("missing")
    await keys.press("Control+a")
    await keys.insert_text(str(project))
    await keys.press("Enter")
    await expect(page.get_by_label("Message", exact=True)).to_be_focused()

    server.script(Reply(calls=[WRITE]), "Written")
    await keys.type("Write it\n")
    await expect(page.locator(".approval .diff .added")).to_have_text("+a")
    await expect(page.locator("[role=status].unseen")).to_contain_text("Approval needed")
    await expect(page.get_by_label("Message", exact=True)).to_be_focused()
    await tab_to(page, button(page, "Allow"), "Shift+Tab")
    assert not (project / "a.txt").exists()
    await keys.press("Enter")
    await expect(page.get_by_role("log")).to_contain_text("Written")
    assert (project / "a.txt").read_text() == "a"

    opener = page.locator(".setting[data-key=permission]")
    await tab_to(page, opener, "Shift+Tab")
    await keys.press("Enter")
    await keys.press("ArrowUp")
    await expect(page.get_by_role("region", name="Preview")).to_contain_text("read-only")
    await tab_to(page, button(page, "Apply"))
    await keys.press("Enter")
    await expect(opener).to_have_text("Permission read-only")
    await expect(opener).to_be_focused()


@pytest.mark.parametrize("device", [PHONE])
async def test_a_phone_denies_with_a_reason_and_allows_a_prefix(page, server, session, project):
    await session.reconfigure(permission="ask")
    commands = ["rm -r " + "long/" * 60, "touch one", "touch two"]
    server.script(*(Reply(calls=[Call("bash", {"command": each})]) for each in commands), "Done")
    await page.get_by_label("Message", exact=True).fill("Tidy up")
    await button(page, "Send").tap()
    await page.get_by_label("Reason for denying").fill("Keep those files")
    await button(page, "Timeline").tap()
    assert await page.evaluate("document.documentElement.scrollWidth") == 375
    await expect(button(page, "Stop")).to_be_in_viewport(ratio=1)
    await button(page, "Deny").tap()
    assert "Keep those files" in (await server.request(1)).results[0].text
    await expect(page.locator(".tool .outcome").first).to_have_text("denied")

    await expect(page.locator(".approval")).to_contain_text("touch one")
    await page.get_by_label("Command prefix").fill("touch")
    await button(page, "Allow prefix").tap()
    await expect(page.get_by_role("log")).to_contain_text("Done")
    assert sorted(file.name for file in project.iterdir()) == ["one", "two"]
    await page.get_by_role("link", name="Sessions").tap()
    await expect(page.get_by_role("link", name="Tidy up")).to_be_visible()


async def test_steering_queueing_retrying_and_stopping(page, server, tmp_path):
    first, second = Hold(), Hold()
    server.script(
        Failure.overloaded().in_stream("Void words"),
        Reply("First", calls=[LS], hold=first),
        Reply("Second", hold=second),
    )
    Image.new("RGB", (12, 8)).save(tmp_path / "shot.png")
    await page.locator("input[type=file]").set_input_files(tmp_path / "shot.png")
    await expect(button(page, "Remove image")).to_be_visible()
    await say(page, "Begin")
    log = page.get_by_role("log")
    await expect(log).to_contain_text(re.compile("Retry 1.*First"))
    await expect(log).not_to_contain_text("Void words")
    await expect(log.get_by_role("img")).to_have_js_property("naturalWidth", 12)
    assert len(server.requests[0].images) == 1

    await say(page, "Sooner")
    await say(page, "Later", "Alt+Enter")
    await expect(page.locator(".queued li")).to_have_text(["SteeringSooner", "QueuedLater"])
    first.release()
    await expect(log).to_contain_text("Second")
    assert "Sooner" in server.requests[2].text and "Later" not in server.requests[2].text
    await page.keyboard.press("Escape")
    await expect(log).to_contain_text(re.compile("Second.*Stopped"))
    await expect(page.get_by_label("Message", exact=True)).to_have_value("Later")


async def test_a_slash_runs_a_command_only_if_there_is_one(page, server, session, home):
    (home / "prompts").mkdir()
    (home / "prompts" / "review.md").write_text("Review $1 closely")
    await session.reload()
    await say(page, "/model gem/beta")
    await expect(page.get_by_role("region", name="Receipt")).to_contain_text("gem/beta")
    server.script("")
    await say(page, "/review a.py")
    await expect(page.get_by_role("log")).to_contain_text("The reply is empty")
    await say(page, "/tmp is full")
    request = await server.request(1)
    assert request.model == "beta"
    assert re.search("Review a.py closely.*/tmp is full", request.text, re.DOTALL)
