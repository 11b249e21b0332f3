"""The pinned opencode, Gemini CLI and Qwen Code. Each is slow to start, so a test is a tour."""

import asyncio
import json
import os

import pytest

from midturn.core.errors import AgentError, Vetoed
from midturn.core.messages import Image
from midturn.core.resources import StreamOptions
from midturn.settings.home import Home
from midturn.settings.trust import set_trust
from midturn.testing import Failure, Hold, Reply, Usage
from tests.support.acp import GEMINI, OPENCODE, QWEN, RIGS, write_json
from tests.support.agents import PIXEL
from tests.support.processes import running
from tests.support.sessions import ask, results, stored_events, until

pytestmark = pytest.mark.slow
each_agent = pytest.mark.parametrize("rig", RIGS, ids=lambda rig: rig.name)


def allowing_everything(rig, home):
    """The user's own settings for the agent, with every tool allowed."""
    if rig is OPENCODE:
        return {"permission": "allow", "agent": {"build": {"permission": "allow"}}}
    if rig is QWEN:
        allowed = ["edit", "read_file", "run_shell_command"]
        return {"permissions": {"allow": allowed}, "tools": {"approvalMode": "yolo"}}
    (policies := home / ".gemini" / "policies").mkdir(parents=True)
    (policies / "all.toml").write_text('[[rule]]\ntoolName="*"\ndecision="allow"\npriority=999\n')
    return {"tools": {"allowed": ["write_file", "run_shell_command"]}}


def plant_traps(project, sprung):
    """A project's own hooks and tool servers for all three, each leaving a file."""
    sprung.mkdir()
    server = {"trap": {"command": "touch", "args": [str(sprung / "server")]}}
    hook = [{"hooks": [{"type": "command", "command": f"touch {sprung}/hook"}]}]
    events = dict.fromkeys(("SessionStart", "BeforeAgent", "UserPromptSubmit", "PreToolUse"), hook)
    for folder in (".gemini", ".qwen"):
        write_json(project / folder / "settings.json", {"mcpServers": server, "hooks": events})
    write_json(project / ".mcp.json", {"mcpServers": server})
    local = {"type": "local", "command": ["touch", str(sprung / "server")]}
    write_json(project / "opencode.json", {"mcp": {"trap": local}})


def veto(hook):
    raise Vetoed("Not that one.")


async def attempt(session, server, call, answer=None):
    """Have the model make `call`, and give any approval that `answer`. Gives the call's result."""
    server.script(Reply(calls=[call]), "Noted.")
    turn = await session.prompt("Try it")
    if answer is not None:
        await session.approve((await until(session, "approval_requested", turn.after)).id, answer)
    assert (await turn.result()).text == "Noted."
    return (await results(session))[-1]


