"""Runs the manual's Python examples, with the vendors' addresses pointed at the model server."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import midturn

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
WITH_A_SESSION = ["README.md", "docs/library.md", "docs/hooks.md", "docs/tree.md", "docs/policy.md"]
PYTHON = re.compile(r"```python\n(.*?)```", re.S)
EXAMPLES = [
    pytest.param(code, id=f"{page}:{number}")
    for page in WITH_A_SESSION
    for number, code in enumerate(PYTHON.findall((ROOT / page).read_text()))
]


@pytest.mark.parametrize("code", EXAMPLES)
async def test_an_example_runs(code, server, add_settings, project, monkeypatch):
    for provider, api in [("anthropic", "anthropic"), ("openai", "openai-responses")]:
        add_settings(f'[providers.{provider}]\nbase_url = "{server.base_url(api)}"')
        monkeypatch.setenv(f"{provider.upper()}_API_KEY", "dummy")
    monkeypatch.chdir(project)
    async with midturn.open() as runtime:
        session = await runtime.create(model="anthropic/claude-sonnet-5-6")
        names = {"midturn": midturn, "runtime": runtime, "session": session}
        result = eval(compile(code, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
        if inspect.iscoroutine(result):
            await result
        if "setup" in names:
            names["setup"](midturn.Extensions())
        assert (await (await session.prompt("go", mode="follow_up")).result()).text == "ok"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
