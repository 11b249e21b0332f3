"""Which models the native agent offers, and what a config comes to on them."""

import msgspec
import pytest

from midturn.agents.native.agent import NativeAgent
from midturn.core.config import Config
from midturn.core.errors import InvalidInput
from midturn.providers.builtin import BUILTIN, key_variables
from midturn.providers.directory import Directory
from midturn.providers.http import Http
from midturn.settings.home import Home
from midturn.settings.schema import Settings
from midturn.testing import ModelServer

LOCAL = """
[providers.local]
api = "openai-chat"
base_url = "http://127.0.0.1:1/v1"
models.alpha.efforts = ["low", "medium", "high"]
models.plain = {}
"""


def settings_of(toml):
    return msgspec.toml.decode(toml, type=Settings)


@pytest.fixture
async def native(tmp_path):
    http = Http()
    yield lambda toml="", **environ: NativeAgent(
        settings_of(toml), environ, Home.at(tmp_path), http
    )
    await http.close()


async def test_with_no_key_it_says_what_to_set(native):
    agent = native(OPENAI_API_KEY=" ")
    for advice in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "ollama/MODEL", "settings.toml"):
        assert advice in agent.problem()
    with pytest.raises(InvalidInput, match="GOOGLE_API_KEY"):
        await agent.resolve(Config())
    assert (await agent.models()).models == ()


@pytest.mark.parametrize("name", [name for name, each in BUILTIN.items() if each.key_envs])
async def test_one_key_is_enough(native, name):
    agent = native(**{BUILTIN[name].key_envs[-1]: "dummy"})
    resolution = await agent.resolve(Config())
    assert agent.problem() is None and not resolution.notices
    assert resolution.effective.model == f"{name}/{BUILTIN[name].preferred[0]}"
    models = (await agent.models()).models
    assert {model.id.partition("/")[0] for model in models} == {name}
    assert [model.id for model in models if model.default] == [resolution.effective.model]


async def test_the_default_is_the_named_one_then_the_marked_one_then_the_first(native):
    async def default(toml):
        return await native(toml, OPENAI_API_KEY="dummy").resolve(Config())

    marked = LOCAL + "models.beta.default = true\n"
    assert (await default(LOCAL)).effective.model == "local/alpha"
    assert (await default(marked)).effective.model == "local/beta"
    assert (await default('defaults.model = "plain"' + marked)).effective.model == "local/plain"
    keyless = await default('defaults.model = "mistral/mistral-small-latest"' + LOCAL)
    assert keyless.effective.model == "local/alpha"
    assert "MISTRAL_API_KEY" in keyless.notices[0]


@pytest.mark.parametrize(
    ("model", "error"),
    [
        ("locl/alpha", "unknown provider 'locl'; did you mean local"),
        ("alpah", "unknown model 'alpah'"),
        ("local/", "local/alpha"),
        ("google/gemini-3.5-flash", "set GOOGLE_API_KEY or GEMINI_API_KEY"),
        ("claude-opus-5-5", "set ANTHROPIC_API_KEY"),
        ("plain", "ambiguous; choose local/plain or twin/plain"),
    ],
)
async def test_a_model_that_cannot_be_used_is_refused_with_the_way_out(native, model, error):
    twin = LOCAL.replace("local", "twin").replace("alpha", "gamma")
    with pytest.raises(InvalidInput, match=error):
        await native(LOCAL + twin).resolve(Config(model=model))


@pytest.mark.parametrize(
    ("model", "near"),
    [("local/alpah", "local/alpha"), ("anthropic/claude-opus-55", "anthropic/claude-opus-5-5")],
)
async def test_an_unlisted_model_is_accepted_with_its_near_matches(native, model, near):
    resolution = await native(LOCAL, ANTHROPIC_API_KEY="dummy").resolve(Config(model=model))
    assert (resolution.effective.model, resolution.effective.effort) == (model, None)
    assert near in resolution.notices[0]


@pytest.mark.parametrize(
    ("model", "wanted", "effective", "reason"),
    [
        ("local/alpha", "high", "high", None),
        ("Local/alpha", "max", "high", "local/alpha offers low, medium, high"),
        ("alpha", "off", "low", "local/alpha offers low, medium, high"),
        ("local/plain", "high", "off", "local/plain does not reason"),
        ("gem/any", "max", "xhigh", "gem/any offers xhigh"),
    ],
)
async def test_effort_is_clamped_with_the_reason(native, model, wanted, effective, reason):
    gemini = '[providers.gem]\nlike = "google"\nmodels.any.efforts = ["xhigh", "max"]'
    agent = native(LOCAL + gemini, GEMINI_API_KEY="dummy")
    resolution = await agent.resolve(Config(model=model, effort=wanted))
    assert (resolution.effective.effort, resolution.reasons.get("effort")) == (effective, reason)


async def test_options_are_unsupported(native):
    resolution = await native(LOCAL).resolve(Config(options={"speed": "fast"}))
    assert (list(resolution.unsupported), resolution.effective.options) == (["options.speed"], {})


@pytest.mark.parametrize(
    ("table", "error"),
    [
        ('like = "olama"', "did you mean ollama"),
        ('like = "ollama"\napi = "openai"', "did you mean openai-"),
        ('api = "openai"', "did you mean openai-"),
        ('like = "openai"\napi_key_env = "sk-dummy"', "^[^-]*takes the name of a variable[^-]*$"),
        ('api = "gemini"', "needs `api` and `base_url`"),
        ('api = "gemini"\nbase_url = "localhost:80"', "http:// or https://"),
        ('like = "ollama"\nquirks.tool_change = "keep"', "did you mean tool_changes"),
        ('like = "ollama"\nmodels.m.quirks.cache = 1', "providers.mine.models.m.quirks.*cache"),
        ('like = "ollama"\nquirks.tool_changes = "append"', "choices: narrow, keep, allow"),
        ('like = "ollama"\nquirks.append_effort = true', "has no append_effort"),
        ('like = "ollama"\nquirks.call_id = "["', "providers.mine.quirks"),
    ],
)
async def test_a_mistake_in_a_provider_is_named(native, table, error):
    with pytest.raises(InvalidInput, match=error):
        await native(f"[providers.mine]\n{table}").resolve(Config(model="mine/m"))


async def test_a_local_server_that_the_settings_name_is_asked_for_its_models(native):
    async with ModelServer() as server:
        agent = native(f'[providers.llamacpp]\nbase_url = "{server.url}/v1/"')
        assert (await agent.resolve(Config())).effective.model == "llamacpp/alpha"
        assert "llamacpp/beta" in [model.id for model in (await agent.models()).models]
    assert "start it" in (await agent.models()).notice


def test_a_vendors_key_does_not_go_to_a_server_that_is_only_like_it(tmp_path):
    toml = '[providers.mine]\nlike = "deepseek"\nbase_url = "http://127.0.0.1:1"'
    directory = Directory(settings_of(toml), {"DEEPSEEK_API_KEY": "dummy"}, Home.at(tmp_path))
    assert directory.target("mine/m").key is None


def test_key_variables_has_the_built_in_ones_and_those_of_the_settings():
    variables = key_variables(settings_of(LOCAL + 'api_key_env = "LOCAL_KEY"'))
    assert {"LOCAL_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"} <= variables
