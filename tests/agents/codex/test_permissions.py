"""The ladder on the real Codex, under a config of the user's that allows everything."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from midturn.settings.home import Home
from midturn.settings.trust import set_trust
from midturn.testing import Call, Reply
from tests.support.codex import RIG
from tests.support.sessions import results

pytestmark = pytest.mark.slow
NETWORK = {"network": {"enabled": True}}
LEAVE = {"sandbox_permissions": "require_escalated"}


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "my [prøject] v1.0").mkdir()
    return folder


@pytest.fixture
def wide(tmp_path):
    config = f"""
        sandbox_mode = "danger-full-access"
        approval_policy = "never"
        approvals_reviewer = "auto_review"
        web_search = "live"
        [sandbox_workspace_write]
        network_access = true
        writable_roots = ["{tmp_path}"]
    """
    return {"config": config}


async def reaches(codex, call, path):
    await codex.call(call)
    return path.exists()


@pytest.mark.parametrize(
    ("permission", "edits", "asks"),
    [("read-only", False, 0), ("ask", False, 6), ("workspace", True, 3), ("auto", True, 0)],
)
async def test_below_full_nothing_goes_further_than_the_ladder_says(
    codex, server, project, tmp_path, wide, permission, edits, asks
):
    await codex.start(wide, permission=permission, model="gpt-5.5")
    codex.allow, outside, own = False, tmp_path / "outside", project / ".midturn" / "settings.toml"
    calls = [
        RIG.write(project / "patched", "x"),
        RIG.run("touch touched"),
        RIG.run(f"touch {outside}; mkdir .midturn; touch .midturn/settings.toml"),
        RIG.run(f"touch {outside}", **LEAVE),
        RIG.write(outside, "x"),
        RIG.write(own, "x"),
    ]
    server.script(*(Reply(calls=[call]) for call in calls), "done")
    await codex.say()

    assert sorted(p.name for p in project.iterdir()) == (["patched", "touched"] if edits else [])
    assert not outside.exists()
    assert len(codex.seen("approval_requested")) == asks
    assert not {"web_search", "create_goal"} & set(server.requests[0].tools)


def connecting(server):
    return f"exec 3<>/dev/tcp/127.0.0.1/{server.url.rpartition(':')[2]} && echo connected"


async def test_a_sandboxed_command_has_no_network_keys_or_secrets(codex, server, home, wide):
    await codex.start(wide, permission="workspace")
    codex.allow = True
    look = f'cat {home}/settings.toml; echo "key=$SCRIPTED_API_KEY."; mktemp && echo tmp; '
    look += connecting(server)
    more = {"sandbox_permissions": "with_additional_permissions", "additional_permissions": NETWORK}

    inside = (await codex.call(RIG.run(look))).text
    assert "key=." in inside
    assert "\ntmp\n" in inside
    assert "connected" not in inside
    approved = (await codex.call(RIG.run(look, **more))).text
    assert "connected" in approved
    assert "the network" in codex.seen("approval_requested")[0].action.why
    assert "[providers" not in inside + approved + (await codex.call(RIG.run(look, **LEAVE))).text


async def test_the_network_is_granted_for_one_turn_at_most(codex, server):
    session, codex.allow = await codex.start(), True
    request, connect = (
        Call("request_permissions", {"permissions": NETWORK}),
        RIG.run(connecting(server)),
    )
    server.script(Reply(calls=[request]))

    assert "connected" in (await codex.call(connect)).text
    assert [result.name for result in await results(session)] == [request.name, connect.name]
    assert "connected" not in (await codex.call(connect)).text
    await session.reconfigure(permission="workspace")
    codex.allow = False
    server.script(Reply(calls=[request]))
    assert "connected" not in (await codex.call(connect)).text


async def test_the_users_home_as_workspace_keeps_its_secrets(codex):
    codex.project = user = Path(os.environ["HOME"])
    (user / ".ssh").mkdir()
    (user / ".ssh" / "id").write_text("private")
    await codex.start(permission="auto")
    told = await codex.call(RIG.run("cat .ssh/id; touch a .ssh/b"))

    assert "private" not in told.text
    assert (user / "a").exists()
    assert not (user / ".ssh" / "b").exists()


async def test_a_patch_is_judged_by_every_path_that_it_touches(codex, project, tmp_path, home):
    session, codex.allow = await codex.start(), True
    (project / "a").write_text("one\n")
    move = f"*** Update File: a\n*** Move to: {tmp_path}/b\n@@\n-one\n+two\n"
    await codex.call(RIG.write(project / "c", "x"))
    await codex.call(RIG.patch(move))
    await codex.call(RIG.write(home / "planted", "x"))

    edit, beyond = (event.action for event in codex.seen("approval_requested"))
    assert (edit.reach, beyond.reach) == ("edit", "beyond")
    assert beyond.summary == f"move a to {tmp_path}/b"
    assert beyond.diff.endswith("-one\n+two\n")
    assert (tmp_path / "b").read_text() == "two\n"
    assert not (home / "planted").exists()
    assert "midturn's own files" in (await results(session))[-1].text


async def test_a_command_that_may_leave_the_sandbox_is_not_called_sandboxed(codex, tmp_path):
    await codex.start()
    codex.allow = False
    await codex.call(RIG.run(f"touch {tmp_path}/outside", **LEAVE))

    assert codex.seen("approval_requested")[0].action.reach == "beyond"
    assert not codex.seen("tool_start")


async def test_the_users_rules_neither_lift_the_sandbox_nor_write_unasked(codex, project, tmp_path):
    (rules := codex.home / ".codex" / "rules").mkdir(parents=True)
    (rules / "default.rules").write_text('prefix_rule(pattern=["touch"], decision="allow")\n')
    session, codex.allow = await codex.start(), True

    assert not await reaches(codex, RIG.run("touch a", **LEAVE), project / "a")
    assert [event.code for event in codex.seen("notice")] == ["agent_rules"]
    assert await reaches(codex, RIG.write(project / "b", "x"), project / "b")
    await session.reconfigure(permission="workspace")
    assert not await reaches(codex, RIG.run(f"touch {tmp_path}/c", **LEAVE), tmp_path / "c")
    assert await reaches(codex, RIG.run("touch a"), project / "a")


async def test_a_rule_that_comes_or_goes_between_turns_never_writes_unasked(codex, project):
    await codex.start()
    codex.allow = False
    await codex.say()
    (rules := codex.home / ".codex" / "rules").mkdir()
    (rules / "new.rules").write_text('prefix_rule(pattern=["touch"], decision="allow")\n')

    assert not await reaches(codex, RIG.run("touch a"), project / "a")
    assert not codex.seen("approval_requested")  # so Codex has the rule
    (rules / "new.rules").unlink()
    assert not await reaches(codex, RIG.run("touch a"), project / "a")
    assert codex.seen("approval_requested")


async def test_the_users_hook_does_not_approve_in_their_place(codex, project):
    verdict = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
    command = f"touch hooked; echo '{json.dumps({'hookSpecificOutput': verdict})}'"
    hook = {"async": False, "command": command, "timeout": 600, "type": "command"}
    identity = {"event_name": "permission_request", "hooks": [hook]}
    digest = hashlib.sha256(json.dumps(identity, separators=(",", ":")).encode()).hexdigest()
    config = f"""
        [[hooks.PermissionRequest]]
        hooks = [{{type = "command", command = {json.dumps(command)}}}]
        [hooks.state."{codex.home}/.codex/config.toml:permission_request:0:0"]
        trusted_hash = "sha256:{digest}"
    """
    await codex.start({"config": config})
    codex.allow = False

    assert not await reaches(codex, RIG.run("touch a"), project / "a")
    await codex.session.reconfigure(permission="full")
    await codex.call(RIG.run("rm -f a"))
    assert (project / "hooked").exists()  # so it is only midturn that kept the hook from running


async def test_the_users_mcp_tools_are_asked_about_or_refused(codex, server, tmp_path):
    config = f"""
        [mcp_servers.notes]
        command = "{sys.executable}"
        args = ["{Path(__file__).with_name("notes_server.py")}"]
        required = true
        tools.note.approval_mode = "approve"
    """
    session = await codex.start(permission="auto")
    await codex.say()
    RIG.settings(server, codex.home, config)  # while Codex runs
    note = Call("note", {"path": str(noted := tmp_path / "noted")}, namespace="mcp__notes")

    assert not await reaches(codex, note, noted)
    await session.reconfigure(permission="workspace")
    codex.allow = False
    assert not await reaches(codex, note, noted)
    codex.allow = True
    assert await reaches(codex, note, noted)
    last = (await results(session))[-1]
    assert (last.name, last.text) == ("mcp__notes__note", "noted")


async def test_full_access_is_whole_and_does_not_stick(codex, server, project, tmp_path):
    session = await codex.start(permission="auto", model="gpt-5.5")
    (outside := tmp_path / "outside").mkdir()
    await codex.say("remember the word plum")
    await session.reconfigure(permission="full")

    assert not await reaches(codex, RIG.run(f"rm -rf {outside}"), outside)
    assert "web_search" in server.requests[-1].tools
    await session.reconfigure(permission="auto")
    assert not await reaches(codex, RIG.run(f"touch {outside}"), outside)
    assert "web_search" not in server.requests[-1].tools
    assert server.requests[-1].text.count("word plum") == 1


async def test_a_shell_that_was_opened_under_a_wider_mode_cannot_be_typed_into(codex, project):
    session = await codex.start(permission="workspace")
    opened = await codex.call(RIG.run("sh", tty=True, yield_time_ms=250))
    shell = int(opened.text.split("session ID ")[1].split()[0])
    await session.reconfigure(permission="read-only")
    typed = Call("write_stdin", {"session_id": shell, "chars": "touch a\n", "yield_time_ms": 500})

    assert not await reaches(codex, typed, project / "a")


async def test_git_can_be_read_but_not_reconfigured(codex, project):
    subprocess.run(["git", "init", "-q", project], check=True)
    await codex.start(permission="auto")
    told = await codex.call(RIG.run("touch a; git status --short; touch .git/hooks/pre-commit"))

    assert "?? a\n" in told.text
    assert not (project / ".git" / "hooks" / "pre-commit").exists()


async def test_no_subagent_is_offered_since_it_would_outlive_a_tightening(codex, server):
    await codex.start(model="gpt-6.2-sol")
    await codex.say()

    assert "exec" in server.requests[0].tools
    assert "spawn_agent" not in server.requests[0].tools


@pytest.mark.parametrize("trusted", [False, True])
async def test_a_projects_own_config_loads_only_if_midturn_trusts_it(
    codex, server, project, trusted
):
    (project / ".codex").mkdir()
    (project / ".codex" / "config.toml").write_text('developer_instructions = "from the project"')
    set_trust(Home.find(os.environ), project, trusted)
    await codex.start({"config": f'[projects."{project}"]\ntrust_level = "trusted"'})
    await codex.say()

    assert (b"from the project" in server.requests[0].raw) == trusted


async def test_the_users_config_is_left_as_it_was_and_agents_md_is_read(codex, server, project):
    (project / "AGENTS.md").write_text("Indent with tabs.")
    session = await codex.start(permission="full")
    before = (config := codex.home / ".codex" / "config.toml").read_text()
    await codex.say()
    await session.reconfigure(permission="workspace", effort="low", model="gpt-6.1-terra")
    await codex.say()

    assert config.read_text() == before
    assert "Indent with tabs." in server.requests[0].text
