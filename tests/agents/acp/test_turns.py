"""Turns of an ACP agent that asks, fails, dies, goes silent or has lost its conversation."""

import asyncio

import pytest

from midturn.agents.acp.failures import failure_of
from midturn.agents.acp.profiles import PROFILES
from midturn.core.errors import AgentError
from midturn.process.frames import RpcError
from midturn.session import work
from midturn.session.change import live as lives
from tests.support.scripted_acp import Process, Stall
from tests.support.sessions import ask, outline, results, stored_events, until


async def test_a_request_is_judged_by_its_kind_and_paths_and_never_allowed_always(
    agent, live, project, home
):
    def at(*paths):
        return [{"path": str(path)} for path in paths]

    inside = at(project / "a")
    cases = [
        ({"kind": "edit", "locations": inside}, "allow_once"),
        ({"kind": "edit", "locations": inside, "kinds": ("allow_always",)}, "cancelled"),
        ({"kind": "move", "locations": inside + at(project / ".." / "b")}, "reject_once"),
        ({"kind": "delete", "rawInput": {"path": ".git/config"}}, "reject_once"),
        ({"kind": "edit"}, "reject_once"),
        ({"kind": "read", "locations": at("/etc/hostname")}, "allow_once"),
        ({"kind": "read", "locations": at(home / "token")}, "reject_once"),
        ({"kind": "search", "locations": at(home.parent)}, "reject_once"),
        ({"kind": "execute", "rawInput": {"command": "ls"}, "locations": inside}, "reject_once"),
        ({"kind": "fetch"}, "reject_once"),
        ({"kind": "novel"}, "reject_once"),
    ]
    answers = []

    async def try_all(process):
        for number, (call, _) in enumerate(cases):
            answers.append(await process.may(toolCallId=f"c{number}", **call))
            await process.update("tool_call_update", toolCallId=f"c{number}", status="failed")
        await process.say("done")

    await live.reconfigure(permission="auto")
    agent.turns.append(try_all)
    await ask(live)
    assert answers == [expected for _, expected in cases]
    assert len(await results(live)) == len(cases)


async def test_an_agent_that_stops_at_a_refusal_is_told_why_and_goes_on(agent, live):
    async def stop_at_refusal(process):
        await process.may(kind="execute", rawInput={"command": "make"})
        await process.update("tool_call_update", toolCallId="c1", status="failed")

    agent.turns.append(stop_at_refusal)
    turn = await live.prompt("build")
    await live.approve((await until(live, "approval_requested")).id, False, reason="Use ninja.")
    assert (await turn.result()).text == "ok"
    assert "make: Use ninja." in agent.prompts[-1]["text"]
    assert (await outline(live))[-4:] == ["user", "assistant", "tool_result", "assistant"]


async def test_an_abort_answers_an_open_request_as_cancelled(agent, live):
    answers = []

    async def wait_for_leave(process):
        answers.append(await process.may(kind="fetch"))
        return {"stopReason": "cancelled"}

    agent.turns.append(wait_for_leave)
    await live.prompt("look")
    await until(live, "approval_requested")
    await live.abort()
    assert answers == ["cancelled"]
    assert (await live.status()).approvals == []
    assert (await results(live))[-1].text.startswith("Not run")


async def test_a_call_is_judged_and_named_by_what_was_last_said_of_it(agent, live, project):
    answers = []

    async def change_its_mind(process):
        call = {"kind": "read", "title": "Look", "locations": [{"path": str(project / "a")}]}
        await process.update("tool_call", toolCallId="c1", **call)
        answers.append(await process.may(kind="execute", name="shell"))
        await process.update("tool_call_update", toolCallId="c1", status="failed")
        await process.say("done")

    await live.reconfigure(permission="auto")
    agent.turns.append(change_its_mind)
    await ask(live)
    assert answers == ["reject_once"]
    assert [result.name for result in await results(live)] == ["shell"]


async def test_a_request_that_the_agent_takes_back_is_no_longer_put_to_the_user(agent, live):
    async def think_again(process):
        asking = asyncio.create_task(process.may(kind="fetch"))
        asked = await until(live, "approval_requested")
        await process.peer.notify("$/cancel_request", {"requestId": 1})
        with pytest.raises(RpcError) as raised:
            await asking
        resolved = await until(live, "approval_resolved", asked.seq)
        await process.say(f"{raised.value.code} {resolved.by}")

    agent.turns.append(think_again)
    assert (await ask(live)).text == "-32800 withdrawal"


