"""Turns on the real Claude Code."""

import asyncio
import os
import shutil
import time

import pytest

from midturn.agents.claude import runner
from midturn.core.errors import AgentError, InvalidInput
from midturn.core.messages import Image
from midturn.testing import Call, Failure, Fault, Hold, Reply, Usage
from tests.support.agents import PIXEL
from tests.support.claude import RIG

pytestmark = pytest.mark.slow


async def test_a_turn_becomes_steps_with_thinking_calls_results_and_usage(claude, server, project):
    session = await claude.start(permission="workspace", effort="high")
    calls = [RIG.write(project / "a.txt", "one\n"), RIG.run("cat a.txt")]
    server.script(
        Reply(["Wri", "ting"], thinking="hm", calls=calls, usage=Usage(input=70, output=9)),
        Reply("Done", usage=Usage(input=5, output=2, cache_read=70)),
    )

    reply = await claude.say()

    assert (reply.text, reply.agent, reply.model, reply.effort) == (
        "Done",
        "claude",
        "sonnet",
        "high",
    )
    _, first, written, shown, last = await claude.messages()
    assert [block.type for block in first.content] == ["thinking", "text", "tool_call", "tool_call"]
    assert (first.usage.input, first.usage.output, last.usage.cache_read) == (70, 9, 70)
    assert "+one" in written.details["diff"]
    assert shown.text == "one"
    assert [event.text for event in claude.seen("text_delta")] == ["Wri", "ting", "Done"]
    assert [event.call.name for event in claude.seen("tool_start")] == ["Write", "Bash"]
    assert len(claude.seen("step_start")) == len(claude.seen("save_point")) == 2
    status = await session.status()
    assert status.cost > 0
    assert (status.context_tokens, status.context_window) == (77, 1_000_000)


async def test_a_prompt_is_sent_as_it_is_with_its_image(claude, server, project):
    (project / "note").write_text("unasked for")
    session = await claude.start(effort="high")
    turn = await session.prompt("/effort low @note", images=[Image(PIXEL, "image/png")])
    await turn.result()
    request = server.requests[0]
    assert (request.effort, len(request.images)) == ("high", 1)
    assert "/effort low @note" in request.text
    assert "unasked for" not in request.text


async def test_mid_turn_the_model_changes_at_the_next_request_and_effort_at_the_next_turn(
    claude, server
):
    session = await claude.start(permission="workspace", effort="low")
    server.script(Reply("x", calls=[RIG.run("true")], hold=(hold := Hold())))
    turn = await session.prompt("go")
    await hold.reached()

    receipt = await session.reconfigure(model="opus", effort="max")
    hold.release()
    await turn.result()
    await claude.say()

    assert (receipt.settings["model"].when, receipt.settings["effort"].when) == (
        "next_request",
        "next_turn",
    )
    served = [("sonnet", "low"), ("opus", "low"), ("opus", "max")]
    assert [(r.model, r.effort) for r in server.requests] == [(RIG.models[m], e) for m, e in served]
    replies = [m for m in await claude.messages() if m.role == "assistant"]
    assert [(reply.model, reply.effort) for reply in replies] == served
    assert not claude.seen("config_drifted")


async def test_the_receipt_gives_the_effort_that_claude_really_uses(claude, server, add_settings):
    add_settings('[agents.claude.models."claude-sonnet-4-6"]\n[agents.claude.models.gone]')
    server.unknown_models.add("gone")
    session = await claude.start(effort="off")
    await claude.say()

    receipt = await session.reconfigure(model="claude-sonnet-4-6", effort="xhigh")
    refused = await session.reconfigure(model="gone")
    await claude.say()

    assert receipt.settings["effort"].effective == "high"
    assert refused.failed == ["model"]
    assert [(r.model, r.effort) for r in server.requests] == [
        (RIG.models["sonnet"], "low"),
        ("claude-sonnet-4-6", "high"),
    ]


async def test_its_models_are_discovered_and_checked(claude):
    claude.own_settings({"model": "haiku"})
    session = await claude.start(model="claude-opus-5-6")
    listing = await claude.runtime.models("claude")
    assert {"sonnet", "opus"} <= {model.id for model in listing.models}
    assert [(m.id, m.efforts) for m in listing.models if m.default] == [("haiku", RIG.efforts)]
    with pytest.raises(InvalidInput, match="did you mean sonnet"):
        await session.reconfigure(model="sonet")
    assert (await session.reconfigure(tools=["read"])).unsupported == ["tools"]


async def test_a_reply_by_another_model_is_reported_and_recorded_as_such(claude, server):
    await claude.start()
    server.script(Reply("hi", model="claude-haiku-5-5"))
    assert (await claude.say()).model == "claude-haiku-5-5"
    [drift] = claude.seen("config_drifted")
    assert (drift.key, drift.expected, drift.actual) == ("model", "sonnet", "claude-haiku-5-5")


