import sys

import pytest

import midturn
from midturn.settings.home import Home
from midturn.settings.trust import set_trust
from midturn.testing import Call, Reply
from tests.support.sessions import ask, until

GREETER = '''
import pathlib, midturn

def setup(api):
    @midturn.tool(safe=True)
    def greet() -> str:
        """Greets."""
        return "WORD"

    async def note(arguments):
        """Leaves a note."""
        await api.session.append(arguments)
        return "noted"

    api.add_tool(greet)
    api.add_command("note", note)
    api.on("input", lambda event: event.replace(text=event.text + " WORD"))
    api.on_shutdown(pathlib.Path(__file__).with_suffix(".WORD-ended").touch)
'''


def install(folder, word):
    (folder / "extensions").mkdir(parents=True, exist_ok=True)
    (path := folder / "extensions" / "greeter.py").write_text(GREETER.replace("WORD", word))
    return path


async def test_reload_swaps_the_code_and_keeps_the_session(home, runtime, project, server):
    path = install(home, "hello")
    session = await runtime.create(project, model="chat/alpha", tools=["greet"], effort="low")
    assert await session.command("note", "remember this") == "noted"
    await ask(session, "before")
    install(home, "salut")
    (project / "AGENTS.md").write_text("Use tabs.")
    assert await session.reload() == []
    server.script(Reply(calls=[Call("greet")]))
    await ask(session, "after")
    request = server.requests[-1]
    assert all(text in request.text for text in ("remember this", "before hello", "after salut"))
    assert (request.tools, request.effort, request.results[0].text) == (["greet"], "low", "salut")
    assert "Use tabs." in request.system
    assert (
        path.with_suffix(".hello-ended").exists() and not path.with_suffix(".salut-ended").exists()
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("extensions/greeter.py", "\ndef setup(api):\n    1 / 0", "greeter.py, line 3, is broken"),
        ("extensions/greeter.py", "def setup(", "line 1, is broken: SyntaxError: .* closed$"),
        ("extensions/other.py", "x = 1", "setup"),
        ("settings.toml", "[defaults\n", "line 1"),
    ],
)
async def test_a_broken_file_leaves_the_old_state_running(
    home, runtime, project, server, name, text, message
):
    install(home, "hello")
    session = await runtime.create(project, model="chat/alpha")
    (home / name).write_text(text)
    with pytest.raises(midturn.InvalidInput, match=message):
        await session.reload()
    await ask(session, "still")
    assert server.requests[0].text == "still hello"


async def test_a_projects_code_runs_only_once_it_is_trusted(home, runtime, project, server):
    install(project / ".midturn", "hello")
    session = await runtime.create(project, model="chat/alpha")
    await ask(session, "one")
    assert "midturn trust" in (await until(session, "notice")).text
    set_trust(Home.at(home), project, True)
    await session.reload()
    await ask(session, "two")
    assert [request.messages[-1].text for request in server.requests] == ["one", "two hello"]


async def test_an_installed_package_can_add_a_provider(
    tmp_path, monkeypatch, runtime, project, server
):
    (record := tmp_path / "acme-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[midturn.extensions]\nacme = acme_extension:setup\n")
    url = server.base_url("openai-chat")
    (tmp_path / "acme_extension.py").write_text(
        f"def setup(api):\n    api.add_provider('acme', api='openai-chat', base_url={url!r})"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert (await ask(await runtime.create(project, model="acme/x"))).model == "acme/x"
    del sys.modules["acme_extension"]


async def test_a_template_is_a_command(home, runtime, project, server):
    (home / "prompts").mkdir()
    (home / "prompts" / "review.md").write_text("Review $1 closely.")
    session = await runtime.create(project, model="chat/alpha")
    await session.command("review", "a.py")
    assert (await server.request(0)).text == "Review a.py closely."
    with pytest.raises(midturn.NotFound, match="did you mean review"):
        await session.command("reveiw")


async def test_a_name_in_place_of_a_tool_is_refused(session):
    with pytest.raises(midturn.InvalidInput, match="reconfigure"):
        session.set_tools(["read"])
