"""Restarts, long sessions and long replies."""

import signal

import pytest
from playwright.async_api import expect

import midturn
from midturn.core.entries import MessageEntry
from midturn.core.messages import AssistantMessage, UserMessage, content_of
from midturn.testing import Hold, Reply
from tests.support.browser import button, say
from tests.support.daemons import token
from tests.support.sessions import ask

pytestmark = pytest.mark.slow

HIDE = """hidden => {
    Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
}"""
NODES_MADE = """async lines => {
    const { Markdown } = await import("/web/markdown.js");
    const drawing = new Markdown(), observer = new MutationObserver(() => {});
    observer.observe(drawing.node, { childList: true, subtree: true });
    for (let n = 0; n < lines; n++)
        for (const piece of ["- an **ite", "m**\\n"]) drawing.write(piece);
    const added = observer.takeRecords().flatMap(record => [...record.addedNodes]);
    return added.reduce((sum, node) => sum + node.textContent.length, 0);
}"""


async def test_a_restart_of_the_daemon_loses_and_repeats_nothing(
    blank, start_daemon, server, project
):
    page, daemon = blank, await start_daemon("--log-requests")
    await daemon.child.stdout.readline()
    link = (await daemon.child.stdout.readline()).decode().split()[-1]
    async with midturn.connect(daemon.url) as client:
        await client.create(project, name="work", model="anthro/alpha")
    await page.goto(link)
    await page.get_by_role("link", name="work").click()
    assert "code" not in page.url and not await page.context.cookies()
    server.script("One", Reply("Never stored", hold=Hold()), "Three", "Four")
    messages = page.locator(".prompt, .reply .prose")
    await say(page, "first")
    await expect(page.locator(".unseen")).to_have_text("Turn done")
    await say(page, "second")
    await expect(messages).to_have_text(["first", "One", "second", "Never stored"])

    await daemon.stop(signal.SIGKILL)
    assert not any(secret in str(daemon.log()) for secret in (token(), link.partition("=")[2]))
    await expect(page.locator(".banner")).to_contain_text("Reconnecting")
    box = page.get_by_label("Message", exact=True)
    await box.fill("fourth")
    await box.press("Enter")
    await expect(page.locator(".composer .error")).to_contain_text("does not answer")
    async with midturn.open() as runtime:
        await ask(await runtime.resume("work"), "third")

    await start_daemon(port=daemon.port)
    await expect(page.locator(".banner")).to_be_empty()
    await page.reload()
    await expect(box).to_have_value("fourth")
    await box.press("Enter")
    await expect(messages).to_have_text(
        ["first", "One", "second", "third", "Three", "fourth", "Four"]
    )
    await expect(page.locator(".remark.failure")).to_contain_text("cut short")


async def test_a_reply_is_rejoined_and_the_page_follows_the_session(page, server, session, runtime):
    server.script(Reply(["Smile 🙂🙂", " and go on"], hold=(hold := Hold())))
    turn = await session.prompt("first")
    messages = page.locator(".prompt, .reply .prose")
    await expect(messages).to_have_text(["first", "Smile 🙂🙂"])
    async with page.expect_event("requestfailed"):
        await page.evaluate(HIDE, True)
    async with page.expect_response("**/events?*"):
        await page.evaluate(HIDE, False)
    await session.reconfigure(effort="low")  # its event follows the text so far
    await expect(page.locator(".remark.requested")).to_be_visible()
    await expect(messages).to_have_text(["first", "Smile 🙂🙂"])
    hold.release()
    await turn.result()
    await expect(messages).to_have_text(["first", "Smile 🙂🙂 and go on"])

    await session.navigate((await session.entries())[1].id)
    await expect(messages).to_have_count(0)

    async def lose_the_answer(route):
        await route.fetch()
        await route.abort()

    await page.route("**/prompts?*", lose_the_answer, times=1)
    await page.get_by_label("Message", exact=True).fill("again")
    await button(page, "Send").click()
    await expect(page.locator(".composer .error")).to_contain_text("does not answer")
    await expect(messages).to_have_text(["again", "ok"])
    await page.get_by_label("Message", exact=True).press("Enter")
    await expect(page.get_by_label("Message", exact=True)).to_have_value("")
    assert (await session.status()).turn == 2 and len(server.requests) == 2
    await runtime.delete(session.id)
    await expect(button(page, "Open again")).to_be_visible()


@pytest.mark.parametrize("line", ["Line {}\n\n", "- Line {}\n"], ids=["prose", "list"])
async def test_a_long_reply_is_drawn_once_and_laid_out_only_where_it_is_read(page, server, line):
    server.script(Reply(["".join(map(line.format, range(2000))), "The end"], hold=(hold := Hold())))
    await say(page, "Say much")
    first = await page.get_by_text("Line 0", exact=True).element_handle()
    hold.release()
    await expect(page.locator(".unseen")).to_have_text("Turn done")
    await expect(page.get_by_text("The end")).to_be_in_viewport()
    assert await first.evaluate("node => node.isConnected")
    middle = page.get_by_text("Line 1000", exact=True)
    assert not await middle.evaluate("node => node.checkVisibility({contentVisibilityAuto: true})")


async def test_a_long_session_shows_its_end_and_the_rest_on_demand(page, runtime, project):
    entries = [
        MessageEntry(
            (AssistantMessage if n % 2 else UserMessage)(content_of(f"message {n}")),
            id=str(n),
            parent=str(n - 1) if n else None,
        )
        for n in range(20_000)
    ]
    status = await runtime.restore(str(project), entries, entries[-1].id)
    await page.evaluate("id => { location.hash = `session=${id}` }", status.id)
    await expect(page.get_by_text("message 19999")).to_be_in_viewport()
    messages = page.locator(".prompt, .reply .prose")
    await expect(page.locator(".timeline .step").last).to_be_in_viewport(ratio=1)
    shown = await messages.count()
    assert shown <= 300
    oldest = page.get_by_text(f"message {20_000 - shown}")
    await button(page, "Show earlier").click()
    await expect(messages).to_have_count(shown + 300)
    expected = [f"message {n}" for n in range(19_700 - shown, 20_000)]
    assert await messages.all_text_contents() == expected
    await expect(oldest).to_be_in_viewport()
    assert await page.locator(".timeline .step").count() < 30

    short, long = [await page.evaluate(NODES_MADE, lines) for lines in (500, 5000)]
    assert 0 < long < 11 * short
