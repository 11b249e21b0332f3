"""The system's Chromium, with no way out but to the page under test."""

import shutil
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright, expect

FLAGS = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 375, "height": 740}, "is_mobile": True, "has_touch": True}
PATIENCE_MS = 30_000

expect.set_options(timeout=PATIENCE_MS)


@asynccontextmanager
async def chromium():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=FLAGS)
        try:
            yield browser
        finally:
            await browser.close()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def setting(page, key):
    """The header's button for a key of the config."""
    return page.locator(f".setting[data-key={key}]")


async def say(page, text, key="Enter"):
    box = page.get_by_label("Message", exact=True)
    await box.fill(text)
    await box.press(key)
    await expect(box).to_have_value("")


async def choose(page, **values):
    """Open the pickers and choose. Gives the preview, once it speaks of the last key."""
    await setting(page, next(iter(values))).click()
    for key, value in values.items():
        await page.locator(f"select[name={key}]").select_option(value)
    preview = page.get_by_role("region", name="Preview")
    await expect(preview).to_contain_text(key.capitalize())
    return preview


async def apply(page):
    """Gives the receipt."""
    await button(page, "Apply").click()
    await expect(page.locator("dialog")).to_have_count(0)
    return page.get_by_role("region", name="Receipt")
