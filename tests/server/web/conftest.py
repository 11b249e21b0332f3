import pytest

from tests.support.browser import DESKTOP, chromium

# The browser reports each refused or broken request itself, whatever the page makes of it.
FAILED_REQUEST = "Failed to load resource"


@pytest.fixture
def device():
    return DESKTOP


@pytest.fixture
async def blank(device):
    """A tab. A test fails on a script error, a policy violation or a request to another host."""
    faults = []

    def hear(message):
        expected = (
            message.text.startswith(FAILED_REQUEST) and "/web/" not in message.location["url"]
        )
        if message.type == "error" and not (expected or "sign-in" in message.location["url"]):
            faults.append(message.text)

    def watch(request):
        if not request.url.startswith(("http://127.0.0.1:", "data:")):
            faults.append(request.url)

    async with chromium() as browser:
        context = await browser.new_context(**device)
        context.on("console", hear)
        context.on("request", watch)
        context.on("weberror", lambda failure: faults.append(failure.error.stack))
        yield await context.new_page()
    assert faults == []


@pytest.fixture
async def page(blank, daemon, session):
    """Signed in by the link, with `session` open."""
    await blank.goto(daemon.sign_in_link)
    await blank.get_by_role("link", name="New session").click()
    await blank.locator(".setting .now").first.wait_for()
    return blank
