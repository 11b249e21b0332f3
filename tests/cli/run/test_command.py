import base64
import io

import pytest
from PIL import Image

from midturn.testing import Call, Failure, Reply
from tests.support.cli import cli
from tests.support.sessions import LS, WRITE

pytestmark = pytest.mark.usefixtures("in_project")


async def test_stdout_holds_the_answer_alone_and_stderr_the_progress(server):
    server.script(
        Reply("Looking", calls=[LS]), Failure.overloaded(retry_after=0.001), "It is empty."
    )
    ran = await cli("run", "What", "is here?")
    assert (ran.code, ran.out) == (0, "It is empty.\n")
    assert "Looking\n• list .\nretry 1:" in ran.err
    assert server.requests[0].messages[-1].text == "What is here?"


async def test_json_gives_one_event_a_line_with_the_exact_text(server):
    server.script("a\x1b[2J\x9bb")
    ran = await cli("run", "--json", "hi")
    assert [ran.events[0]["type"], ran.events[-1]["type"]] == ["turn_start", "turn_end"]
    assert ran.events[0]["session"] == (await cli("sessions", "--json")).json[0]["id"]
    assert "".join(e["text"] for e in ran.events if e["type"] == "text_delta") == "a\x1b[2J\x9bb"
    assert not {"\x1b", "\x9b"} & set(ran.out)


@pytest.mark.parametrize(
    ("words", "sent"), [((), "é\nb"), (("Review:",), "Review:\n\né\nb"), (("-",), "é\nb")]
)
async def test_piped_input_is_the_prompt_or_is_added_to_it(server, words, sent):
    await cli("run", *words, stdin="\ufeffé\r\nb\r\n".encode())
    assert server.requests[0].messages[-1].text == sent


async def test_flags_beat_a_resumed_sessions_config_and_the_rest_stays(server):
    await cli("run", "--name", "a", "--model", "chat/alpha", "--effort", "LOW", "first")
    await cli("run", "--continue", "--model", "gem/beta", "--tools", "ls,read", "second")
    request = server.requests[1]
    assert (request.api, request.effort, sorted(request.tools)) == ("gemini", "low", ["ls", "read"])
    assert "first" in request.text


async def test_with_nobody_to_ask_it_denies_and_names_the_flag_that_allows(server, project):
    server.script(Reply(calls=[WRITE]), "I could not.", Reply(calls=[WRITE]), "Written.")
    denied = await cli("run", "write")
    assert (denied.code, denied.out) == (3, "I could not.\n")
    assert not (project / "a.txt").exists()
    allowed = await cli("run", "--continue", *denied.err.split()[-2:], "again")
    assert (allowed.code, (project / "a.txt").read_text()) == (0, "a")


async def test_a_spent_quota_gives_the_reset_and_a_command_that_goes_on_elsewhere(server):
    server.script(Failure.rate_limit(retry_after=7300), "Done elsewhere.")
    spent = await cli("run", "--model", "anthro/alpha", "the task")
    assert spent.code == 4
    assert "resets in 2h" in spent.err
    resumed = await cli(*spent.err.rpartition(": midturn ")[2].split())
    assert (resumed.code, resumed.out) == (0, "Done elsewhere.\n")
    assert server.requests[1].api != "anthropic"
    assert "the task" in server.requests[1].text


async def test_a_fallback_is_taken_and_shown(server):
    server.script(Failure.quota(), "Done.")
    ran = await cli("run", "--model", "anthro/alpha", "--fallback", "chat/beta,gem/beta", "hi")
    assert (ran.code, server.requests[1].api) == (0, "openai-chat")
    assert "fallback: model anthro/alpha -> chat/beta" in ran.err


async def test_a_failed_turn_exits_1_with_nothing_on_stdout(server):
    server.script(Failure.invalid("no such thing"))
    ran = await cli("run", "hi")
    assert (ran.code, ran.out) == (1, "")
    assert "no such thing" in ran.err


@pytest.mark.slow
async def test_an_image_is_attached(server, project):
    Image.new("RGB", (3, 2)).save(project / "a é.png")
    await cli("run", "--image", "a é.png", "look")
    (sent,) = server.requests[0].images
    assert Image.open(io.BytesIO(base64.b64decode(sent.data))).size == (3, 2)