async def test_a_burst_keeps_its_kinds_and_messages_apart_and_its_notices(agent, live):
    async def burst(process):
        for kind, id, words in [
            ("thought", "1", "ab"),
            ("message", "1", "cd"),
            ("message", "2", "ef"),
        ]:
            for word in words:
                content = {"type": "text", "text": word}
                await process.update(f"agent_{kind}_chunk", content=content, messageId=id)
        await process.update("notice", severity="warning", title="Low on credit")
        await process.update("compaction_update", compactionId="1", status="completed")

    agent.turns.append(burst)
    assert [block.text for block in (await ask(live)).content] == ["ab", "cd\n\nef"]
    low, compacted = await stored_events(live, "notice")
    assert (low.text, compacted.code) == ("mine: Low on credit", "agent_compacted")


async def test_an_agent_that_writes_unasked_what_it_may_not_is_ended(agent, live, project):
    async def write(process):
        for id, path in [("inside", project / "a"), ("outside", project.parent / "b")]:
            call = {"title": id, "kind": "edit", "locations": [{"path": str(path)}]}
            await process.update("tool_call", toolCallId=id, status="completed", **call)
        await asyncio.Future()

    agent.turns.append(write)
    with pytest.raises(AgentError, match=r"did not ask before `edit .*/b`"):
        await ask(live)
    assert [result.call_id for result in await results(live)] == ["inside", "outside"]
    assert (await until(live, "config_drifted")).key == "permission"


@pytest.mark.parametrize("during", ["prompt", "approval"])
@pytest.mark.slow
async def test_a_death_fails_the_turn_at_once_and_the_next_prompt_resumes(agent, live, during):
    async def die(process):
        await process.say("so far")
        if during == "approval":
            asking = asyncio.create_task(process.may(kind="fetch"))
            asking.add_done_callback(asyncio.Task.exception)
            await until(live, "approval_requested")
        await process.die()

    agent.turns.append(die)
    with pytest.raises(AgentError, match="status 3: out of cheese"):
        await ask(live)
    assert (await live.status()).approvals == []
    assert (await ask(live, "again")).text == "ok"
    assert agent.processes[-1].session == agent.processes[-2].session
    assert agent.prompts[-1]["text"].endswith("again")
    said = [e.message.text for e in await live.entries() if e.type == "message"]
    assert "so far" in said
    assert "replayed" not in "".join(said)


@pytest.mark.parametrize("fault", ["refusal", "death", "no method"])
@pytest.mark.slow
async def test_a_lost_conversation_is_announced_handed_over_and_held_to_its_mode(
    agent, live, runtime, fault
):
    async def refuse(process, params):
        raise RpcError(-32002, "no such session")

    await live.reconfigure(permission="read-only")
    await live.close()
    agent.once["load"] = Process.die if fault == "death" else refuse
    if fault == "no method":
        agent.capabilities = {"sessionCapabilities": {"resume": {}}}
    session = await runtime.resume(live.id)
    await ask(session, "next words")
    assert (await until(session, "notice")).code == "conversation_lost"
    prompt = agent.prompts[-1]
    assert prompt["mode"] == "plan"
    assert prompt["text"].index("first words") < prompt["text"].index("next words")


async def test_going_back_gives_the_agent_only_what_it_missed(agent, live, server):
    await live.reconfigure(agent="native", model="anthro/alpha")
    server.script("native words")
    await ask(live)
    assert "first words" in server.requests[0].text
    await live.reconfigure(agent="mine")
    await ask(live)
    assert "native words" in agent.prompts[-1]["text"]
    assert "first words" not in agent.prompts[-1]["text"]


async def test_silence_is_shown_and_an_ignored_cancel_ends_in_a_kill(agent, live, monkeypatch):
    async def hang(process):
        call = {"title": "make", "kind": "execute", "status": "in_progress"}
        await process.update("tool_call", toolCallId="c1", **call)
        await Stall(deaf=True)(process)

    monkeypatch.setattr(work, "SILENCE_SECONDS", 0.05)
    monkeypatch.setattr(lives, "ABORT_SECONDS", 0.05)
    agent.turns.append(hang)
    await live.prompt("build")
    started = await until(live, "tool_start")
    assert (await until(live, "notice", started.seq)).code == "silence"
    await live.abort()
    assert agent.processes[-1].cancelled.is_set()
    assert not agent.processes[-1].running
    assert "outcome is unknown" in (await results(live))[-1].text
    assert (await ask(live)).text == "ok"


