"""One suite for a session in this process, in a daemon, and in another owner's process."""

import asyncio
from contextlib import AsyncExitStack, aclosing

import pytest

import midturn
from midturn.testing import Call, Failure, Hold, Reply
from tests.support.daemons import serving
from tests.support.sessions import WRITE, ask, outline, stored_events, until

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAA"
PIXEL += "DUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


@pytest.fixture(params=["open", "connect", pytest.param("forwarded", marks=pytest.mark.slow)])
async def runtimes(request, home):
    """The runtime that makes the session, and the one through which it is used."""
    async with AsyncExitStack() as stack:
        if request.param == "connect":
            daemon, _ = await stack.enter_async_context(serving())
            yield [await stack.enter_async_context(midturn.connect(daemon.url))] * 2
        elif request.param == "open":
            yield [await stack.enter_async_context(midturn.open())] * 2
        else:
            yield [await stack.enter_async_context(midturn.open()) for _ in range(2)]


@pytest.fixture
def runtime(runtimes):
    return runtimes[1]


@pytest.fixture
async def session(runtimes, runtime, project):
    made = await runtimes[0].create(project, model="anthro/alpha", permission="workspace")
    return await runtime.resume(made.id)


async def test_a_subscriber_sees_the_whole_of_the_next_turn(server, session):
    server.script(Reply(["Hel", "lo ", "wörld"]))
    seen = []
    stop = session.subscribe(seen.append)
    reply = await ask(session)
    assert reply.text == "".join(e.text for e in seen if e.type == "text_delta") == "Hello wörld"
    assert (seen[0].type, seen[-1].type) == ("turn_start", "turn_end")
    stop()
    heard = len(seen)
    await ask(session)
    assert len(seen) == heard


async def test_events_begin_when_they_are_asked_for(session):
    async with aclosing(session.events()) as events:
        await session.append("first")
        assert (await anext(events)).message.text == "first"


async def test_a_change_and_queued_prompts_reach_the_running_turn(server, session):
    server.script(Reply("Looking", calls=[Call("ls")], hold=(hold := Hold())), "Steered", "After")
    turn = await session.prompt("go", images=[midturn.Image(PIXEL, "image/png")])
    await hold.reached()
    with pytest.raises(midturn.Conflict, match="a turn is running"):
        await session.prompt("again")
    steered = await session.prompt("turn left", mode="Steer")
    later = await session.prompt("then this", mode="next_turn")
    receipt = await session.reconfigure(model="chat/beta", effort="max")
    assert receipt.settings["effort"].effective == "high"
    assert (await session.status()).in_flight.model == "anthro/alpha"
    hold.release()
    assert (await turn.result()).text == (await steered.result()).text == "Steered"
    second = server.requests[1]
    assert (second.model, second.effort, len(second.images)) == ("beta", "high", 1)
    assert "turn left" in second.text
    await session.prompt("next")
    assert (await later.result()).text == "After"


async def test_each_option_of_a_change_is_passed_on(session, home):
    assert (await session.reconfigure(model="chat/beta", dry_run=True)).preview.fits
    with pytest.raises(midturn.InvalidInput, match="offers low, medium, high"):
        await session.reconfigure(model="chat/beta", effort="max", strict=True)
    assert (await session.status()).config.model == "anthro/alpha"
    await session.reconfigure({"effort": "low"}, at="next-turn", save_default=True)
    assert 'effort = "low"' in (home / "settings.toml").read_text()
    assert (await session.cycle("effort")).settings["effort"].effective == "medium"
    assert (await session.set_policy(steering="all")).steering == "all"


async def test_errors_keep_their_class_and_their_data(server, runtime, session, project):
    with pytest.raises(midturn.InvalidInput, match="did you mean high") as caught:
        await session.reconfigure(effort="hihg")
    assert "xhigh" in caught.value.choices
    with pytest.raises(midturn.NotFound):
        await runtime.resume("no/such {one}?")
    with pytest.raises(midturn.InvalidInput, match="no folder"):
        await runtime.create(project / "missing")
    with pytest.raises(midturn.InvalidInput, match="JSON"):
        await session.annotate("mine", object())
    server.script(Failure.quota())
    with pytest.raises(midturn.AgentError) as failed:
        await ask(session)
    assert failed.value.kind == "quota"


async def test_an_approval_is_answered_once(server, session, project):
    await session.reconfigure(permission="ask")
    write = Call("write", {"path": "a.txt", "content": "yes"})
    server.script(Reply(calls=[write]), Reply(calls=[write]), "Done")
    turn = await session.prompt("go")
    first = await until(session, "approval_requested")
    await session.approve(first.id, False, reason="not like that")
    second = await until(session, "approval_requested", first.seq)
    assert "not like that" in server.requests[1].results[0].text
    answers = await asyncio.gather(
        session.approve(second.id), session.approve(second.id), return_exceptions=True
    )
    await turn.result()
    assert answers.count(None) == 1
    assert (project / "a.txt").read_text() == "yes"


async def test_an_abort_gives_back_what_was_queued(server, session):
    server.script(Reply(["So", " far"], hold=(hold := Hold())))
    turn = await session.prompt("go")
    await hold.reached()
    await session.prompt("later", mode="follow_up")
    assert await session.abort() == ["later"]
    assert (await turn.result()).stop == "aborted"


