"""Help, models, agents, the doctor, completion and the demo."""

import json
import os
import sys
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from midturn.cli.group import COMMANDS
from midturn.providers.catalogue import PROVIDERS
from tests.support.cli import PROGRAM, cli, real

pytestmark = pytest.mark.usefixtures("in_project")


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMANDS)
async def test_each_command_has_help_that_fits_80_columns(name):
    ran = await cli(name, "--help")
    assert ran.out.startswith(f"Usage: midturn {name}")
    assert max(map(len, ran.out.splitlines())) <= 80


async def test_an_unknown_command_gets_its_near_match():
    assert "did you mean status" in (await cli("stauts")).refusal
    assert "midturn run" in (await cli("fix the bug")).refusal
    assert "--continue" in (await cli("resume")).refusal


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--resume", "--continue"),
        ("-a codex run hi", "options go after the command"),
        ("set a --model x", "write model=VALUE"),
        ("set a effort high", "effort=VALUE"),
        ("abort", "midturn sessions"),
        ("log", "no session in"),
    ],
)
async def test_a_common_slip_is_told_the_right_way(words, said):
    assert said in (await cli(*words.split())).refusal


async def test_shared_options_may_stand_before_the_command(tmp_path):
    store = tmp_path / "other.db"
    await cli("--store", store, "run", "--name", "a", "hi")
    assert [each["name"] for each in (await cli(f"--store={store}", "--json", "sessions")).json]
    assert "no process has" in (await cli("--store", store, "mcp", "remove", "a", "b")).err
    assert (await cli("--json", "sessions")).json == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "unneeded"),
    [
        (["--help"], {"asyncio", "msgspec"}),
        (["status", "a"], {"aiohttp", "markdown_it", "PIL", "tomlkit"}),
        (["set", "a", "effort=low"], {"aiohttp", "markdown_it", "PIL", "tomlkit"}),
        (["run", "hi"], {"markdown_it", "prompt_toolkit", "PIL", "tomlkit", "mcp"}),
    ],
)
async def test_a_command_imports_nothing_heavy_that_it_does_not_need(arguments, unneeded):
    await cli("run", "--name", "a", "hi")
    ran = await real(*arguments, program=(sys.executable, "-X", "importtime", *PROGRAM[1:]))
    imported = {line.rpartition("|")[2].strip() for line in ran.err.splitlines()}
    assert (ran.code, "click" in imported, imported & unneeded) == (0, True, set())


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


@pytest.mark.slow
async def test_doctor_names_what_the_policy_misspells(add_settings):
    add_settings('[defaults]\nfallback = ["cdoex"]\nmodels = ["chat/*", "gme/*:low"]')
    found = (await cli("doctor", "--json")).json
    fallback, glob = (each["detail"] for each in found if each["name"] == "project")
    assert "did you mean codex" in fallback and "'gme/*:low'" in glob


@pytest.mark.slow
@pytest.mark.parametrize(("printed", "said"), [("codex-cli 99.0.1", "99.0.1"), ("", "unknown")])
async def test_doctor_warns_of_a_version_that_was_not_tested(project, add_settings, printed, said):
    (program := project / "codex").write_text(f"#!/bin/sh\necho {printed}\n")
    program.chmod(0o755)
    add_settings(f'[agents.codex]\ncommand = ["{program}"]\nenv.OPENAI_API_KEY = "dummy"')
    [found] = (each for each in (await cli("doctor", "--json")).json if each["name"] == "codex")
    assert (found["verdict"], said in found["detail"]) == ("warning", True)
    assert "was tested with" in found["detail"]


@pytest.mark.slow
async def test_doctor_reports_each_problem_and_no_key(home, project, add_settings, monkeypatch):
    async def findings(*flags):
        ran = await cli("doctor", "--json", *flags)
        return ran.code, {each["name"]: (each["verdict"], each["detail"]) for each in ran.json}

    (old := project / "old-claude").write_text("#!/bin/sh\necho 0.1.2\n")
    old.chmod(0o755)
    add_settings(f'[agents.claude]\ncommand = ["{old}"]')
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-secret")
    code, found = await findings()
    assert (code, found["anthropic"][0], found["claude"][0]) == (0, "ok", "warning")
    assert "0.1.2; midturn was tested with" in found["claude"][1]
    shown = (await cli("doctor")).out
    assert ("ANTHROPIC_API_KEY" in shown, "dummy-secret" in shown) == (True, False)

    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("PATH", str(project))
    (home / "settings.toml").write_text("[defaults]\nefort = 1\n")
    code, found = await findings("--store", old)
    assert code == 1
    assert {found[name][0] for name in ("settings", "store", "model")} == {"problem"}
    assert "line 2" in found["settings"][1]
    assert "bubblewrap" in found["sandbox"][1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["se"], "set sessions serve"),
        (["status", "wo"], "work"),
        (["run", "--effort", "m"], "minimal medium max"),
        (["run", "--model", "gem/"], "gem/alpha gem/beta gem/plain"),
        (["set", "work", "cost_"], "cost_limit= cost_preset="),
        (["set", "work", "permission=a"], "permission=ask permission=auto"),
        (["set", "work", "model", "=", "chat/b"], "chat/beta"),
    ],
)
async def test_bash_completes_commands_sessions_keys_and_values(tmp_path, words, offered):
    await cli("run", "--name", "work", "hi")
    script = f"""
        eval "$(midturn completion bash)"
        COMP_WORDS=(midturn {" ".join(words)}) COMP_CWORD={len(words)}
        _midturn_completion midturn
        echo "${{COMPREPLY[*]}}"
    """
    (tmp_path / "midturn").symlink_to(Path(sys.executable).with_name("midturn"))
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert (await real("-c", script, program=["bash"], env=env)).out == f"{offered}\n"


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", [True, False])
async def test_the_demo_works_with_nothing_of_the_users(server, home, monkeypatch, sandbox):
    monkeypatch.setenv("MIDTURN_STORE", str(home / "elsewhere.db"))
    (home / "settings.toml").write_text("not even TOML")
    if not sandbox:
        monkeypatch.setattr("midturn.tools.sandbox.PROGRAM", "no-such-sandbox")
    ran = await cli("demo")
    assert (ran.code, ran.err) == (0, "")
    for shown in ("scripted", "API      OpenAI", "API      Gemini", "Refused", "check passes"):
        assert shown in ran.out
    assert sandbox or "no sandbox here" in ran.out
    assert max(map(len, ran.out.splitlines())) <= 80
    assert [path.name for path in home.iterdir()] == ["settings.toml"]


@pytest.mark.slow
async def test_a_missing_extra_is_installed_into_this_python(monkeypatch):
    monkeypatch.setattr("midturn.cli.doctor.EXTRAS", {"mcp": "no_such_module"})
    advice = (await cli("doctor", "--json")).json[-1]["detail"]
    assert sys.executable in advice and advice.endswith("'midturn[mcp]'")
