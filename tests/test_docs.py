"""Runs the manual's examples, with the vendors' addresses pointed at the model server."""

import ast
import asyncio
import inspect
import re
import shlex
from pathlib import Path

import click
import msgspec
import pytest

import midturn
from midturn.agents.registry import build_agents
from midturn.cli import main
from midturn.providers.directory import Directory
from midturn.settings.home import Home
from midturn.settings.layers import load_settings
from midturn.settings.schema import Settings
from midturn.testing import Call, Hold, Reply
from tests.support.cli import cli
from tests.support.daemons import serving
from tests.support.sessions import ask

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TESTED_APART = ("http.md", "import-export.md", "testing.md", "tools.md")
INVOCATION = re.compile(r"(?:^|\$ |`|\| )midturn ((?:[a-z-]+ )[^`#|\n]*)", re.M)


def blocks(language, page):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def examples(language, pages):
    return [
        pytest.param(code, id=f"{page.name}:{number}")
        for page in pages
        for number, code in enumerate(blocks(language, page))
    ]


def only_block(language, name):
    [code] = blocks(language, ROOT / "docs" / name)
    return code


async def run(code, **names):
    names["midturn"] = midturn
    compiled = compile(code, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if "asyncio.run(" in code:
        await asyncio.to_thread(eval, compiled, names)
    elif inspect.iscoroutine(result := eval(compiled, names)):
        await result
    return names


@pytest.fixture
def vendors(server, add_settings, project, monkeypatch):
    for provider, api in [("anthropic", "anthropic"), ("openai", "openai-responses")]:
        add_settings(f'[providers.{provider}]\nbase_url = "{server.base_url(api)}"')
        monkeypatch.setenv(f"{provider.upper()}_API_KEY", "dummy")
    monkeypatch.chdir(project)


@pytest.mark.parametrize("page", ["README.md", "docs/cli.md"])
async def test_the_opening_receipt_is_what_is_printed(page, vendors, server):
    text = (ROOT / page).read_text()
    command, receipt = re.search(r"\$ midturn (set .*)\n([^`]*)", text).groups()
    words = shlex.split(command, comments=True)
    server.script(Reply("Looking", hold=(hold := Hold())))
    async with midturn.open() as runtime:
        session = await runtime.create(name=words[1], model="anthropic/claude-sonnet-5-6")
        await session.prompt("go")
        await hold.reached()
        assert (await cli(*words)).out == receipt


@pytest.mark.parametrize(
    "code", examples("python", (page for page in PAGES if page.name not in TESTED_APART))
)
async def test_an_example_runs(code, vendors):
    async with midturn.open() as runtime:
        session = await runtime.create(model="anthropic/claude-sonnet-5-6")
        names = await run(code, runtime=runtime, session=session)
        if "setup" in names:
            names["setup"](midturn.Extensions())
        assert (await (await session.prompt("go", mode="follow_up")).result()).text == "ok"


async def test_the_http_example_prompts_through_a_daemon(home, project):
    async with serving() as (daemon, runtime):
        await runtime.create(project, name="demo", model="anthro/alpha")
        code, replaced = re.subn(r"http://[\d.:]+", daemon.url, only_block("python", "http.md"))
        assert replaced == 1
        assert (await run(code))["reply"].text == "ok"


async def test_the_transfer_example_imports_and_exports(runtime, session, project, monkeypatch):
    await ask(session, "first words")
    monkeypatch.chdir(project)
    (project / "old.jsonl").write_text(await midturn.export_session(runtime, session.id))
    names = await run(only_block("python", "import-export.md"), runtime=runtime)
    assert "first words" in names["text"]


async def test_the_example_test_passes(tmp_path, monkeypatch):
    names = await run(only_block("python", "testing.md"))
    await names["test_a_change_reaches_the_next_request"](tmp_path, monkeypatch)
    assert (tmp_path / "sessions.db").exists()


async def test_the_example_tool_answers_the_model(session, server):
    session.add_tool((await run(only_block("python", "tools.md")))["open_tickets"])
    server.script(Reply(calls=[Call("open_tickets", {"project": "web"})]))
    await ask(session)
    assert "web-1" in server.requests[-1].results[0].text


@pytest.mark.parametrize("text", examples("toml", PAGES))
def test_example_settings_load(text, tmp_path):
    home = Home.at(tmp_path)
    home.settings.write_text(text)
    settings = load_settings(home, None).settings
    assert (settings == Settings()) == ("these are the defaults" in text)
    directory = Directory(settings, {}, home)
    for name, provider in settings.providers.items():
        assert all(directory.describe(f"{name}/{model}").efforts for model in provider.models)
    assert settings.agents.keys() <= set(build_agents(settings, {}, home, None, trusted=False))


def test_the_example_receipt_is_a_receipt():
    receipt = msgspec.json.decode(only_block("json", "timing.md"), type=midturn.Receipt)
    assert [receipt.bucket_of(key) for key in receipt.settings] == ["applied", "deferred"]


@pytest.mark.slow
def test_the_commands_and_flags_that_are_shown_exist():
    context, shown = click.Context(main), 0
    for page in PAGES:
        for line in INVOCATION.findall(page.read_text()):
            name, *words = shlex.split(re.sub(r'"[^"]*"?|[\[\]\']', " ", line))
            if name.startswith("-"):
                name, words = "chat", [name, *words]
            if name in main.list_commands(context):
                parameters = main.get_command(context, name).params
                known = {flag for parameter in parameters for flag in parameter.opts}
                assert {word for word in words if re.match(r"--?\w", word)} <= known, (page, line)
                shown += 1
    assert shown > 25


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