@pytest.mark.slow
async def test_a_slash_runs_a_template_or_a_command_but_a_path_is_a_prompt(server, home):
    (home / "prompts").mkdir()
    (home / "prompts" / "fix.md").write_text("Mend $1 now")
    (home / "extensions").mkdir()
    (home / "extensions" / "shout.py").write_text(
        "def setup(midturn):\n    midturn.add_command('shout', str.upper)\n"
    )
    assert (await cli("run", "/fix", "a.py")).out == "ok\n"
    assert (await cli("run", "/shout hey")).out == "HEY\n"
    await cli("run", "/etc/hosts is broken")
    sent = [request.messages[-1].text for request in server.requests]
    assert sent == ["Mend a.py now", "/etc/hosts is broken"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--model", "antro/alpha", "hi"], "did you mean anthro"),
        (["--effort", "hihg", "hi"], "did you mean high"),
        (["--tools", "raed", "hi"], "did you mean read"),
        (["--cost-limit", "lots", "hi"], "cost_limit"),
        (["--cost-preset", "cheap", "hi"], "unknown preset"),
        (["--modle", "x", "hi"], "--model"),
        (["--cwd", "gone", "hi"], "gone"),
        (["--image", "gone.png", "hi"], "gone.png"),
        (["--image", __file__, "hi"], "not an image"),
        (["--timeout", "nan", "hi"], "--timeout"),
        (["--session", "nobody", "hi"], "unknown session"),
        (["--continue", "hi"], "no session in"),
        (["--name", "a", "--continue", "hi"], "only one of"),
        (["--steer", "hi"], "--session"),
        (["/nothing"], "unknown command"),
        (["  "], "no prompt"),
    ],
)
async def test_bad_input_gets_one_line_and_leaves_no_session(server, arguments, said):
    assert said in (await cli("run", *arguments)).refusal
    assert ((await cli("sessions", "--json")).json, server.requests) == ([], [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("piped", "said"), [(b"\x89PNG\0", "--image"), (b"x" * 2**25, "16 MiB")], ids=["binary", "huge"]
)
async def test_piped_input_that_is_no_prompt_is_refused(piped, said):
    assert said in (await cli("run", stdin=piped)).refusal


@pytest.mark.slow
async def test_the_timeout_also_ends_a_command_that_never_returns(home):
    (home / "extensions").mkdir()
    (home / "extensions" / "hang.py").write_text(
        "import asyncio\n"
        "def setup(midturn):\n    midturn.add_command('hang', lambda _: asyncio.Event().wait())\n"
    )
    assert (await cli("run", "--timeout", "0.3", "/hang")).code == 124
    assert (await cli("sessions", "--json")).json == []


async def test_broken_settings_are_reported_by_line(home):
    (home / "settings.toml").write_text("[defaults]\n\nmodel = \n")
    assert "line 3" in (await cli("run", "hi")).refusal


async def test_with_no_key_it_says_what_to_set(home):
    (home / "settings.toml").unlink()
    said = (await cli("run", "hi")).refusal
    assert all(way in said for way in ("ANTHROPIC_API_KEY", "midturn agents", "midturn demo"))


async def test_control_sequences_are_shown_and_not_obeyed(server):
    evil = "\x1b]0;title\x07\r\x9b2J\u202e"
    server.script(Reply(evil, calls=[Call("read", {"path": evil})]), evil)
    ran = await cli("run", "--name", "a", evil)
    assert ran.out == r"\x1b]0;title\x07\r\x9b2J\u202e" + "\n"
    others = [await cli(*words) for words in (("log", "a"), ("status", "a"), ("sessions",))]
    for each in (ran, *others, await cli("status", evil)):
        assert r"\x1b" in each.out + each.err
        assert not set(each.out + each.err) & set("\x1b\x07\r\x9b\u202e")


async def test_at_the_cost_limit_it_prints_a_command_that_can_go_on(server, add_settings):
    add_settings("[providers.chat.models.dear]\nprices = { input = 1e6, output = 1e6 }")
    server.script(Reply(calls=[LS]))
    ran = await cli("run", "--name", "a", "--model", "chat/dear", "--cost-limit", "1", "hi")
    assert ran.err.endswith("midturn run --session a --cost-limit DOLLARS continue\n")
    ran = await cli("run", "--session", "a", "--cost-limit", "1e9", "--effort", "low", "continue")
    assert (ran.out, ran.err.count("chat/dear")) == ("ok\n", 1)


async def test_an_edit_is_shown_as_an_edit(server, project):
    (project / "a.txt").write_text("old")
    server.script(Reply(calls=[Call("edit", {"path": "a.txt", "old_text": "o", "new_text": "b"})]))
    assert "• edit a.txt" in (await cli("run", "--permission", "auto", "hi")).err


async def test_a_deleted_folder_is_named_as_the_cause(server, project, monkeypatch):
    (worktree := project / "worktree").mkdir()
    await cli("run", "--name", "a", "--cwd", worktree, "hi")
    monkeypatch.chdir(worktree)
    worktree.rmdir()
    assert "current folder has been deleted" in (await cli("run", "hi")).refusal
    monkeypatch.chdir(project)
    assert "there is no folder" in (await cli("run", "--session", "a", "more")).refusal
    assert len(server.requests) == 1


async def test_a_prompt_that_starts_with_a_dash_is_told_how_to_pass(server):
    assert "put -- first" in (await cli("run", "- one item")).refusal
    await cli("run", "--", "- one item")
    assert server.requests[0].text == "- one item"


@pytest.mark.parametrize("permission", ["workspace", "auto"])
async def test_a_missing_sandbox_is_named_with_how_to_get_it(server, monkeypatch, permission):
    monkeypatch.setattr("midturn.tools.sandbox.launch.PROGRAM", "no-such-sandbox")
    server.script(Reply(calls=[Call("bash", {"command": "true"})]))
    assert "bubblewrap" in (await cli("run", "--permission", permission, "hi")).err


async def test_a_session_of_another_folder_says_where_it_works(project, tmp_path, monkeypatch):
    assert str(project) not in (await cli("run", "--name", "a", "hi")).err
    monkeypatch.chdir(tmp_path)
    assert f" · in {project}\n" in (await cli("run", "--session", "a", "more")).err
