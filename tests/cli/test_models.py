import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from midturn.providers.catalogue import PROVIDERS
from tests.support.cli import cli

pytestmark = pytest.mark.usefixtures("in_project")


async def test_models_are_listed_with_their_efforts_and_one_default():
    assert (await cli("models", "anthro")).out.splitlines() == [
        "  model         efforts       window",
        "* anthro/alpha  off,low..max  200k",
        "  anthro/beta   low..high     200k",
        "  anthro/plain  none          200k",
    ]
    assert "did you mean claude" in (await cli("models", "--agent", "cluade")).refusal


@pytest.mark.slow
async def test_refresh_fetches_the_catalogue_and_keeps_it_when_that_fails(
    server, add_settings, monkeypatch
):
    for local in ("ollama", "llamacpp"):  # a refresh asks these for their models too
        add_settings(f'[providers.{local}]\nbase_url = "{server.url}/v1"')
    monkeypatch.setenv("MISTRAL_API_KEY", "dummy")
    model = {"id": "brand-new", "name": "New", "tool_call": True}
    model |= {"limit": {"context": 9000, "output": 100}}
    model |= {"modalities": {"input": ["text"], "output": ["text"]}}
    document = json.dumps({name: {"models": {"brand-new": model}} for name in PROVIDERS})

    async def serve(_):
        return web.Response(text=document)

    (app := web.Application()).router.add_get("/api.json", serve)
    async with TestServer(app) as mirror:
        fresh = await cli("models", "--refresh", "--catalogue", mirror.make_url("/api.json"))
        stale = await cli("models", "--refresh", "--catalogue", mirror.make_url("/gone"))
    assert "mistral/brand-new" in fresh.out
    assert (stale.out, "stays as it was" in stale.err) == (fresh.out, True)


async def test_agents_says_how_to_get_one_that_is_missing():
    out = " ".join((await cli("agents")).out.split())
    assert "native ready" in out
    assert "npm install -g @anthropic-ai/claude-code" in (await cli("agents")).out  # in one piece
    assert "settings.toml" not in out
