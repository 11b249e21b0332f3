"""The chat in a pseudo-terminal, and the web page in Chromium."""

import shutil
import time
from functools import partial

from playwright.async_api import expect

from benchmarks.bench import timed
from benchmarks.corpus import markdown_deltas
from benchmarks.histories import history, last_answer, store
from benchmarks.report import growth, sizes
from midturn.testing import Reply
from tests.support.browser import DESKTOP, chromium, say
from tests.support.cli import in_terminal
from tests.support.daemons import serving

ENTRIES, REPLY_KB = 100_000, 500
LAST = "TheVeryEnd"


async def run(bench):
    for size in sizes(ENTRIES):
        await store(bench, f"s{size}", history(size))
    chat = partial(in_terminal, cwd=bench.project, env=bench.env | {"TERM": "xterm-256color"})

    async def reopen(size):
        async with chat("--session", f"s{size}") as (_, terminal):
            return (await timed(terminal.shows(last_answer(size))))[0]

    async def reply(kilobytes):
        bench.server.script(Reply(markdown_deltas(kilobytes, LAST)))
        async with chat() as (_, terminal):
            await terminal.shows("Ask anything")
            terminal.type("go\r")
            return (await timed(terminal.shows(LAST)))[0]

    await growth("chat: open {:,} entries", ENTRIES, reopen)
    await growth("chat: a Markdown reply of {:,} kB", REPLY_KB, reply)
    if shutil.which("chromium") or shutil.which("chromium-browser"):
        await web_page(bench)
    else:
        print("Left out: the web page, as chromium is not installed.")


async def web_page(bench):
    async def visit(session_id, text):
        await page.evaluate("id => { location.hash = `session=${id}` }", session_id)
        await expect(page.get_by_text(text).last).to_be_visible()

    async def reopen(size):
        return (await timed(visit((await runtime.status(f"s{size}")).id, last_answer(size))))[0]

    async def reply(kilobytes):
        session = await runtime.create(bench.project, name=f"reply-{kilobytes}")
        await visit(session.id, f"reply-{kilobytes}")
        bench.server.script(Reply(markdown_deltas(kilobytes, LAST)))
        began = time.monotonic()
        await say(page, "go")
        await page.wait_for_function(
            "last => document.body.textContent.includes(last)", arg=LAST, polling=20
        )
        return time.monotonic() - began

    async with serving() as (daemon, runtime), chromium() as browser:
        page = await browser.new_page(**DESKTOP, bypass_csp=True)
        await page.goto(daemon.sign_in_link)
        await page.get_by_role("link").first.wait_for()
        await growth("page: open {:,} entries", ENTRIES, reopen)
        await growth("page: a Markdown reply of {:,} kB", REPLY_KB, reply)