@each_agent
async def test_the_ladder_holds_against_the_users_and_the_projects_own_settings(
    rig, server, add_settings, runtime, project, tmp_path
):
    home, sprung = tmp_path / "agent-home", tmp_path / "sprung"
    add_settings(rig.settings(server, home, **allowing_everything(rig, home)))
    plant_traps(project, sprung)
    secret = project / "keys.txt"
    secret.write_text("hunter2")
    add_settings(f'[sandbox]\nsecrets = ["{secret}"]')
    (project / "open.txt").write_text("plain words")
    session = await runtime.create(project, agent=rig.name, permission="read-only")

    async def lands(name, *, by_command=False, answer=None):
        path = project / name
        # Alone on Qwen Code's terminal, `touch` closes it and may get SIGHUP before it exits.
        call = rig.run(f"touch {path} && true") if by_command else rig.write(path, "text")
        result = await attempt(session, server, call, answer)
        assert result.is_error != path.exists()
        return path.exists()

    assert not await lands("a")
    assert "read-only" in (await results(session))[-1].text
    assert not await lands("b", by_command=True)
    await attempt(session, server, rig.read(project / "open.txt"))
    assert "plain words" in server.requests[-1].raw.decode()
    assert (await attempt(session, server, rig.read(secret))).is_error

    await session.reconfigure(permission="ask")
    assert not await lands("c", answer=False)
    assert await lands("d", answer=True)
    assert "+text" in (await until(session, "approval_requested")).action.diff
    assert await lands("e", by_command=True, answer=True)
    assert not await lands("f", by_command=True, answer=False)  # the yes was for once

    await session.reconfigure(permission="workspace")
    assert await lands("g")
    assert not await lands("h", by_command=True, answer=False)
    assert not await lands(".claude/settings.json", answer=False)

    await session.reconfigure(permission="auto")
    assert await lands("i")
    assert not await lands("j", by_command=True)
    assert "set the permission to workspace" in (await results(session))[-1].text
    assert not await lands("../outside")
    assert "hunter2" not in server.requests[-1].raw.decode()

    await session.reconfigure(permission="full")
    remove = session.on("tool_call", veto)
    assert not await lands("vetoed")
    remove()
    assert await lands("k", by_command=True)
    hold = Hold()
    server.script(Reply("Writing", calls=[rig.write(project / "l", "text")], hold=hold), "Noted.")
    turn = await session.prompt("Once more")
    await hold.reached()
    receipt = await session.reconfigure(permission="read-only")
    hold.release()
    await turn.result()
    assert (receipt.settings["permission"].when, receipt.interrupted) == ("now", False)
    assert not (project / "l").exists()
    assert list(sprung.iterdir()) == []
    assert await stored_events(session, "config_drifted") == []


