"""The native loop, through a real session."""

import asyncio
import time

import pytest

from midturn.core.errors import AgentError, HookError
from midturn.core.hooks import Veto
from midturn.core.messages import content_of
from midturn.core.permission import MEANINGS, Action
from midturn.core.resources import Skill, ToolSpec
from midturn.testing import Call, Failure, Fault, Hold, ModelServer, Reply, Usage
from midturn.tools.base import ToolError, ToolOutput
from tests.support.sessions import ask, results, stored_events, until
from tests.support.wire import user

MODELS = ("anthro/alpha", "responses/alpha", "chat/alpha", "gem/alpha")


class Probe:
    """A tool that does what a test gives it."""

    def __init__(self, name, work, group=None):
        self.spec, self.group = ToolSpec(name, "A probe.", {"type": "object"}), group
        self._work = work

    async def assess(self, arguments, workspace):
        return Action("read", self.spec.name)

    async def run(self, arguments, context):
        output = await self._work(**arguments)
        return output if isinstance(output, ToolOutput) else ToolOutput(content_of(str(output)))


def calling(*names):
    return Reply(calls=[Call(name) for name in names])


async def notices(session):
    return [notice.code for notice in await stored_events(session, "notice")]


@pytest.fixture
def impatient(session):
    session.set_stream_options(max_retry_delay=0.001, max_retries=2)
    return session


async def test_a_tool_loop_goes_through_all_four_apis(server, session, project):
    (project / "a.txt").write_text("the contents")

    async def switch(request):
        if len(server.requests) == len(MODELS):
            return "done"
        await session.reconfigure(model=MODELS[len(server.requests)])
        return Reply("reading", "hm", [Call("read", {"path": "a.txt"})])

    server.respond = switch
    reply = await ask(session)
    assert (reply.text, reply.model) == ("done", "gem/alpha")
    assert len({request.api for request in server.requests}) == 4
    assert ["the contents" in each.text for each in server.requests[-1].results] == [True] * 3
    assert len({request.system for request in server.requests}) == 1


async def test_neighbours_of_one_group_run_together_and_the_rest_in_order(server, session):
    log, together = [], asyncio.Barrier(2)

    async def meet():
        await together.wait()
        log.append("met")

    async def alone():
        log.append("alone")
        await asyncio.sleep(0)
        log.append("alone ended")

    session.set_tools([Probe("a", meet, "g"), Probe("b", meet, "g"), Probe("c", alone)])
    server.script(calling("a", "b", "c", "c", "b", "a"))
    await ask(session)
    assert log == ["met", "met", *["alone", "alone ended"] * 2, "met", "met"]
    assert [result.name for result in await results(session)] == list("abccba")


async def test_whatever_goes_wrong_with_a_call_is_a_result_for_the_model(server, session):
    async def fail(kind):
        raise {"tool": ToolError("no such thing"), "bug": KeyError("k")}.get(
            kind, asyncio.CancelledError()
        )

    session.add_tool(Probe("fail", fail))
    session.on("tool_call", lambda hook: Veto("not ls") if hook.call.name == "ls" else None)
    failing = [Call("fail", {"kind": kind}) for kind in ("tool", "bug", "cancel")]
    server.script(Reply(calls=[Call("raed"), Call("read", '{"pa'), Call("ls"), *failing]))
    await ask(session)
    expected = ("mean read", "not a JSON object", "not ls", "no such thing", "KeyError", "cancel")
    for result, words in zip(server.requests[1].results, expected, strict=True):
        assert result.is_error and words in result.text


async def test_no_call_of_a_reply_that_hit_its_limit_runs(server, session, project):
    server.script(Reply(calls=[Call("write", {"path": "a", "content": "ha"})], stop="length"))
    await ask(session)
    assert "output limit" in server.requests[1].results[0].text
    assert not (project / "a").exists()


async def test_the_turn_ends_when_every_result_says_so(server, session):
    async def finish():
        return ToolOutput(content_of("finished"), terminate=True)

    session.add_tool(Probe("finish", finish))
    server.script(calling("finish", "ls"), calling("finish", "finish"))
    await ask(session)
    assert len(server.requests) == 2


