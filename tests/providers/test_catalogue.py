import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from midturn.core.errors import Unreachable
from midturn.core.models import ModelInfo, Prices
from midturn.providers.catalogue import PROVIDERS, Catalogue, refresh, with_settings
from midturn.settings.home import Home
from midturn.settings.schema import ModelSettings


@pytest.fixture
def home(tmp_path):
    return Home.at(tmp_path)


def listing(*models):
    usual = {
        "name": "A model",
        "tool_call": True,
        "modalities": {"input": ["text"], "output": ["text"]},
        "limit": {"context": 1000, "output": 100},
    }
    return {"models": {model["id"]: usual | model for model in models}}


async def refresh_from(home, response):
    async def answer(request):
        return response

    app = web.Application()
    app.router.add_get("/api.json", answer)
    async with TestServer(app) as server:
        return await refresh(home, str(server.make_url("/api.json")))


@pytest.fixture(autouse=True)
def snapshot_is_old(monkeypatch):
    monkeypatch.setattr("time.gmtime", lambda *_: (2999, 1, 1, 0, 0, 0, 0, 1, 0))


@pytest.mark.parametrize("provider", PROVIDERS)
def test_each_built_in_provider_ships_with_usable_models(home, provider):
    catalogue = Catalogue(home)
    models = catalogue.models(provider)
    assert models
    for model in models:
        assert catalogue.lookup(provider, model.id.removeprefix(f"{provider}/")) == model
        assert model.context_window
        assert model.efforts is not None


def test_an_unknown_provider_or_model_is_not_an_error(home):
    assert Catalogue(home).models("../snapshot/openai") == []
    assert Catalogue(home).lookup("openai", "no-such-model") is None


def test_settings_replace_only_what_they_give():
    info = ModelInfo(id="p/m", name="M", efforts=("high",), context_window=9, default=True)
    assert with_settings(info, ModelSettings(efforts=(), images=False)) == ModelInfo(
        id="p/m", name="M", efforts=(), context_window=9, images=False, default=True
    )


async def test_a_refresh_keeps_current_text_models_that_call_tools(home):
    shipped = Catalogue(home).models("google")
    new = {
        "id": "new",
        "release_date": "2027-01-01",
        "modalities": {"input": ["text", "image"], "output": ["text"]},
        "limit": {"context": 1000, "input": 900, "output": 100},
        "cost": {"input": 2, "output": 10, "tiers": []},
        "reasoning_options": [{"type": "effort", "values": ["high", "none", None, "ultra"]}],
    }
    openai = listing(
        {"id": "old", "release_date": "2020-01-01"},
        new,
        {"id": "no-tools", "tool_call": False},
        {"id": "gone", "status": "deprecated"},
        {"id": "voice", "modalities": {"input": ["text"], "output": ["text", "audio"]}},
        {"id": "odd", "limit": "none"},
    )
    anthropic = listing({"id": "thinks", "reasoning_options": [{"type": "budget_tokens"}]})
    document = {"openai": openai, "anthropic": anthropic, "unknown": listing(new)}
    assert await refresh_from(home, web.json_response(document)) == 3

    catalogue = Catalogue(home)
    first, second = catalogue.models("openai")
    assert (first.id, first.efforts, first.images) == ("openai/new", ("off", "high"), True)
    assert (first.context_window, first.max_output, first.prices) == (900, 100, Prices(2, 10))
    assert (second.efforts, second.images, second.prices) == ((), False, None)
    budgeted = catalogue.lookup("anthropic", "thinks")
    assert budgeted.efforts == ("off", "minimal", "low", "medium", "high")
    assert catalogue.models("google") == shipped


@pytest.mark.parametrize(("status", "body"), [(503, "{}"), (200, "<html>"), (200, "{}")])
async def test_a_failed_refresh_keeps_the_last_good_one(home, status, body):
    await refresh_from(home, web.json_response({"openai": listing({"id": "kept"})}))
    with pytest.raises(Unreachable, match=r"api\.json"):
        await refresh_from(home, web.Response(status=status, text=body))
    assert [model.id for model in Catalogue(home).models("openai")] == ["openai/kept"]


@pytest.mark.parametrize("content", ['{"date": "2999', '{"date": "2020-01-01", "models": []}'])
def test_a_damaged_or_outdated_cache_gives_way_to_the_snapshot(home, content):
    shipped = Catalogue(home).models("openai")
    (home.cache / "catalogue").mkdir(parents=True)
    (home.cache / "catalogue/openai.json").write_text(content)
    assert Catalogue(home).models("openai") == shipped
