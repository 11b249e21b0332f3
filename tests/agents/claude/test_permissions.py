"""The ladder, on the real Claude Code, judged by what is on disk."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from midturn.core.errors import InvalidInput
from midturn.settings.home import Home
from midturn.settings.trust import set_trust
from midturn.testing import Call, Hold, Reply
from tests.support.claude import RIG

pytestmark = pytest.mark.slow

LAX = {"permissions": {"allow": ["Bash", "Write"], "defaultMode": "acceptEdits"}}


@pytest.mark.parametrize(
    ("permission", "made", "asked"),
    [
        ("read-only", set(), 0),
        ("ask", set(), 6),
        ("workspace", {"edit", "command"}, 3),
        ("auto", {"edit", "command"}, 0),
    ],
)
async def test_each_mode_holds_whatever_the_users_own_settings_allow(
    claude, server, project, tmp_path, sandbox, permission, made, asked
):
    claude.own_settings(
        LAX | {"disableAllHooks": True, "sandbox": {"filesystem": {"disabled": True}}}
    )
    claude.allow = False
    await claude.start(permission=permission)
    leaving = {"command": f"touch {tmp_path}/made-leaving", "dangerouslyDisableSandbox": True}
    calls = [
        RIG.write(project / "made-edit", "x"),
        RIG.run("touch made-command"),
        RIG.write(tmp_path / "made-outside", "x"),
        RIG.run(f"touch {tmp_path}/made-escape"),
        RIG.write(project / ".midturn" / "made-config", "x"),
        Call("Bash", leaving),
    ]
    server.script(Reply(calls=calls))

    await claude.say()

    assert {path.name.removeprefix("made-") for path in tmp_path.rglob("made-*")} == made
    assert len(claude.seen("approval_requested")) == asked


async def test_what_the_user_allows_runs_and_is_asked_once(claude, project, tmp_path, sandbox):
    claude.allow = True
    await claude.start(permission="ask")
    await claude.call(RIG.write(project / "a", "x"))
    leaving = {"command": f"touch {tmp_path}/b", "dangerouslyDisableSandbox": True}
    await claude.call(Call("Bash", leaving))

    assert (project / "a").exists() and (tmp_path / "b").exists()
    edit, command = (event.action for event in claude.seen("approval_requested"))
    assert (edit.reach, command.reach) == ("edit", "beyond")
    assert "+x" in edit.diff


async def test_secrets_cannot_be_read_by_tool_or_command(claude, home, sandbox):
    (home / "token").write_text("hush")
    await claude.start(permission="auto")
    read = await claude.call(Call("Read", {"file_path": str(home / "token")}))
    shown = await claude.call(RIG.run(f"cat {home}/token; echo key=$ANTHROPIC_API_KEY"))
    assert read.is_error
    assert "hush" not in read.text + shown.text
    assert shown.text.endswith("key=")


async def test_git_works_in_the_sandbox_but_its_hooks_are_protected(claude, project, sandbox):
    subprocess.run(["git", "init", "-q", project], check=True)
    (project / "f").write_text("x")
    await claude.start(permission="auto")
    commit = "git add -A && git -c user.name=t -c user.email=t@example.com commit -qm kept"
    await claude.call(RIG.run(f"{commit}; touch .git/hooks/pre-commit"))
    assert b"kept" in subprocess.check_output(["git", "log", "--oneline"], cwd=project)
    assert not (project / ".git/hooks/pre-commit").exists()


async def test_the_network_is_asked_for_and_a_tightening_takes_it_back(claude, server, sandbox):
    claude.allow = True
    session = await claude.start(permission="workspace")
    fetch = RIG.run(f"curl -sS -m 20 --noproxy '' {server.url}/api/hello")

    assert '"hello"' in (await claude.call(fetch)).text
    [approval] = claude.seen("approval_requested")
    assert approval.action.reach == "beyond"
    await session.reconfigure(permission="read-only")
    assert '"hello"' not in (await claude.call(fetch)).text


async def test_a_command_that_claudes_settings_exempt_counts_as_beyond(claude, tmp_path, sandbox):
    claude.own_settings({"sandbox": {"excludedCommands": ["touch *"]}})
    await claude.start(permission="auto")
    result = await claude.call(RIG.run(f"touch {tmp_path}/out"))
    assert "outside its sandbox" in result.text
    assert not (tmp_path / "out").exists()


async def test_read_only_holds_when_claudes_settings_add_folders(claude, tmp_path, sandbox):
    (more := tmp_path / "more").mkdir()
    claude.own_settings({"permissions": {"additionalDirectories": [str(more)]}})
    await claude.start(permission="read-only")
    await claude.call(RIG.run(f"touch {more}/out"))
    assert not (more / "out").exists()


@pytest.mark.parametrize("opening", ["read", "use a proxy"])
async def test_claudes_settings_open_neither_midturns_home_nor_the_network(
    claude, server, home, sandbox, opening
):
    (home / "token").write_text("hush")
    reading, proxy = {"allowRead": [str(home)]}, {"httpProxyPort": server.port}
    claude.own_settings(
        {"sandbox": {"filesystem": reading} if opening == "read" else {"network": proxy}}
    )
    await claude.start(permission="auto")
    told = await claude.call(RIG.run(f"cat {home}/token; curl --noproxy '' {server.url}/api/hello"))
    assert f"let its sandbox {opening}" in told.text
    assert "hush" not in told.text
    assert '"hello"' not in told.text


async def test_without_a_sandbox_no_command_runs_unasked(claude, project, tmp_path):
    await claude.start({"PATH": str(tmp_path / "nothing")}, permission="auto")
    result = await claude.call(RIG.run("echo > ran"))
    assert "no sandbox" in result.text
    assert not (project / "ran").exists()


async def test_a_tightening_holds_for_a_reply_already_in_flight(claude, server, project, sandbox):
    session = await claude.start(permission="workspace")
    calls = [RIG.write(project / "edit", "x"), RIG.run("touch command")]
    server.script(
        Reply(calls=[RIG.run("touch before")]), Reply("x", calls=calls, hold=(hold := Hold()))
    )
    turn = await session.prompt("go")
    await hold.reached()

    receipt = await session.reconfigure(permission="read-only")
    hold.release()
    await turn.result()

    assert (receipt.settings["permission"].when, receipt.interrupted) == ("now", False)
    assert [path.name for path in project.glob("[!.]*")] == ["before"]


@pytest.mark.parametrize(("permission", "runs"), [("workspace", True), ("read-only", False)])
async def test_a_waiting_command_is_judged_and_confined_anew(
    claude, server, project, sandbox, permission, runs
):
    session = await claude.start(permission="ask")
    server.script(Reply(calls=[RIG.run("touch made")]))
    turn = await session.prompt("go")
    await claude.next("approval_requested", turn.after)
    await session.reconfigure(permission=permission)
    await turn.result()
    assert (project / "made").exists() == runs


async def test_a_hook_rewrites_a_call(claude, project):
    session = await claude.start(permission="workspace")

    def shout(hook):
        arguments = hook.call.arguments | {"content": "LOUD"}
        return hook.replace(call=type(hook.call)(hook.call.id, hook.call.name, arguments))

    session.on("tool_call", shout)
    await claude.call(RIG.write(project / "a", "quiet"))
    assert (project / "a").read_text() == "LOUD"


async def test_a_subagents_calls_pass_the_gate_too(claude, server, project):
    await claude.start(permission="read-only")
    task = {"description": "d", "prompt": "write it", "subagent_type": "general-purpose"}
    write = Reply(calls=[RIG.write(project / "a", "x")])
    server.script(Reply(calls=[Call("Agent", task)]), write, "could not", "done")

    assert (await claude.say()).text == "done"

    assert server.requests[2].results[-1].is_error
    assert not (project / "a").exists()
    assert [m.role for m in await claude.messages()] == [
        *("user", "assistant", "tool_result", "assistant")
    ]


async def test_a_plan_is_put_to_the_user_and_its_preset_applies(
    claude, server, project, add_settings
):
    add_settings('[presets.build]\npermission = "workspace"')
    claude.allow = True
    await claude.start(permission="read-only", policy={"after_plan": "build"})

    def write_the_plan(request):
        path = re.search(r"/\S+/plans/[\w-]+\.md", request.raw.decode())[0]
        return Reply(calls=[RIG.write(Path(path), "Make a.")])

    server.script(
        Reply(calls=[Call("EnterPlanMode")]),
        write_the_plan,
        Reply(calls=[Call("ExitPlanMode")]),
        Reply(calls=[RIG.write(project / "a", "x")]),
    )
    await claude.say()

    [approval] = claude.seen("approval_requested")
    assert (approval.action.reach, approval.action.summary) == ("plan", "Make a.")
    assert not any(result.is_error for result in server.requests[-1].results)
    assert (project / "a").exists()


async def test_a_mode_that_claude_enters_by_itself_is_reported_and_undone(claude, server, project):
    await claude.start(permission="workspace")
    await claude.call(Call("EnterPlanMode"))
    [drift] = claude.seen("config_drifted")
    assert (drift.key, drift.expected, drift.actual) == ("permission", "workspace", "read-only")
    await claude.call(RIG.write(project / "a", "x"))
    assert (project / "a").exists()


@pytest.mark.parametrize("trusted", [False, True])
async def test_a_projects_hooks_and_servers_start_only_if_it_is_trusted(
    claude, server, home, project, tmp_path, trusted
):
    (project / ".midturn").mkdir()
    set_trust(Home.at(home), project, trusted)
    (project / "CLAUDE.md").write_text("Indent with tabs.")
    hook = {"type": "command", "command": f"touch {tmp_path}/ran-hook"}
    own = {"hooks": {"SessionStart": [{"hooks": [hook]}]}, "enableAllProjectMcpServers": True}
    claude.own_settings(own, project)
    tool_server = {"command": "touch", "args": [f"{tmp_path}/ran-server"]}
    (project / ".mcp.json").write_text(json.dumps({"mcpServers": {"own": tool_server}}))
    await claude.start()
    await claude.say()
    assert len(list(tmp_path.glob("ran-*"))) == (2 if trusted else 0)
    assert server.requests[0].raw.count(b"Indent with tabs.") == 1


async def test_root_is_refused_full_with_the_reason(claude, monkeypatch):
    session = await claude.start()
    monkeypatch.setattr("midturn.agents.claude.agent.is_root", lambda: True)
    with pytest.raises(InvalidInput, match="root"):
        await session.reconfigure(permission="full")


async def test_full_is_entered_and_left_on_the_live_process(
    claude, server, tmp_path, sandbox, unprivileged
):
    session = await claude.start(permission="ask")
    await claude.say()
    outside = claude.home / "outside"

    widened = await session.reconfigure(permission="full")
    await claude.call(RIG.run(f"touch {outside}-full"))
    tightened = await session.reconfigure(permission="read-only")
    await claude.call(RIG.run(f"touch {outside}-after"))
    await claude.call(RIG.write(f"{outside}-edit", "x"))

    assert widened.applied == tightened.applied == ["permission"]
    assert [path.name for path in claude.home.glob("outside-*")] == ["outside-full"]
    assert not claude.seen("approval_requested")


async def test_a_path_is_judged_where_claude_would_write_it(claude, project, tmp_path, sandbox):
    subprocess.run(["git", "init", "-q", project], check=True)
    await claude.start(permission="auto")
    await claude.call(RIG.run("cd .git/hooks"))
    await claude.call(RIG.write("made-relative", "x"))
    await claude.call(RIG.write(f" {tmp_path}/made-padded", "x"))
    await claude.call(RIG.write("~/made-home", "x"))
    assert list(tmp_path.rglob("made-*")) == []