@pytest.mark.parametrize("swallows", [False, True])
async def test_abort_waits_for_the_tool_and_starts_no_other(server, session, swallows):
    started, log = asyncio.Event(), []

    async def slow():
        started.set()
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            await asyncio.sleep(0.01)
            log.append("cleaned up")
            if not swallows:
                raise

    session.add_tool(Probe("slow", slow))
    server.script(calling("slow", "slow"))
    await session.prompt("go")
    await started.wait()
    await session.abort()
    assert (log, len(server.requests)) == (["cleaned up"], 1)
    assert (await until(session, "turn_end")).outcome == "aborted"
    await ask(session)
    assert "Not run" in server.requests[1].results[1].text


async def test_abort_hangs_up_on_the_open_request(server, session):
    server.script(Reply(["so far", "never"], hold=Hold()))
    await session.prompt("go")
    await until(session, "text_delta")
    await session.abort()
    await server.requests[0].finished()
    assert server.requests[0].aborted
    await ask(session, "again")
    assert server.requests[1].messages[1].text == "so far"


async def test_hooks_rewrite_a_request_but_not_the_history(server, session):
    def hide(hook):
        hook.messages[0] = user("hidden")

    def tag(hook):
        hook.options.headers["x-tag"] = hook.options.headers.get("x-tag", "") + hook.model

    removers = [
        session.on("context", hide),
        session.on("provider_request", tag),
        session.on("provider_payload", lambda hook: hook.replace(payload=hook.payload | {"n": 1})),
    ]
    await ask(session, "secret")
    for remove in removers:
        remove()
    await ask(session)
    seen = [(r.messages[0].text, r.headers.get("x-tag"), r.body.get("n")) for r in server.requests]
    assert seen == [("hidden", "anthro/alpha", 1), ("secret", None, None)]


async def test_a_vetoed_result_is_withheld(server, session, project):
    (project / "a").write_text("secret")
    session.on("tool_result", lambda hook: Veto("private"))
    server.script(Reply(calls=[Call("read", {"path": "a"})]))
    await ask(session)
    assert server.requests[1].results[0].text == "The result was withheld: private"


async def test_an_observers_error_in_a_parallel_call_is_no_tool_result(server, session):
    session.subscribe(lambda event: event.type == "tool_start" and 1 / 0)
    server.script(calling("ls", "ls"))
    with pytest.raises(HookError, match="ZeroDivisionError"):
        await ask(session)
    assert len(server.requests) == 1


async def test_a_retry_sends_the_same_request_after_the_providers_delay(server, session):
    session.set_stream_options(max_retry_delay=0.02)
    server.script(Failure.rate_limit(0.013), Reply(["vo", "id"], fault=Fault.cut()), "whole")
    assert (await ask(session)).text == "whole"
    assert len({request.raw for request in server.requests}) == 1
    retries = await stored_events(session, "retry")
    assert [retry.attempt for retry in retries] == [1, 2]
    assert retries[0].delay == pytest.approx(0.013)


@pytest.mark.parametrize(
    ("failure", "kind", "requests"),
    [
        (Failure.overloaded(), "outage", 3),
        (Failure.auth(), "auth", 1),
        (Failure.quota(), "quota", 1),
    ],
)
async def test_retries_are_few_and_only_where_they_help(server, impatient, failure, kind, requests):
    server.respond = lambda request: failure
    with pytest.raises(AgentError) as raised:
        await ask(impatient)
    assert (raised.value.kind, len(server.requests)) == (kind, requests)


async def test_a_long_delay_is_a_spent_quota_with_its_reset_time(server, session):
    server.script(Failure.rate_limit(3600))
    with pytest.raises(AgentError) as raised:
        await ask(session)
    assert raised.value.kind == "quota"
    assert 3000 < raised.value.resets_at - time.time() <= 3600


async def test_a_switch_during_the_wait_is_in_the_retry(server, impatient):
    async def switch(event):
        if event.type == "retry":
            await impatient.reconfigure(model="chat/beta")

    impatient.subscribe(switch)
    server.script(Failure.overloaded())
    assert (await ask(impatient)).model == "chat/beta"
    assert [request.api for request in server.requests] == ["anthropic", "openai-chat"]


@pytest.mark.parametrize("model", ["anthro/alpha", "responses/alpha", "gem/alpha"])
async def test_a_refused_signature_costs_one_retry_and_gives_a_notice(server, session, model):
    await session.reconfigure(model=model)
    server.script(Reply("one", "thought"))
    await ask(session)
    server.forget_signatures()
    await ask(session)
    await ask(session)
    assert server.refusals.pop() is server.requests[1]
    assert (len(server.requests), await notices(session)) == (4, ["thinking_refused"])


