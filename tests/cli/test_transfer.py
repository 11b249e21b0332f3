"""`midturn import` and `midturn export`."""

import os
import stat

import pytest

from tests.support.cli import cli, in_terminal, real
from tests.support.daemons import serving
from tests.support.pi import PiFile, assistant, user
from tests.support.sessions import ask


@pytest.fixture
def path(home, project, tmp_path):
    file = PiFile(project)
    file.model("chat/beta")
    file.say(user("the question é"), assistant("the answer \x1b[2J"))
    return file.save(tmp_path)


async def test_an_imported_session_can_be_run(server, path):
    ran = await cli("import", path, "--name", "old")
    assert (ran.code, ran.out) == (0, (await cli("status", "old", "--json")).json["id"] + "\n")
    assert "3 entries" in ran.err

    assert (await cli("run", "--session", "old", "next")).code == 0
    assert (server.requests[0].model, server.requests[0].messages[0].text) == (
        "beta",
        "the question é",
    )


@pytest.mark.slow
async def test_a_session_goes_to_a_daemon_and_comes_back(server, path, tmp_path, monkeypatch):
    async with serving() as (daemon, runtime):
        monkeypatch.setenv("MIDTURN_STORE", str(unused := tmp_path / "unused.db"))
        assert (await cli("import", path, "--name", "far", "--url", daemon.url)).code == 0
        assert (
            "another session"
            in (await cli("import", path, "-n", "far", "--url", daemon.url)).refusal
        )
        await ask(await runtime.resume("far"))
        assert "the question é" in (await cli("export", "far", "--url", daemon.url)).out
    assert (server.requests[0].messages[0].text, unused.exists()) == ("the question é", False)


async def test_damaged_lines_are_listed_up_to_a_point(path):
    path.write_bytes(path.read_bytes() + b'{"type":"\\u001b[2J"}\n' * 25)
    ran = await cli("import", path, "--json")
    assert (ran.code, len(ran.json["problems"])) == (0, 25)
    assert "line 5: " in ran.err
    assert "5 more" in ran.err
    assert "\x1b" not in ran.err


async def test_bad_input_gets_one_line_and_makes_no_session(path, tmp_path):
    (other := tmp_path / "notes.txt").write_text("hello")
    assert "gone.jsonl" in (await cli("import", tmp_path / "gone.jsonl")).refusal
    assert "cannot read" in (await cli("import", tmp_path)).refusal
    assert "notes.txt: not a session file" in (await cli("import", other)).refusal
    assert "no folder" in (await cli("import", path, "--cwd", tmp_path / "gone")).refusal
    assert "nobody" in (await cli("export", "nobody", "-o", other)).refusal
    assert ((await cli("sessions", "--json")).json, other.read_text()) == ([], "hello")


async def test_export_writes_to_stdout_or_to_a_private_file(path, tmp_path):
    await cli("import", path, "--name", "old")
    markdown = (await cli("export", "old", "--format", "Markdown")).out
    assert "> the question é" in markdown
    assert "> the answer \\x1b[2J" in markdown

    assert (await cli("export", "old", "-o", target := tmp_path / "out.MD")).out == ""
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == (markdown, 0o600)
    assert "no folder" in (await cli("export", "old", "-o", tmp_path / "gone" / "x")).refusal

    path.write_text((await cli("export", "old")).out)
    assert (await cli("import", path, "--name", "new", "--json")).json["entries"] == 3


async def test_export_writes_into_a_pipe_and_does_not_replace_it(path, tmp_path):
    await cli("import", path, "--name", "old")
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        await cli("export", "old", "-o", pipe)
        assert reader.read().startswith(b'{"type":"session"')


@pytest.mark.slow
async def test_export_is_utf_8_in_any_locale(path):
    await cli("import", path, "--name", "old")
    assert "é" in (await real("export", "old", env=os.environ | {"PYTHONIOENCODING": "ascii"})).out


@pytest.mark.slow
async def test_a_slow_import_shows_progress_on_a_terminal(path, tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    os.mkfifo(pipe := tmp_path / "pipe")
    async with in_terminal("import", pipe) as (process, terminal):
        await terminal.shows("reading, 0%")
        pipe.write_bytes(path.read_bytes())
        await terminal.shows("Imported 3 entries")
        assert await process.wait() == 0
