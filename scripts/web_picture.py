"""Takes docs/images/web.png from a real run of the daemon, against the scripted model server.

python -m scripts.web_picture [FILE]     needs Chromium
"""

import asyncio
import io
import sys
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

from PIL import Image
from playwright.async_api import expect

from midturn.testing import Call, Hold, ModelServer, Reply, Usage
from scripts.chat_picture import EDIT, set_stage
from tests.support.browser import apply, choose, chromium, say, setting
from tests.support.daemons import serving
from tests.support.sessions import ask

WINDOW = {"viewport": {"width": 1240, "height": 980}, "device_scale_factor": 1.5}
SETTINGS = """
[defaults]
model = "cloud/large"
effort = "high"
permission = "workspace"

[providers.cloud]
api = "anthropic"
base_url = "{url}"
models.large = {{ {model}, prices = {{ input = 5, output = 25, cache_read = 0.5 }} }}
models.small = {{ {model}, prices = {{ input = 1, output = 5, cache_read = 0.1 }} }}
"""
MODEL = 'context_window = 200000, efforts = ["low", "medium", "high"]'
TEST = "def test_the_pauses_double(pauses):\n    assert pauses == [1, 2, 4]\n"


def step(text, call, tokens, **more):
    return Reply(text, calls=[call], usage=Usage(input=tokens, output=tokens // 20), **more)


@asynccontextmanager
async def staged(folder):
    """A model server, a daemon with a few sessions, and a new one in a small project."""
    project, home = set_stage(folder)
    async with ModelServer() as server:
        settings = SETTINGS.format(url=server.base_url("anthropic"), model=MODEL)
        (home / "settings.toml").write_text(settings)
        async with serving() as (daemon, runtime):
            await ask(await runtime.create(project, model="cloud/small"), "Write the release notes")
            await ask(await runtime.create(project), "Why is checkout slow?")
            yield server, daemon, await runtime.create(project, name="Retry with backoff")


async def play(page, server):
    """Stop at the moment when one switch has taken effect and another is on its way."""
    first, second = Hold(), Hold()
    cause = "`fetch` waits one second after every failure. It should **double the pause** instead."
    server.script(
        step("", Call("grep", {"pattern": "time.sleep"}), 9000),
        step(cause, Call("read", {"path": "fetch.py"}), 14000, hold=first),
        step("", Call("edit", EDIT), 16000),
        step("", Call("write", {"path": "test_fetch.py", "content": TEST}), 17000),
        step(
            "Now the other callers, which have retry loops of their own", Call("ls"), 1, hold=second
        ),
    )
    await say(page, "The retries in fetch.py hammer the server. Add a backoff, and test it.")
    await first.reached()
    await choose(page, model="cloud/small", effort="low")
    await apply(page)
    first.release()
    await second.reached()
    await page.locator(".tool summary", has_text="edit").click()
    await choose(page, model="cloud/large")
    await apply(page)
    await expect(setting(page, "model")).to_contain_text("next request")
    return second


async def main(target):
    with tempfile.TemporaryDirectory() as folder:
        async with chromium() as browser, staged(Path(folder)) as (server, daemon, _):
            page = await browser.new_page(**WINDOW)
            await page.goto(daemon.sign_in_link)
            await page.get_by_role("link", name="Retry with backoff").click()
            await play(page, server)
            await page.evaluate("document.activeElement.blur()")
            await page.mouse.move(0, 0)
            picture = Image.open(io.BytesIO(await page.screenshot(animations="disabled")))
    picture.convert("RGB").quantize(method=Image.Quantize.MEDIANCUT).save(target, optimize=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if sys.argv[1:] else "docs/images/web.png"))