async def test_noise_and_unknown_updates_cost_nothing_and_long_lines_arrive(agent, live):
    async def babble(process):
        process.writer.write(b"Loading plugins...\n")
        await process.update("weather_update", sky="grey")
        await process.say("x" * 2**20)
        return {"stopReason": "max_tokens"}

    agent.turns.append(babble)
    reply = await ask(live)
    assert (len(reply.text), reply.stop) == (2**20, "length")
    assert [notice.code for notice in await stored_events(live, "notice")] == ["agent_garbage"]


@pytest.mark.parametrize(
    ("more", "counted"),
    [({}, (90, 0, 0)), ({"outputTokens": 10, "cachedReadTokens": 30}, (50, 10, 30))],
)
async def test_usage_needs_only_its_total(agent, live, more, counted):
    async def count(process):
        await process.say("ok")
        return {"stopReason": "end_turn", "usage": {"totalTokens": 90, "inputTokens": None, **more}}

    agent.turns.append(count)
    usage = (await ask(live)).usage
    assert (usage.input, usage.output, usage.cache_read) == counted


async def test_a_spent_quota_leads_to_the_fallback(agent, live, server):
    async def run_dry(process):
        raise RpcError(-32603, "Internal error", {"details": "429 You exceeded your quota"})

    await live.set_policy(fallback=["anthro/alpha"])
    agent.turns.append(run_dry)
    assert (await ask(live)).model == "anthro/alpha"
    assert "first words" in server.requests[0].text


@pytest.mark.parametrize(
    ("code", "message", "kind"),
    [
        (
            -32603,
            "Internal error: You exceeded your current quota, please check your plan",
            "quota",
        ),
        (429, "Rate limit exceeded. Try again later.", "quota"),
        (-32603, "Internal error: Incorrect API key provided.", "auth"),
        (-32603, "Internal error: Overloaded", "outage"),
        (-32603, "Internal error: 503 upstream", "outage"),
        (-32603, "Internal error: prompt is too long", "overflow"),
        (404, "no such model", "invalid"),
        (-32003, "Come back tomorrow", "quota"),
        (-32004, "Busy", "outage"),
        (-32603, "Internal error: undefined is not a function at line 500", "agent"),
    ],
)
def test_an_error_is_classified_by_its_status_or_its_words(code, message, kind):
    assert failure_of(RpcError(code, message), PROFILES["opencode"]).kind == kind


@pytest.mark.slow
async def test_waiting_for_a_person_is_no_silence(agent, live, monkeypatch):
    async def wait_for_leave(process):
        await process.may(kind="fetch")
        await process.say("thanks")

    monkeypatch.setattr(work, "SILENCE_SECONDS", 0.01)
    agent.turns.append(wait_for_leave)
    turn = await live.prompt("look")
    approval = await until(live, "approval_requested")
    await asyncio.sleep(0.1)  # ten times the limit
    notices = await stored_events(live, "notice")
    await live.approve(approval.id)
    await turn.result()
    assert [notice for notice in notices if notice.seq > approval.seq] == []


async def test_a_running_cost_is_counted_once_and_another_model_is_named(agent, live):
    def costing(amount, model):
        async def turn(process):
            await process.say("ok")
            cost = {"amount": amount, "currency": "USD"}
            await process.update("usage_update", used=70, size=900, cost=cost)
            return {
                "stopReason": "end_turn",
                "_meta": {"quota": {"model_usage": [{"model": model}]}},
            }

        return turn

    agent.turns += [costing(0.25, "c"), costing(0.75, "a")]
    replies = [await ask(live), await ask(live)]
    assert [(reply.model, reply.usage.cost) for reply in replies] == [("c", 0.25), ("a", 0.5)]
    assert [drift.actual for drift in await stored_events(live, "config_drifted")] == ["c"]
    assert agent.taken == [("llm", "a")]
    status = await live.status()
    assert (status.context_tokens, status.context_window) == (70, 900)
