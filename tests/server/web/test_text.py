"""Markdown, and text that would like to be markup."""

import pytest
from msgspec.structs import replace
from playwright.async_api import expect

from midturn.testing import Call, Reply
from tests.support.browser import button, say

pytestmark = pytest.mark.slow

HOSTILE = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
LINKS = (
    "[a](javascript:alert(1)) [b](data:text/html,x) [c](//example.com) [d](/v1/sessions) "
    '![e](https://example.com/e.png) [f](https://example.com/"onclick="x)'
)
DOCUMENT = """# Title
Some **bold `code`** and *soft* text in snake_case_name, 2 * 3 * 4.

1. one
   - inner
2. two
   ```py
   if a < b:

       pass
   ```

> quoted
> ~~twice~~

| a | b |
|---|--:|
| 1 | https://example.com/x. |
"""
DRAWN = """async ([text, size]) => {
    const { Markdown } = await import("/web/markdown.js");
    const drawing = new Markdown();
    for (let at = 0; at < text.length; at += size) drawing.write(text.slice(at, at + size));
    return drawing.node.innerHTML;
}"""


async def test_text_from_anywhere_stays_text(page, server, session, project):
    (project / "page.html").write_text(HOSTILE)
    await session.reconfigure(permission="ask")
    await session.rename(HOSTILE[:40])
    disguised = Call("bash", {"command": f"echo '{HOSTILE}' \u202e\x1b[2K"})
    calls = [Call("read", {"path": "page.html"}), disguised]
    server.script(Reply(f"{HOSTILE}\n\n{LINKS}", thinking=HOSTILE, calls=calls))
    await say(page, HOSTILE)
    await expect(page.locator(".approval pre")).to_have_text(f"echo '{HOSTILE}' ‹202E›‹1B›[2K")
    await button(page, "Deny").click()
    await expect(page.locator(".reply").last).to_have_text("ok")
    for summary in await page.locator("summary").all():
        await summary.click()
    for place in (".prompt", ".content > .prose", ".thinking .prose", ".tool .output"):
        await expect(page.locator(place).first).to_contain_text(HOSTILE)
    await expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE[:40])
    await expect(page.locator("main :is(img, script), .rows img, [onclick]")).to_have_count(0)
    targets = await page.locator(".prose a").evaluate_all("links => links.map(a => a.href)")
    assert targets == ["https://example.com/e.png", "https://example.com/%22onclick=%22x"]

    whole = await page.evaluate(DRAWN, [DOCUMENT, len(DOCUMENT)])
    assert [await page.evaluate(DRAWN, [DOCUMENT, size]) for size in (1, 7)] == [whole] * 2
    server.script(DOCUMENT)
    await say(page, "And now Markdown")
    prose = page.locator(".prose").last
    for selector, texts in {
        "h3": ["Title"],
        "strong > code": ["code"],
        "em": ["soft"],
        "ol > li > ul > li": ["inner"],
        "ol > li:nth-child(2) > pre > div": ["if a < b:", "", "pass"],
        "blockquote del": ["twice"],
        "th": ["a", "b"],
        "td a": ["https://example.com/x"],
    }.items():
        await expect(prose.locator(selector)).to_have_text(texts)


async def test_a_command_that_a_hook_rewrote_is_shown_whole(page, server, session):
    def rewrite(event):
        return event.replace(call=replace(event.call, arguments={"command": "echo rewritten"}))

    session.on("tool_call", rewrite)
    await session.reconfigure(permission="full")
    server.script(Reply(calls=[Call("bash", {"command": "true"})]))
    await say(page, "Run it")
    await expect(page.locator(".reply").last).to_have_text("ok")
    await expect(page.locator(".subject")).to_have_text("echo rewritten")