@pytest.mark.parametrize("api", ["anthro", "responses"])
async def test_the_same_api_and_model_elsewhere_never_sees_the_thinking(
    server, add_settings, runtime, project, api
):
    async with ModelServer() as other:
        add_settings(other.settings("other-"))
        session = await runtime.create(project, model=f"{api}/alpha")
        server.script(Reply("one", "private"))
        await ask(session)
        await session.reconfigure(model=f"other-{api}/alpha")
        await ask(session)
        await ask(session)
        await session.reconfigure(model=f"{api}/alpha")
        await ask(session)
    assert [b"private" in request.raw for request in other.requests] == [False, False]
    assert server.requests[-1].messages[1].thinking == "private"


async def test_bound_thinking_survives_changes_and_a_resume_but_not_new_instructions(
    server, runtime, session, project
):
    server.configure(prefix_binding=True)
    server.respond = lambda request: Reply("ok", "thought")
    await ask(session)
    await session.reconfigure(permission="read-only", tools=["read"])
    await ask(session)
    await session.close()
    session = await runtime.resume(session.id)
    await ask(session)
    assert server.requests[2].text.count("thought") == 2
    assert server.requests[2].usage.cache_read == server.requests[1].usage.prompt

    (project / "AGENTS.md").write_text("Use tabs.")
    await session.reload()
    await ask(session)
    await ask(session)
    assert "Use tabs." in server.requests[4].system
    assert server.requests[4].text.count("thought") == 1
    assert await notices(session) == ["thinking_left_out"]


async def test_another_model_answering_is_reported_once(server, session):
    server.script(*(Reply("ok", model=name) for name in ("alpha-20260101", "beta", "beta")))
    served = [(await ask(session)).model for _ in range(3)]
    assert served == ["anthro/alpha", "anthro/beta", "anthro/beta"]
    (drift,) = await stored_events(session, "config_drifted")
    assert (drift.expected, drift.actual) == ("anthro/alpha", "anthro/beta")


async def test_a_reply_costs_what_the_prices_say(server, add_settings, runtime, project):
    add_settings("[providers.chat.models.dear]\nprices = {input = 2, output = 10, cache_read = 1}")
    server.script(Reply("ok", usage=Usage(input=1000, output=100, cache_read=5000)))
    reply = await ask(await runtime.create(project, model="chat/dear"))
    assert reply.usage.cost == pytest.approx(0.008)


async def test_a_tool_whose_name_no_api_takes_can_be_called(server, session):
    async def work():
        return "worked"

    session.set_tools([Probe("3d", work)])
    await session.reconfigure(model="gem/alpha")
    server.script(lambda request: calling(request.tools[0]))
    await ask(session)
    assert server.requests[1].results[0].text == "worked"


async def test_a_long_history_is_sent_whole(server, session):
    session.on("context", lambda hook: hook.replace(messages=[user(f"m{n}") for n in range(1500)]))
    await ask(session)
    assert server.requests[0].text.split() == [f"m{n}" for n in range(1500)]


async def test_the_newest_word_on_the_permission_is_the_true_one(server, session):
    for permission in ("workspace", "read-only", "workspace"):
        await session.reconfigure(permission=permission)
        await ask(session)
    first, last = server.requests[0], server.requests[-1]
    assert last.system == first.system
    assert MEANINGS["workspace"] in first.system
    assert last.text.rindex(MEANINGS["workspace"]) > last.text.rindex(MEANINGS["read-only"])


async def test_the_system_prompt_has_the_hosts_resources(server, session, project):
    skill = Skill("release", "Cuts a release.", "/skills/release/SKILL.md")
    session.set_resources(system_prompt="You review code.", skills=(skill,))
    await ask(session)
    system = server.requests[0].system
    assert system.startswith("You review code.") and "coding agent" not in system
    assert all(part in system for part in (str(project), skill.path, skill.description))


async def test_steering_is_answered_after_a_last_result_that_cannot_be_stored(server, session):
    async def finish():
        await session.prompt("one more thing", mode="steer")
        return ToolOutput(content_of("finished"), details={"x": object()}, terminate=True)

    session.add_tool(Probe("finish", finish))
    server.script(calling("finish"))
    await ask(session)
    assert "one more thing" in server.requests[-1].text
