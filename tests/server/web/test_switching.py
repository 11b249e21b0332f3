"""Changing a running session from the page."""

import re

import pytest
from playwright.async_api import expect

from midturn.testing import Hold, Reply, Usage
from tests.support.browser import apply, choose, say, setting
from tests.support.claude import RIG as CLAUDE
from tests.support.sessions import LS, held_turn

pytestmark = pytest.mark.slow


async def test_a_mid_turn_switch_is_previewed_receipted_and_drawn(
    page, server, session, add_settings
):
    add_settings("[providers.gem.models.priced]\nefforts = ['low', 'high']\nprices = {input = 2}")
    await session.reload()
    hold = Hold()
    server.script(
        Reply("Looking", thinking="Hm", calls=[LS], hold=hold),
        Reply("Done", usage=Usage(input=20_000)),
    )
    await say(page, "What is here?")
    await hold.reached()

    preview = await choose(page, model="gem/priced", effort="max")
    await expect(preview).to_contain_text(re.compile("high.*max requested.*offers low, high"))
    await expect(preview).to_contain_text("would apply · next request")
    assert (await session.status()).revision == 0
    await expect(await apply(page)).to_contain_text(re.compile("revision 1.*gem/priced.*applied"))
    await expect(setting(page, "model")).to_have_text(
        "Model next request anthro/alpha → gem/priced"
    )
    await expect(page.locator(".change.awaited")).to_have_count(1)

    hold.release()
    request = await server.request(1)
    assert (request.api, request.model, request.effort) == ("gemini", "priced", "high")
    await expect(setting(page, "model")).to_have_text("Model gem/priced")
    await expect(setting(page, "effort")).to_have_text("Effort max requested high")
    await expect(page.locator(".lane")).to_have_text(["anthro/alpha", "gem/priced$0.04"])
    await expect(page.locator(".bar .state")).to_have_text("idle")
    live = await page.get_by_role("log").inner_text()

    await page.reload()
    await expect(page.get_by_role("log")).to_have_text(live, use_inner_text=True)
    steps, detail = page.get_by_role("group", name="Steps"), page.locator(".timeline .detail")
    await steps.press("Home")
    await expect(detail).to_contain_text(re.compile("^anthro/alpha.*requested during this step"))
    await steps.press("ArrowRight")
    await expect(detail).to_contain_text(re.compile(r"^gem/priced.*\$0.04.*in effect from this"))
    await steps.press("Enter")
    await expect(page.locator(":focus")).to_contain_text("Done")


async def test_a_change_can_be_held_back_or_made_to_interrupt(page, server, session):
    await held_turn(session, server, "Went on")
    preview = await choose(page, effort="low")
    await page.get_by_label("Next turn", exact=True).check()
    await expect(preview).to_contain_text("would wait · next turn")
    await apply(page)
    await expect(setting(page, "effort")).to_have_text("Effort next turn medium → low")

    await choose(page, model="chat/beta")
    await page.get_by_label("Now, interrupting").check()
    await expect(await apply(page)).to_contain_text("interrupted")
    await expect(page.get_by_role("log")).to_contain_text("Went on")
    await expect(page.locator(".bar .state")).to_have_text("idle")
    await expect(page.locator(".change-label")).to_have_text(["low", "chat/beta"])
    assert (server.requests[1].model, server.requests[1].effort) == ("beta", "medium")


async def test_an_agent_that_is_not_installed_says_how_to_get_it(page):
    await setting(page, "agent").click()
    await page.locator("select[name=agent]").select_option(label="codex · not set up")
    await expect(page.get_by_role("region", name="Preview")).to_contain_text("npm install")


async def test_a_turn_is_handed_to_another_agent(page, server, session, add_settings, tmp_path):
    add_settings(CLAUDE.settings(server, tmp_path / "claude"))
    await session.reload()
    _, hold = await held_turn(session, server, "Native is done", "Claude is here")
    await expect(await choose(page, agent="claude", model="sonnet")).to_contain_text("next turn")
    await apply(page)
    await expect(setting(page, "agent")).to_have_text("Agent next turn native → claude")
    hold.release()
    await expect(setting(page, "agent")).to_have_text("Agent claude")
    await say(page, "Go on")
    await expect(page.locator(".reply").last).to_contain_text(re.compile("claude.*Claude is here"))
    await expect(page.locator(".lane")).to_contain_text(["anthro/alpha", "claude · "])
    assert server.requests[-1].model == CLAUDE.models["sonnet"]