@pytest.mark.parametrize("calls", [[], [RIG.run("true")]], ids=["last step", "between steps"])
async def test_steering_is_answered_within_the_turn(claude, server, calls):
    session = await claude.start(permission="workspace")
    server.script(Reply("first", calls=calls, hold=(hold := Hold())), "second")
    turn = await session.prompt("go")
    await hold.reached()
    await session.prompt("turn left", mode="steer")
    hold.release()

    assert (await turn.result()).text == "second"
    assert [request.text.count("turn left") for request in server.requests] == [0, 1]
    assert [m.text for m in await claude.messages()][-2:] == ["turn left", "second"]


async def test_an_abort_keeps_the_text_so_far_and_the_steering(claude, server):
    session = await claude.start()
    server.script(Reply(["par", "tial"], hold=Hold()))
    turn = await session.prompt("go")
    await claude.next("text_delta", turn.after)
    await session.prompt("turn left", mode="steer")

    await session.abort()
    await server.requests[0].finished()
    await claude.say("again")

    assert server.requests[0].aborted
    assert [(m.text, m.stop) for m in await claude.messages() if m.role == "assistant"] == [
        ("par", "aborted"),
        ("ok", "stop"),
    ]
    assert [request.text.count("turn left") for request in server.requests] == [0, 1]


async def test_an_abort_withdraws_the_approval_and_nothing_runs(claude, server, project):
    session = await claude.start(permission="ask")
    server.script(Reply(calls=[RIG.write(project / "a", "x")]))
    await claude.next("approval_requested", (await session.prompt("go")).after)
    await session.abort()

    assert (await session.status()).approvals == []
    assert (await claude.say()).text == "ok"
    assert len(server.requests) == 2
    assert not (project / "a").exists()


async def test_resume_keeps_the_conversation_the_config_and_the_cost(claude, server):
    session = await claude.start(effort="low")
    server.respond = lambda request: Reply("noted", usage=Usage(input=1000, output=10))
    await claude.say("the word is plum")
    cost = (await session.status()).cost
    await session.reconfigure(effort="max")

    session = await claude.reopen()
    await claude.say()

    request = server.requests[-1]
    assert (request.model, request.effort) == (RIG.models["sonnet"], "max")
    assert request.text.count("the word is plum") == 1
    assert (await session.status()).cost == pytest.approx(2 * cost)
    assert not claude.seen("notice")


async def test_a_lost_conversation_is_announced_and_handed_over(claude, server):
    await claude.start()
    await claude.say("the word is plum")
    await claude.reopen()
    shutil.rmtree(claude.home / ".claude" / "projects")

    await claude.say()

    assert [notice.code for notice in claude.seen("notice")][:1] == ["conversation_lost"]
    assert server.requests[-1].text.count("the word is plum") == 1


async def test_it_is_given_real_history_and_later_only_what_it_missed(claude, server, project):
    (project / "f").write_text("file text")
    session = await claude.start(agent="native", model="chat/alpha", permission="workspace")
    read = Call("read", {"path": "f"}, id="functions.read:0")
    server.script(Reply("a1", calls=[read]), Reply(calls=[read]), "a2", "c1", "a3", "c2")
    await claude.say("u1")
    for agent, text in (("claude", "u2"), ("native", "u3"), ("claude", "u4")):
        await session.reconfigure(agent=agent)
        await claude.say(text)
    await claude.reopen()
    await claude.say("u5")

    for request in server.requests[-2:]:
        replies = [m.text for m in request.messages if m.role == "assistant" and m.text]
        assert replies[:4] == ["a1", "a2", "c1", "a3"]
        assert [call.name for call in request.calls] == ["read", "read"]
        assert all("file text" in result.text for result in request.results)
        said = [line for line in request.text.splitlines() if line in ("u1", "u2", "u3", "u4")]
        assert said == ["u1", "u2", "u3", "u4"]


async def test_failures_are_told_apart_and_the_session_goes_on(claude, server):
    await claude.start()
    failures = {
        "quota": Failure.quota(),
        "outage": Failure.overloaded(),
        "auth": Failure.auth(),
        "overflow": Failure.overflow(),
    }
    for kind, failure in failures.items():
        server.respond = lambda request, failure=failure: failure
        with pytest.raises(AgentError) as raised:
            await claude.say(f"try {kind}")
        assert raised.value.kind == kind
    server.respond = lambda request: "back"
    assert (await claude.say()).text == "back"
    assert server.requests[-1].text.count("try auth") == 1


async def test_a_turn_that_fails_is_billed_for_the_requests_that_did_not(claude, server, project):
    session = await claude.start(permission="workspace")
    server.script(Reply(calls=[RIG.write(project / "a", "x")], usage=Usage(input=1000)))
    server.respond = lambda request: Failure.invalid()
    with pytest.raises(AgentError):
        await claude.say()
    assert (await session.status()).cost > 0