async def test_the_tree_is_labelled_navigated_forked_and_compacted(server, runtime, session):
    await ask(session, "one")
    answer = (await session.status()).leaf
    await session.label(answer, "good")
    await session.annotate("mine", {"n": 1})
    await ask(session, "two")
    forked = await session.fork(answer, name="a/b {c}")
    assert await outline(forked) == ["config", "user", "assistant"]
    assert (await runtime.status("a/b {c}")).forked_from == session.id
    await session.set_policy(keep_tokens=0)
    server.respond = lambda _: "The summary"
    assert "The summary" in (await session.compact("be brief")).summary
    assert (await session.navigate(answer)).leaf == answer
    assert await outline(session) == ["config", "user", "assistant"]
    entries = await session.entries()
    assert {"label", "custom", "compaction"} <= {entry.type for entry in entries}
    page = await runtime.entries(session.id, limit=2)
    assert page.items + (await runtime.entries(session.id, after=page.next)).items == entries


async def test_shell_templates_and_reload(server, session, home):
    assert "hello" in (await session.shell("echo hello")).text
    (home / "prompts").mkdir()
    (home / "prompts" / "greet.md").write_text("Greet $1")
    assert await session.reload() == []
    assert "greet" in (await session.choices()).commands
    assert await session.command("greet", "everyone") is None
    assert "Greet everyone" in (await server.request(0)).text
    with pytest.raises(midturn.InvalidInput):
        await session.set_mcp("nothing", midturn.McpSettings())


async def test_sessions_are_listed_restored_renamed_and_deleted(runtime, session, project):
    await ask(session)
    status = await session.status()
    copy = await runtime.restore(status.cwd, await session.entries(), status.leaf, name="copy")
    await session.rename("first")
    page = await runtime.sessions(cwd=str(project), limit=1)
    assert [each.name for each in page.items] == ["first"]
    assert (await runtime.sessions(after=page.next)).items == [copy]
    await runtime.delete("first")
    assert (await runtime.sessions()).items == [copy]


async def test_agents_models_and_a_policy_at_creation(runtime, project):
    assert "native" in [agent.name for agent in await runtime.agents()]
    assert "chat/beta" in [model.id for model in (await runtime.models()).models]
    session = await runtime.create(project, model="chat/beta", policy={"steering": "all"})
    assert (await session.status()).policy == {"steering": "all"}


async def test_closing_ends_the_events_and_lets_go(runtime, session):
    await ask(session)
    newest = (await stored_events(session))[-1]
    async with aclosing(session.events(after=newest.seq - 1)) as events:
        assert await anext(events) == newest
        await session.close()
        assert [event async for event in events] == []
    assert not (await runtime.status(session.id)).owned
    assert (await ask(await runtime.resume(session.id))).text == "ok"


async def test_a_hook_is_never_ignored_wherever_the_session_runs(server, session):
    if not isinstance(session, midturn.LocalSession):
        with pytest.raises(midturn.InvalidInput, match="extension"):
            session.on("input", lambda event: event.replace(text="hooked"))
        return
    session.on("input", lambda event: event.replace(text="hooked"))
    await ask(session)
    assert server.requests[0].text == "hooked"


async def test_an_argument_of_the_wrong_type_is_named_and_changes_nothing(
    server, runtime, session, project
):
    await session.reconfigure(permission="ask")
    server.script(Reply(calls=[WRITE]))
    await session.prompt("go")
    asked = await until(session, "approval_requested")
    before = await session.status()
    mistakes = {
        "session must be str, not .*Session; give its id": lambda: runtime.resume(session),
        "session must be str, not Status; give its id": lambda: runtime.delete(before),
        "session must be str, not None$": lambda: midturn.export_session(runtime, None),
        "cwd must be str or PathLike, not None": lambda: runtime.create(None),
        "policy must be Mapping or None, not str": lambda: runtime.create(project, policy="all"),
        "limit must be int, not str": lambda: runtime.sessions(limit="5"),
        "file must be str or PathLike, not None": lambda: midturn.import_session(runtime, None),
        "text must be str, not None": lambda: session.prompt(None),
        "images must be Sequence, not str": lambda: session.prompt("see", images="a.png"),
        "text must be str, not dict": lambda: session.append({"text": "note"}),
        "patch must be Mapping or None, not str": lambda: session.reconfigure("effort=low"),
        "allow must be bool, not str": lambda: session.approve(asked.id, "no"),
        "approval must be str, not ApprovalRequested; give": lambda: session.approve(asked),
        "command must be str, not list": lambda: session.shell(["ls", "-l"]),
        "entry must be str or None, not int": lambda: session.fork(1),
        "server must be McpSettings or None, not dict": lambda: session.set_mcp("a", {"url": ""}),
        "after must be int or None, not str": lambda: anext(session.events(after="0")),
        "observer must be Callable, not list": lambda: session.subscribe([]),
    }
    for cause, mistake in mistakes.items():
        with pytest.raises(midturn.InvalidInput, match=cause):
            await mistake()
    assert await session.status() == before
