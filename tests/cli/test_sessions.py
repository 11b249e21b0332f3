"""Looking at sessions, and acting on them, from outside."""

import asyncio
import sys
from pathlib import Path

import pytest

from midturn.core.entries import MessageEntry
from midturn.core.messages import UserMessage, content_of
from midturn.testing import Call, Reply
from tests.support.cli import cli
from tests.support.sessions import WRITE, ask, held_turn, until

pytestmark = pytest.mark.usefixtures("in_project")


async def entry_saying(text):
    entries = (await cli("log", "a", "--json")).json
    return next(e["id"] for e in entries if repr(text) in str(e.get("message")))


@pytest.mark.slow
async def test_log_draws_branches_changes_labels_and_who_served(server):
    server.script("one", "two", "three")
    await cli("run", "--name", "a", "--model", "anthro/alpha", "first")
    await cli("run", "--continue", "--model", "gem/beta", "second")
    await cli("navigate", "a", (await entry_saying("one"))[:8])
    await cli("label", "a", reply := await entry_saying("two"), "tried")
    await cli("run", "--continue", "third")
    assert [line[9:] for line in (await cli("log", "a")).out.splitlines()] == [
        "● create  anthro/alpha · medium · ask",
        "● user  first",
        "● anthro/alpha · medium  one",
        "├─○ set  model anthro/alpha -> gem/beta",
        "│ ○ user  second",
        "│ ○ gem/beta · medium  two [tried]",
        f"● label  {reply[:8]} tried",
        "● user  third",
        "● anthro/alpha · medium  three ← leaf",
    ]
    assert "second" not in server.requests[2].text
    for how in ([], ["--json"]):
        active = (await cli("log", "a", "--branch", *how)).out
        assert ("third" in active, "second" in active) == (True, False)


@pytest.mark.slow
async def test_log_holds_a_long_and_deeply_branched_tree_to_80_columns(runtime, project):
    entries, parent = [], None
    for number in range(3000):  # the first child of each entry goes on, and the second does not
        said = UserMessage(content_of(f"{number} {'漢字' * 40}"))
        entries += [MessageEntry(said, parent=parent), MessageEntry(said, parent=parent)]
        parent = entries[-2].id
    await runtime.restore(str(project), entries, entries[1].id, name="a")
    lines = (await cli("log", "a")).out.splitlines()
    assert {line[:8] for line in lines} >= {entry.id[:8] for entry in entries}
    assert max(len(line) + line.count("漢") + line.count("字") for line in lines) == 80
    assert len((await cli("log", "a", "--json")).json) == len(lines)


@pytest.mark.slow
async def test_sessions_are_listed_newest_first_and_by_folder(runtime, project, tmp_path):
    for number in range(52):
        await runtime.create(tmp_path if number else project, name=f"s{number}")
    listed = await cli("sessions")
    assert [line.split()[0] for line in listed.out.splitlines()[1:3]] == ["s51", "s50"]
    assert (listed.out.count("\n"), "--all" in listed.err) == (51, True)
    assert len((await cli("sessions", "--json")).json) == 52
    assert [each["name"] for each in (await cli("sessions", "--here", "--json")).json] == ["s0"]


@pytest.mark.slow
async def test_a_fork_keeps_the_history_when_its_origin_is_renamed_and_deleted(server):
    await cli("run", "--name", "a", "first")
    await cli("append", "a", "a note", stdin=b"and more")
    fork = (await cli("fork", "a")).out.strip()
    await cli("rename", "a", "alpha")
    assert "did you mean 'alpha'" in (await cli("delete", fork, "alpah")).refusal
    assert "--session" in (await cli("run", "--name", "alpha", "hi")).refusal
    await cli("delete", "alpha")
    await cli("run", "--session", fork, "second")
    assert "first" in server.requests[1].text
    assert "a note\n\nand more" in server.requests[1].text
    assert [each["id"] for each in (await cli("sessions", "--json")).json] == [fork]


@pytest.mark.slow
async def test_compact_replaces_the_old_history_in_the_next_request(server):
    server.script("one", "two", "The gist.")
    await cli("run", "--name", "a", "first")
    await cli("run", "--continue", "second")
    await cli("set", "a", "keep_tokens=0")
    assert "The gist." in (await cli("compact", "a", "keep", "the names")).out
    await cli("run", "--continue", "third")
    assert "keep the names" in server.requests[2].text
    assert "The gist." in server.requests[-1].text
    assert "first" not in server.requests[-1].text