async def test_a_prompt_that_the_users_own_hook_blocks_fails_with_its_reason(claude, server):
    hook = {"type": "command", "command": "echo Not on Fridays >&2; exit 2"}
    claude.own_settings({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}})
    await claude.start()
    with pytest.raises(AgentError, match="Not on Fridays"):
        await claude.say()
    assert not server.requests


async def test_a_spent_subscription_says_when_it_resets(claude, server):
    await claude.start({"ANTHROPIC_API_KEY": None, "CLAUDE_CODE_OAUTH_TOKEN": "dummy"})
    resets_at = int(time.time()) + 3600
    limit = {"status": "rejected", "reset": str(resets_at), "representative-claim": "five_hour"}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    server.respond = lambda request: Failure.rate_limit(headers=headers)
    with pytest.raises(AgentError) as raised:
        await claude.say()
    assert (raised.value.kind, raised.value.resets_at) == ("quota", resets_at)


async def test_a_broken_stream_is_retried_and_recorded_once(claude, server, project):
    await claude.start({"CLAUDE_CODE_MAX_RETRIES": "1"}, permission="workspace")
    whole = Reply("whole", calls=[RIG.write(project / "a", "x")])
    server.script(Fault.cut(), Fault.cut(), whole, "done")

    assert (await claude.say()).text == "done"

    assert [request.stream for request in server.requests] == [True, True, False, True]
    assert [m.text for m in await claude.messages() if m.role == "assistant"] == ["whole", "done"]
    assert claude.seen("retry")
    assert (project / "a").exists()


@pytest.mark.parametrize("end", ["abort", "close"])
async def test_a_running_command_ends_with_the_turn(claude, server, project, end):
    claude.allow = True
    session = await claude.start(permission="workspace")
    os.mkfifo(alive := project / "alive")
    server.script(Reply(calls=[RIG.run("sleep 300 > alive")]))
    await session.prompt("go")

    with await asyncio.to_thread(alive.open) as held_by_the_command:
        await getattr(session, end)()
        assert await asyncio.to_thread(held_by_the_command.read) == ""

    await session.close()  # its sandbox's placeholder files must not stay behind
    assert [path.name for path in project.iterdir() if path.is_file()] == []


async def test_an_abort_at_any_moment_leaves_the_session_usable(claude, server):
    session = await claude.start()
    await claude.say()
    for moment in ("turn_start", "step_start", "text_delta"):
        server.respond = lambda request: Reply(["a", "b"], hold=Hold())
        await claude.next(moment, (await session.prompt(f"until {moment}")).after)
        await session.abort()
        server.respond = lambda request: "back"
        assert (await claude.say()).text == "back"
        assert server.requests[-1].text.count(f"until {moment}") == 1


async def test_a_change_at_now_interrupts_and_goes_on(claude, server):
    session = await claude.start(effort="low")
    server.script(Reply(["a", "b"], hold=(hold := Hold())), "went on")
    turn = await session.prompt("go")
    await hold.reached()
    assert (await session.reconfigure(effort="max", at="now")).interrupted
    assert (await turn.result()).text == "went on"
    assert [request.effort for request in server.requests] == ["low", "max"]


async def test_calls_that_end_while_their_reply_still_streams_stay_in_one_step(
    claude, server, project
):
    await claude.start(permission="workspace")
    calls = [RIG.write(project / name, "x") for name in "abc"]
    server.script(Reply("x", calls=calls, delay=0.04), "done")
    await claude.say()
    roles = [message.role for message in await claude.messages()]
    assert roles == ["user", "assistant", *["tool_result"] * 3, "assistant"]


@pytest.mark.parametrize("how", ["at now", "abort", "too slow"])
async def test_a_stop_before_it_has_taken_up_the_prompt_loses_and_repeats_nothing(
    claude, server, how, monkeypatch
):
    session = await claude.start(agent="native", model="chat/alpha")
    for number in range(30):
        await claude.say(f"earlier {number}.")
    await session.reconfigure(agent="claude", model="sonnet")
    monkeypatch.setattr(runner, "HISTORY_SECONDS", 0.05 if how == "too slow" else 4)
    server.respond = lambda request: Reply("working", hold=Hold())
    turn = await session.prompt("paint it teal")
    while not (await session.reconfigure(effort="low", at="now", dry_run=True)).interrupted:
        await asyncio.sleep(0.001)
    server.respond = lambda request: "done"
    if how == "abort":
        await session.abort()
        await claude.reopen()
        await claude.say()
    else:
        assert (await session.reconfigure(effort="low", at="now")).interrupted
        await turn.result()
    said = server.requests[-1].text
    assert [said.count(each) for each in ("earlier 0.", "earlier 29.", "it teal")] == [1, 1, 1]
