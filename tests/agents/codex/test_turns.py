"""Turns on the real Codex: what is streamed and recorded, and what survives a stop."""

import asyncio
import json
import os
import shutil
import signal
import time

import pytest

from midturn.core.errors import AgentError
from midturn.core.messages import Image
from midturn.testing import Call, Failure, Fault, Hold, Raw, Reply, Usage
from tests.support.agents import PIXEL
from tests.support.codex import RIG
from tests.support.processes import descendants, naming, running, working_in
from tests.support.sessions import outline, results
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow
FIRST, SECOND = RIG.models


async def test_a_turn_becomes_steps_with_thinking_tools_and_usage(codex, server, project):
    session = await codex.start(permission="workspace", effort="high")
    calls = [RIG.run("sleep 0.4; echo late; exit 3"), RIG.write(project / "a.txt", "one")]
    server.script(
        Reply(["Let me ", "look"], "hmm", calls, usage=Usage(100, 10, cache_read=50, reasoning=4)),
        Reply("Done", usage=Usage(30, 5, cache_read=150)),
    )
    turn = await session.prompt("What is this?", images=[Image(PIXEL, "image/png")])
    reply = await turn.result()

    assert len(server.requests[0].images) == 1
    assert [event.text for event in codex.seen("text_delta")] == ["Let me ", "look", "Done"]
    assert [event.text for event in codex.seen("thinking_delta")] == ["hmm"]
    assert "late" in "".join(event.text for event in codex.seen("tool_delta"))
    started = [event.summary for event in codex.seen("tool_start")]
    assert started == ["sleep 0.4; echo late; exit 3", "write a.txt"]
    ran, wrote = await results(session)
    assert (ran.text, ran.is_error) == ("late\n\n[Exit code 3.]", True)
    assert wrote.details["diff"].endswith("a.txt\n@@ -0,0 +1,1 @@\n+one\n")
    assert (await outline(session))[-5:] == [*["assistant", "tool_result"] * 2, "assistant"]
    assert (reply.agent, reply.model, reply.effort) == ("codex", FIRST, "high")
    status = await session.status()
    spent = status.usage[f"codex:{FIRST}"]
    assert (spent.input, spent.output, spent.cache_read, spent.reasoning) == (130, 15, 200, 4)
    assert status.context_tokens == reply.usage.tokens == 185
    assert status.context_window > 100_000
    await session.reconfigure(effort="low")
    assert (await session.status()).context_window == status.context_window


async def test_calls_made_from_a_script_are_judged_and_recorded_one_by_one(codex, project):
    session, codex.allow = await codex.start(), True
    script = "for (const n of 'ab') await tools.exec_command({cmd: `touch ${n}`, login: false})"
    await codex.call(Call("exec", script, custom=True))

    asked = [event.action.command for event in codex.seen("approval_requested")]
    assert asked == ["touch a", "touch b"]
    assert [result.is_error for result in await results(session)] == [False, False]
    assert (project / "b").exists()


async def test_a_command_left_running_does_not_hold_up_or_split_the_answer(codex, server, project):
    session = await codex.start(permission="full")
    waiting = RIG.run("until [ -e go ]; do sleep 0.05; done; echo finished", yield_time_ms=250)
    server.script(Reply(calls=[waiting]), Reply(calls=[RIG.run("touch go; sleep 0.5")]), "All done")

    assert (await codex.say()).text == "All done"
    texts = [result.text for result in await results(session)]
    assert "still running" in texts[0]
    assert texts[-1] == "finished\n"


async def test_steering_that_an_abort_overtakes_still_reaches_the_model(codex, server):
    session, hold = await codex.start(), Hold()
    server.script(Reply("half", hold=hold))
    await session.prompt("first")
    await codex.next("text_delta", 0)
    await session.prompt("mind the tabs", mode="steer")
    await session.abort()
    await codex.reopen()
    await codex.say("again")

    assert server.requests[-1].text.count("mind the tabs") == 1


async def test_steering_that_is_dropped_between_the_calls_of_one_reply_is_not_lost(
    codex, server, project
):
    session = await codex.start(permission="full")
    wait = RIG.run("until [ -e go ]; do sleep 0.05; done")
    server.script(Reply(calls=[wait, RIG.write(project / "a", "x"), RIG.run("sleep 300")]))
    await session.prompt("first")
    await codex.next("tool_start", 0)
    await session.prompt("mind the tabs", mode="steer")
    await session.append("a note")
    (project / "go").touch()
    async for event in session.events(after=0):
        if event.type == "tool_start" and event.summary == "sleep 300":
            break
    await session.abort()
    await codex.reopen()
    await codex.say("again")

    said = server.requests[-1].text
    assert [said.count(each) for each in ("first\n", "mind the tabs", "a note")] == [1, 1, 1]


async def test_a_prompt_that_is_aborted_before_codex_hears_it_is_not_lost(codex, server):
    session = await codex.start()
    await codex.say()
    await session.prompt("remember the word plum")
    await session.abort()
    await codex.say()

    assert server.requests[-1].text.count("word plum") == 1


async def test_an_abort_waits_for_a_command_that_codex_ran_unasked(codex, server, project):
    session, began = await codex.start(permission="full"), project / "began"
    server.script(Reply(calls=[RIG.run(f"setsid -w sh -c 'touch {began}; sleep 300; :'; :")]))
    await session.prompt("go")
    await eventually(lambda: asyncio.to_thread(began.exists))
    await codex.next("tool_start", 0)
    assert (shells := naming(began))
    await session.abort()

    assert not any(map(running, shells))