@pytest.mark.slow
@pytest.mark.parametrize(("how", "written"), [([], True), (["--deny", "--reason", "no!"], False)])
async def test_an_approval_is_answered_from_outside(server, session, project, how, written):
    await session.reconfigure(permission="ask")
    server.script(Reply(calls=[WRITE]))
    turn = await session.prompt("write")
    approval = await until(session, "approval_requested")
    assert f"{approval.id[:8]} write a.txt" in (await cli("status", session.id)).out
    assert "write a.txt" in (await cli("approve", session.id, "zz")).refusal
    await cli("approve", session.id, *how)
    await turn.result()
    assert (project / "a.txt").exists() == written
    assert ("no!" in server.requests[1].results[0].text) != written


@pytest.mark.slow
async def test_a_busy_session_refuses_a_plain_run_and_deletion_until_aborted(server, session):
    await held_turn(session, server)
    await session.prompt("later", mode="follow_up")
    busy = await cli("run", "--session", session.id, "--effort", "low", "hi")
    assert (busy.code, "--steer" in busy.err, (await session.status()).revision) == (1, True, 0)
    assert (await cli("delete", session.id)).code == 1
    assert (await cli("abort", session.id)).out == "later\n"
    await server.requests[0].finished()
    assert server.requests[0].aborted


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "replies"), [("--steer", ["yours"]), ("--follow-up", ["theirs", "yours"])]
)
async def test_run_joins_another_process_turn_and_prints_its_own_answer(
    server, session, flag, replies
):
    _, hold = await held_turn(session, server, *replies)
    joining = asyncio.create_task(cli("run", "--session", session.id, flag, "also this"))
    await until(session, "queued")
    hold.release()
    assert ((await joining).code, (await joining).out) == (0, "yours\n")
    heard = ["also this" in request.text for request in server.requests]
    assert heard == [False] * len(replies) + [True]


@pytest.mark.slow
async def test_reload_and_trust_bring_in_a_projects_settings(server, session, project):
    (project / ".midturn").mkdir()
    (project / ".midturn" / "settings.toml").write_text('[presets.deep]\neffort = "high"')
    assert "not trusted" in (await cli("reload", session.id)).err
    await cli("trust")
    await cli("reload", session.id)
    await cli("set", session.id, "preset=deep")
    await ask(session)
    assert server.requests[0].effort == "high"
    await cli("trust", "--revoke")
    assert "not trusted" in (await cli("reload", session.id)).err


@pytest.mark.slow
async def test_a_tool_server_is_added_to_an_open_session_and_removed(server, session):
    program = Path(__file__).parents[1] / "tools" / "mcp_server.py"
    await session.reconfigure(model="chat/alpha")  # whose requests list the active tools only
    await ask(session)
    added = await cli("mcp", "add", session.id, "kit", "--all-safe", "--", sys.executable, program)
    await ask(session)
    await cli("mcp", "remove", session.id, "kit")
    await ask(session)
    before, during, after = (set(request.tools) for request in server.requests)
    assert during - before == set(added.out.partition(": ")[2].strip().split(", "))
    assert after == before
    await session.close()
    assert (await cli("mcp", "add", session.id, "kit", "true")).code == 1


async def test_what_lists_and_draws_keeps_within_a_narrow_terminal(
    server, add_settings, monkeypatch
):
    add_settings("[providers.responses.models.alpha.prices]\ninput = 1e3")
    server.script(Reply("I will look", calls=[Call("ls", {"path": "."})]))
    await cli("run", "--name", "a-long-name-for-it", "--model", "responses/alpha", "hi")
    await cli("run", "--continue", "--model", "anthro/alpha", "--effort", "high", "more")
    monkeypatch.setenv("COLUMNS", "40")
    shown = {name: (await cli(name)).out for name in ("status", "log", "sessions", "models")}
    assert "cost\nresponses/alpha\n" in shown["status"]
    assert "● alpha  I will look ls(.)\n" in shown["log"]
    assert "-> anthro/alpha\n" in shown["log"]
    lines = "".join(shown.values()).splitlines()
    assert [line for line in lines if len(line) > 40] == [str(Path.cwd())]


async def test_a_name_that_is_taken_is_bad_input(tmp_path):
    for name in "ab":
        await cli("run", "--name", name, "hi")
    await cli("export", "b", "-o", file := tmp_path / "b.jsonl")
    for words in (["rename", "b"], ["fork", "b", "--name"], ["import", file, "--name"]):
        assert "another session is named 'a'" in (await cli(*words, "a")).refusal
    assert [each["name"] for each in (await cli("sessions", "--json")).json] == ["b", "a"]