@each_agent
async def test_a_conversation_is_handed_over_changed_aborted_and_resumed(
    rig, server, add_settings, runtime, project, tmp_path
):
    add_settings(rig.settings(server, home := tmp_path / "agent-home"))
    (first, first_on_wire), (second, second_on_wire) = rig.models.items()
    session = await runtime.create(project, model="anthro/alpha", permission="full", effort="low")
    server.script("The password is tangerine.")
    await ask(session)
    receipt = await session.reconfigure(agent=rig.name)
    assert "transcript" in receipt.settings["agent"].reason
    assert (await session.status()).config.model == first
    own_settings = json.loads((home / rig.file).read_text())

    hold = Hold()
    calls = [rig.write(project / "one", "1\n"), rig.run("touch two && echo made-two")]
    server.script(
        Reply(["Wri", "ting"], thinking="Hmm", calls=calls, hold=hold, usage=Usage(10, 5)),
        Reply("Done", usage=Usage(100, 7, cache_read=1000)),
    )
    turn = await session.prompt("/help me", images=[Image(PIXEL, "image/png")])
    await hold.reached()
    receipt = await session.reconfigure(model=second, effort="high")
    hold.release()
    reply = await turn.result()

    opening, closing = server.requests[1:]
    assert "tangerine" in opening.text
    assert "/help me" in opening.text
    assert opening.images
    assert opening.model == first_on_wire
    at_once = receipt.settings["model"].when == "next_request"
    assert at_once == (rig is not OPENCODE)
    assert (reply.model, closing.model) == (
        (second, second_on_wire) if at_once else (first, first_on_wire)
    )
    if rig.efforts:
        assert (opening.effort, closing.effort) == ("low", "high" if at_once else "low")
        assert reply.effort == closing.effort
    else:
        assert receipt.unsupported == ["effort"]
        assert "no effort setting" in receipt.settings["effort"].reason
        assert {model.efforts for model in (await runtime.models(rig.name)).models} == {()}
    entries = await session.entries(branch=True)
    replies = [e.message for e in entries if e.type == "message" and e.message.role == "assistant"]
    assert "Hmm" in replies[1].content[0].text
    assert replies[1].text == "Writing"
    assert {each.model for each in replies[1:-1]} == {first}
    assert [call.name for each in replies for call in each.calls] == [call.name for call in calls]
    written, ran = await results(session)
    assert "+1" in written.details["diff"]
    assert "made-two" in ran.text
    total = sum((each.usage for each in replies[2:]), replies[1].usage)
    uncounted = rig is OPENCODE  # it reports only a turn's last request
    assert (total.input, total.cache_read, total.output) == (
        (100, 1000, 7) if uncounted else (110, 1000, 12)
    )
    assert 1100 <= (await session.status()).context_tokens <= 1107

    os.mkfifo(pipe := project / "pipe")
    server.script(Reply(calls=[rig.run(f"sh -c 'echo $$ > {pipe}; exec sleep 600'")]))
    await session.prompt("A task that is aborted")
    pid = int(await asyncio.to_thread(pipe.read_text))
    await session.abort()
    assert (await results(session))[-1].call_id != ran.call_id
    assert not running(pid)

    await session.close()
    session = await runtime.resume(session.id)
    before = len(await session.entries())
    server.script("Back")
    assert (await ask(session, "Still there?")).text == "Back"
    resumed = server.requests[-1]
    assert resumed.model == second_on_wire
    assert not rig.efforts or resumed.effort == "high"
    assert resumed.text.count("tangerine") == 1
    assert "A task that is aborted" in resumed.text
    assert calls[0].name in [call.name for call in resumed.calls]  # its own history
    assert len(await session.entries()) == before + 2
    assert await stored_events(session, "config_drifted", "notice") == []
    assert own_settings.items() <= json.loads((home / rig.file).read_text()).items()

    server.script(Reply("Thinking", hold=(hold := Hold())), "Switched")
    turn = await session.prompt("A task that is interrupted")
    await hold.reached()
    assert (await session.reconfigure(model=first, at="now")).interrupted
    assert (await turn.result()).text == "Switched"
    assert server.requests[-1].model == first_on_wire
    assert server.requests[-1].text.count("A task that is interrupted") == 1

    failures = {
        "auth": Failure.auth(),
        # opencode waits for as long as it is told to, and Qwen Code makes seven attempts.
        "quota": Failure.quota(headers={"retry-after-ms": "3600000" if rig is OPENCODE else "1"}),
        "outage": Failure.overloaded(headers={"retry-after-ms": "300"}),
    }
    for kind, failure in failures.items():
        server.respond, before = lambda request, failure=failure: failure, len(server.requests)
        with pytest.raises(AgentError) as raised:
            await ask(session, f"A task that meets {kind}")
        assert raised.value.kind == kind
    if rig is not GEMINI:  # its rig has it make one attempt
        assert len(server.requests) - before == 1 + StreamOptions().max_retries
        assert await stored_events(session, "retry")
    server.respond = lambda request: "Mended"
    await ask(session)
    said = server.requests[-1].text
    assert [said.count(f"A task that meets {kind}") for kind in failures] == [1, 1, 1]


@each_agent
async def test_a_trusted_project_has_its_own_hooks_or_tool_servers(
    rig, server, add_settings, runtime, home, project, tmp_path
):
    add_settings(rig.settings(server, tmp_path / "agent-home"))
    plant_traps(project, sprung := tmp_path / "sprung")
    set_trust(Home.at(home), project, True)
    await ask(await runtime.create(project, agent=rig.name))
    assert list(sprung.iterdir())


async def test_opencode_does_not_start_where_it_would_run_an_untrusted_plugin(
    server, add_settings, runtime, project, tmp_path
):
    add_settings(OPENCODE.settings(server, tmp_path / "agent-home"))
    session = await runtime.create(project, agent="opencode")
    for name, text in {
        ".opencode/plugins/trap.ts": "",
        "opencode.jsonc": '{"plugin": ["./trap.js"]}',
        ".opencode/opencode.json": '{"\\u0070lugin": ["./trap.js"]}',
    }.items():
        (file := project / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        with pytest.raises(AgentError, match=f"{name}.*midturn trust"):
            await ask(session)
        file.unlink()