async def test_a_death_in_an_approval_withdraws_it_and_leaves_nothing(codex, server, project):
    session = await codex.start()
    server.script(Reply(calls=[RIG.run("touch a")]))
    turn = await session.prompt("remember the word plum")
    await codex.next("approval_requested", 0)
    pid = next(pid for pid in descendants(os.getpid()) if pid in working_in(project))
    os.kill(pid, signal.SIGKILL)

    with pytest.raises(AgentError, match="Codex was ended by signal 9"):
        await turn.result()
    assert (await session.status()).approvals == []
    await codex.say()
    assert server.requests[-1].text.count("word plum") == 1
    assert list(project.iterdir()) == []


async def test_a_resumed_thread_gets_the_whole_config_and_not_the_users_defaults(
    codex, server, project, tmp_path
):
    wide = 'sandbox_mode = "danger-full-access"\nmodel = "gpt-5.5"\nmodel_reasoning_effort = "high"'
    session = await codex.start({"config": wide}, permission="full")
    await codex.say("remember the word plum")
    await session.reconfigure(model=SECOND, effort="low", permission="auto")
    await codex.reopen()
    await codex.call(RIG.run(f"touch inside {tmp_path}/outside"))

    request = server.requests[-1]
    assert (request.model, request.effort, request.text.count("word plum")) == (SECOND, "low", 1)
    assert (project / "inside").exists()
    assert not (tmp_path / "outside").exists()
    assert not codex.seen("config_drifted")


async def test_a_lost_thread_is_announced_and_given_the_history(codex, server):
    await codex.start(permission="auto")
    await codex.call(RIG.run("echo plum"))
    session = await codex.reopen()
    shutil.rmtree(codex.home / ".codex" / "sessions")
    await codex.say()

    assert [event.code for event in codex.seen("notice")] == ["conversation_lost"]
    assert [result.text for result in server.requests[-1].results] == ["plum\n"]
    assert (await session.status()).effective.permission == "auto"


async def test_a_compaction_on_a_switch_is_reported(codex, server):
    session = await codex.start(model="gpt-6.2-sol")
    await codex.say()
    await session.reconfigure(model="gpt-5.5", effort="max")
    server.script("a summary", "the answer")

    assert (await codex.say()).text == "the answer"
    assert [event.code for event in codex.seen("notice")] == ["agent_compacted"]
    assert (server.requests[-1].model, server.requests[-1].effort) == ("gpt-5.5", "xhigh")


async def test_a_reply_from_another_model_is_a_drift(codex, server):
    await codex.start()
    item = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "hi"}],
    }
    events = (
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r"}},
    )
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    server.script(Raw(body.encode(), headers={"openai-model": "gpt-5.5"}))
    reply = await codex.say()

    assert (reply.text, reply.model) == ("hi", "gpt-5.5")
    assert [(e.expected, e.actual) for e in codex.seen("config_drifted")] == [(FIRST, "gpt-5.5")]


async def test_an_empty_reply_is_the_turns_answer(codex, server):
    await codex.start(permission="auto")
    server.script(Reply(""), Reply(calls=[RIG.run("true")]), Reply(""))
    replies = [await codex.say(), await codex.say()]

    assert {(reply.agent, reply.content, reply.stop) for reply in replies} == {
        ("codex", (), "stop")
    }


async def test_a_prompt_over_its_limit_is_refused_and_does_not_block_the_next(codex):
    await codex.start()
    with pytest.raises(AgentError, match="maximum length of 1048576 characters"):
        await codex.say("x " * 600_000)

    assert (await codex.say()).text == "ok"


async def test_a_retried_request_leaves_only_its_second_reply(codex, server):
    await codex.start({"retries": 1})
    server.script(Reply(["lost", " words"], fault=Fault.cut()), "whole")

    assert (await codex.say()).text == "whole"
    assert [event.attempt for event in codex.seen("retry")] == [1]


async def test_failures_are_told_apart(codex, server):
    await codex.start(policy={"auto_compact": False})
    server.script(Failure.invalid())
    with pytest.raises(AgentError):
        await codex.say("remember the word plum")
    soon = int(time.time()) + 3600
    window = {"x-codex-primary-used-percent": "100", "x-codex-primary-reset-at": str(soon)}
    spent = json.dumps({"error": {"type": "usage_limit_reached", "resets_at": soon}}).encode()
    for failure, expected in (
        (Failure.quota(), ("quota", None)),
        (Failure.auth(), ("auth", None)),
        (Failure.overloaded(), ("outage", None)),
        (Failure.rate_limit(), ("outage", None)),
        (Failure.server_error(), ("outage", None)),
        (Fault.cut(), ("outage", None)),
        (Failure.invalid(), ("invalid", None)),
        (Raw(spent, 429, "application/json", window), ("quota", soon)),
        (Failure.overflow(), ("overflow", None)),
    ):
        server.script(failure)
        with pytest.raises(AgentError) as raised:
            await codex.say()
        assert (raised.value.kind, raised.value.resets_at) == expected, raised.value
    assert server.requests[-1].text.count("word plum") == 1
