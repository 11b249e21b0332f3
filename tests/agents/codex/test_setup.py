"""Codex's models and its login."""

import json
import os
from pathlib import Path

import pytest

import midturn
from midturn.core.errors import InvalidInput, MidturnError
from midturn.process.connection import Connection
from tests.support.agents import agent_table, program
from tests.support.codex import RIG
from tests.support.sessions import ask

pytestmark = pytest.mark.slow


@pytest.fixture
def own_folder(server, add_settings):
    """Codex on a provider that takes its OpenAI login, as the built-in one does."""
    add_settings(agent_table("codex", [program("codex")]))
    folder = Path(os.environ["HOME"], ".codex")
    RIG.settings(server, folder.parent)
    config = (folder / "config.toml").read_text()
    config = config.replace('env_key = "SCRIPTED_API_KEY"', "requires_openai_auth = true")
    (folder / "config.toml").write_text(config)
    return folder


async def key_sent(server, project):
    async with midturn.open() as runtime:
        await ask(await runtime.create(project, agent="codex", model="gpt-5.5"))
    return server.requests[-1].headers["authorization"].removeprefix("Bearer ")


async def test_the_models_are_its_own_with_the_users_choice_as_default(codex):
    await codex.open(config='model = "gpt-5.5"')
    models = (await codex.runtime.models("codex")).models

    assert len({model.id for model in models}) == len(models) == 11
    [default] = [model for model in models if model.default]
    assert (default.id, default.efforts) == ("gpt-5.5", ("low", "medium", "high", "xhigh"))
    with pytest.raises(InvalidInput, match=r"did you mean gpt-5\.5"):
        await codex.runtime.create(codex.project, agent="codex", model="gpt-5.5x")


async def test_a_hidden_model_is_listed_with_its_efforts_if_the_user_chose_it(codex):
    await codex.open(config='model = "codex-auto-review"')
    models = (await codex.runtime.models("codex")).models

    [default] = [model for model in models if model.default]
    assert (len(models), default.id) == (12, "codex-auto-review")
    assert "high" in default.efforts


async def test_every_page_of_its_models_is_read(codex, monkeypatch):
    request, pages = Connection.request, []

    async def in_small_pages(self, method, params=None, **options):
        if method != "model/list":
            return await request(self, method, params, **options)
        pages.append(await request(self, method, params | {"limit": 4}, **options))
        return pages[-1]

    monkeypatch.setattr(Connection, "request", in_small_pages)
    await codex.open()
    models = (await codex.runtime.models("codex")).models

    assert len(pages) >= 3
    assert len({model.id for model in models}) == len(models) == 11


async def test_without_a_login_it_says_how_to_get_one(own_folder, server, project):
    with pytest.raises(MidturnError, match="codex login"):
        await key_sent(server, project)


async def test_a_key_in_the_environment_is_used_and_not_saved(
    own_folder, server, project, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key")

    assert await key_sent(server, project) == "dummy-key"
    assert not (own_folder / "auth.json").exists()


async def test_a_login_wins_over_a_key(own_folder, server, project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key")
    monkeypatch.setenv("CODEX_API_KEY", "dummy-key")
    (own_folder / "auth.json").write_text(json.dumps({"OPENAI_API_KEY": "dummy-login"}))

    assert await key_sent(server, project) == "dummy-login"


async def test_the_key_of_the_users_own_provider_reaches_it(
    own_folder, server, project, monkeypatch
):
    RIG.settings(server, own_folder.parent)
    monkeypatch.setenv("SCRIPTED_API_KEY", "dummy-own")

    assert await key_sent(server, project) == "dummy-own"
