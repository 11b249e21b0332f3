import asyncio

import pytest

import midturn
from midturn.testing import Call, ModelServer, Reply
from tests.support.sessions import WRITE, ask, held_turn, outline, results, stored_events, until


def served(server):
    return [(request.api, request.model, request.effort) for request in server.requests]


async def test_the_open_request_keeps_its_model_and_the_next_gets_the_whole_history(
    session, server
):
    turn, hold = await held_turn(session, server, "done")
    receipt = await session.reconfigure(model="gem/beta", effort="max")
    status = await session.status()
    hold.release()
    reply = await turn.result()

    assert (receipt.revision, receipt.applied) == (1, ["model", "effort"])
    effort = receipt.settings["effort"]
    assert (effort.requested, effort.effective, effort.when) == ("max", "high", "next_request")
    assert effort.reason == "gem/beta offers low, medium, high"
    assert (status.config.effort, status.effective.effort) == ("max", "high")
    assert (status.in_flight.model, status.effective.model) == ("anthro/alpha", "gem/beta")
    assert [(p.until, p.values) for p in status.pending] == [
        ("save_point", {"model": "gem/beta", "effort": "max"})
    ]
    assert served(server) == [("anthropic", "alpha", "medium"), ("gemini", "beta", "high")]
    assert "start" in server.requests[1].text and "working" in server.requests[1].text
    assert (reply.text, reply.model, reply.effort) == ("done", "gem/beta", "high")
    assert await outline(session) == [
        "config",
        "user",
        "assistant",
        "tool_result",
        "config",
        "assistant",
    ]


async def test_config_effective_comes_with_the_first_step_under_the_change(session, server):
    turn, hold = await held_turn(session, server, "done")
    await session.reconfigure(model="chat/beta")
    hold.release()
    await turn.result()
    events = await stored_events(session, "step_start", "config_changed", "config_effective")
    assert [e.type for e in events] == [
        "step_start",
        "config_changed",
        "step_start",
        "config_effective",
    ]
    assert events[1].changes["model"].previous == "anthro/alpha"
    assert (events[1].source, events[3].revision) == ("set", 1)


async def test_a_change_in_the_last_reply_survives_a_resume(runtime, session, server):
    turn, hold = await held_turn(session, server, calls=())
    await session.reconfigure(model="chat/beta", effort="low")
    hold.release()
    await turn.result()
    await session.close()
    await ask(await runtime.resume(session.id))
    assert served(server)[-1] == ("openai-chat", "beta", "low")


async def test_an_idle_change_is_in_the_tree_when_the_call_returns(session):
    await session.reconfigure(effort="HIGH ")
    assert (await session.entries())[-1].config.effort == "high"
    assert (await session.status()).pending == []


async def test_next_turn_holds_a_change_back_and_a_newer_one_replaces_it(session, server):
    turn, hold = await held_turn(session, server, "done")
    await session.reconfigure(model="gem/beta", at="next_turn")
    receipt = await session.reconfigure(model="chat/beta", at="next_turn")
    await session.reconfigure(effort="low")
    status = await session.status()
    hold.release()
    await turn.result()
    assert [e.revision for e in await stored_events(session, "config_effective")] == [3]
    await ask(session)

    assert (receipt.deferred, receipt.settings["model"].when) == (["model"], "next_turn")
    assert (status.config.model, status.effective.model) == ("chat/beta", "anthro/alpha")
    assert status.pending[-1].until == "next_turn"
    assert served(server)[1:] == [("anthropic", "alpha", "low"), ("openai-chat", "beta", "low")]
    assert [e.revision for e in await stored_events(session, "config_effective")] == [3, 2]


async def test_now_interrupts_the_step_and_goes_on(session, server):
    turn, _ = await held_turn(session, server, "done")
    await until(session, "text_delta")
    receipt = await session.reconfigure(model="responses/beta", at="now")
    assert (receipt.interrupted, receipt.applied) == (True, ["model"])
    assert (await turn.result()).model == "responses/beta"
    cut = (await session.entries())[2].message
    assert (cut.stop, cut.text, cut.model) == ("aborted", "working", "anthro/alpha")


@pytest.mark.parametrize("event", ["text_delta", "message_end", "tool_start", "save_point"])
@pytest.mark.parametrize("at", [None, "now"])
async def test_an_observer_may_reconfigure(session, server, event, at):
    receipts = []

    async def observer(heard):
        if heard.type == event and server.requests:
            unsubscribe()
            receipts.append(await session.reconfigure(model="chat/beta", at=at))

    unsubscribe = session.subscribe(observer)
    server.script(Reply("looking", calls=[Call("ls")]))
    assert (await ask(session)).model == "chat/beta"
    await session.close()
    assert receipts[0].applied == ["model"]


async def test_a_message_queued_after_a_switch_goes_to_the_new_model(session, server):
    turn, hold = await held_turn(session, server, calls=())
    await session.reconfigure(model="chat/beta")
    await session.prompt("and this", mode="follow_up")
    hold.release()
    await turn.result()
    assert [request.model for request in server.requests] == ["alpha", "beta"]


async def test_effort_returns_after_a_pass_through_weaker_models(runtime, session, server, home):
    settings = (home / "settings.toml").read_bytes()
    await session.reconfigure(effort="xhigh")
    assert "runs as high" in (await session.reconfigure(model="chat/beta")).notices[0]
    await session.reconfigure(model="chat/plain")
    await session.close()
    session = await runtime.resume(session.id)
    await session.reconfigure(model="chat/alpha")
    await ask(session)
    assert server.requests[0].effort == "xhigh"
    assert (home / "settings.toml").read_bytes() == settings


async def test_strict_refuses_an_effort_that_would_be_lowered(session):
    with pytest.raises(midturn.InvalidInput, match="offers low, medium, high"):
        await session.reconfigure(model="chat/beta", effort="xhigh", strict=True)
    assert (await session.status()).revision == 0


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        ({}, "nothing to change"),
        ({"modle": "x"}, "did you mean model"),
        ({"effort": "hgih"}, "did you mean high"),
        ({"permission": 3}, "read-only, ask"),
        ({"model": " "}, "not empty"),
        ({"model": "chat/" + "x" * 300}, "longer than 256"),
        ({"model": "chat/a\nb"}, "control character"),
        ({"model": "chta/alpha"}, "chat"),
        ({"model": "openai/gpt-5"}, "OPENAI_API_KEY"),
        ({"agent": "natvie"}, "did you mean native"),
        ({"agent": "claude"}, "claude"),
        ({"tools": ["read", "raed"]}, "did you mean read"),
        ({"tools": ["read", "read"]}, "twice"),
        ({"preset": "plan"}, "unknown preset"),
        ({"options": {"a": object()}}, "JSON"),
    ],
)
async def test_a_bad_key_spoils_its_whole_patch(session, patch, message):
    before = await session.status()
    with pytest.raises(midturn.InvalidInput, match=message):
        await session.reconfigure({"effort": "low", **patch} if patch else patch)
    assert await session.status() == before


async def test_unsupported_keys_are_not_stored(session):
    receipt = await session.reconfigure(options={"speed": "fast"})
    assert (receipt.unsupported, receipt.revision, receipt.ok) == (["options.speed"], 0, False)
    receipt = await session.reconfigure({"options.speed": "fast"}, effort="low")
    assert (receipt.unsupported, receipt.applied) == (["options.speed"], ["effort"])
    assert (await session.status()).config.options == {}


async def test_the_same_value_is_no_new_revision_and_no_entry(session):
    receipt = await session.reconfigure(model="anthro/alpha")
    assert (receipt.revision, receipt.applied) == (0, ["model"])
    assert await outline(session) == ["config"]


async def test_null_resets_a_key(session):
    await session.reconfigure(effort="low", tools="read, ls")
    receipt = await session.reconfigure(effort=None, tools=None, permission=None)
    config = (await session.status()).config
    assert (config.effort, config.tools, config.permission) == ("medium", None, "ask")
    assert receipt.settings["effort"].requested == "medium"


async def test_a_tightening_stops_the_write_that_is_already_being_streamed(
    session, server, project
):
    turn, hold = await held_turn(session, server, "done", calls=[WRITE])
    receipt = await session.reconfigure(permission="read-only", model="chat/beta", at="next_turn")
    hold.release()
    await turn.result()
    assert (receipt.applied, receipt.deferred) == (["permission"], ["model"])
    assert receipt.settings["permission"].when == "now"
    assert not (project / "a.txt").exists()
    assert "read-only" in server.requests[1].results[0].text


async def test_a_tightening_between_two_writes_stops_the_second(session, server, project):
    async def tighten(event):
        if event.type == "tool_end":
            await session.reconfigure(permission="read-only")

    session.subscribe(tighten)
    server.script(Reply(calls=[WRITE, Call("write", {"path": "b.txt", "content": "b"})]))
    await ask(session)
    assert [path.name for path in project.iterdir()] == ["a.txt"]


async def test_a_tightening_lists_running_commands_and_now_ends_them(runtime, project, server):
    session = await runtime.create(project, model="chat/alpha", permission="full")
    server.script(Reply(calls=[Call("bash", {"command": "echo up; sleep 600"})]))
    turn = await session.prompt("go")
    async for event in session.events(after=0):
        if event.type == "tool_start":
            break
    receipt = await session.reconfigure(permission="read-only")
    assert len(receipt.running) == 1 and "sleep 600" in receipt.running[0]
    assert (await session.reconfigure(permission="read-only", at="now")).interrupted
    assert (await turn.result()).text == "ok"
    assert "outcome is unknown" in server.requests[1].results[0].text


async def test_a_tool_that_was_just_switched_off_does_not_run(session, server, project):
    turn, hold = await held_turn(session, server, "done", calls=[WRITE])
    await session.reconfigure(tools=["read"])
    hold.release()
    await turn.result()
    assert "switched off" in (await results(session))[0].text
    assert not (project / "a.txt").exists()


async def test_the_newest_statement_of_the_permission_is_the_true_one(session, server):
    await ask(session)
    await session.reconfigure(permission="read-only")
    await ask(session)
    await session.reconfigure(permission="workspace")
    await ask(session)
    text = server.requests[-1].text
    assert text.rindex("now workspace: editing files") > text.rindex("now read-only")
    assert server.requests[-1].system == server.requests[0].system


async def test_a_change_touches_one_session_only(runtime, project, server):
    sessions = [await runtime.create(project, model="chat/alpha") for _ in range(10)]
    await asyncio.gather(*(each.reconfigure(model="chat/beta") for each in sessions[::2]))
    replies = await asyncio.gather(*map(ask, sessions))
    assert [reply.model for reply in replies] == ["chat/beta", "chat/alpha"] * 5


async def test_changes_at_once_each_get_a_revision_of_their_own(session):
    patches = [{"effort": "low"}, {"permission": "ask"}, {"model": "gem/beta"}, {"tools": ["ls"]}]
    receipts = await asyncio.gather(*map(session.reconfigure, patches))
    assert sorted(receipt.revision for receipt in receipts) == [1, 2, 3, 4]
    expected = midturn.Config("native", "gem/beta", "low", "ask", ("ls",))
    assert (await session.status()).effective == (await session.entries())[-1].config == expected


async def test_a_preset_expands_under_the_other_keys(add_settings, runtime, project):
    add_settings('[presets.plan]\nmodel = "gem/alpha"\neffort = "high"\npermission = "read-only"')
    session = await runtime.create(project, model="chat/alpha")
    await session.reconfigure(effort="low", preset="plan")
    assert (await session.status()).config == midturn.Config(
        "native", "gem/alpha", "low", "read-only"
    )
    assert (await until(session, "config_changed")).source == "preset"


async def test_save_default_is_on_disk_when_the_receipt_comes(runtime, session, project):
    await session.reconfigure(model="gem/beta", effort="low", save_default=True)
    config = (await (await runtime.create(project)).status()).config
    assert (config.model, config.effort, config.permission) == ("gem/beta", "low", "ask")


async def test_save_default_into_a_broken_file_changes_nothing(session, add_settings):
    add_settings("[broken")
    with pytest.raises(midturn.InvalidInput, match="line"):
        await session.reconfigure(effort="low", save_default=True)
    assert (await session.status()).revision == 0


async def test_a_dry_run_previews_and_changes_nothing(add_settings, runtime, project, server):
    add_settings(
        "[providers.chat.models.tiny]\ncontext_window = 100\nimages = false\n"
        "prices = { input = 10, cache_read = 1 }"
    )
    session = await runtime.create(project, model="anthro/alpha")
    server.script(Reply("a dot", thinking="hm"))
    dot = (
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAA"
        "DUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
    )
    await (await session.prompt("look", images=[midturn.Image(dot, "image/png")])).result()
    before = await session.status()
    receipt = await session.reconfigure(model="chat/tiny", dry_run=True)
    preview = receipt.preview
    assert receipt.applied == ["model"] and await session.status() == before
    assert (preview.fits, preview.thinking_left_out, preview.images_left_out) == (False, 1, 1)
    assert preview.lost_cache_cost == pytest.approx(before.context_tokens * 9 / 1e6)


async def test_cycling_wraps_and_follows_its_scope(session):
    await session.set_policy(models=["chat/*a", "gem/beta:low"])
    seen = []
    for backward in (False, False, False, False, True):
        await session.cycle(backward=backward)
        config = (await session.status()).config
        seen.append(f"{config.model} {config.effort}")
    assert seen == [
        "chat/alpha medium",
        "chat/beta medium",
        "gem/beta low",
        "chat/alpha low",
        "gem/beta low",
    ]
    assert (await session.cycle("effort")).settings["effort"].effective == "medium"
    assert {e.source for e in await stored_events(session, "config_changed")} == {"cycle"}
    await session.set_policy(models=["gem/beta"])
    assert await session.cycle() is None


async def test_a_glob_that_matches_nothing_is_named(session):
    await session.set_policy(models=["chat/*a", "gme/*"])
    assert "'gme/*' in `models` matches no" in (await session.cycle()).notices[-1]
    await session.set_policy(models=["gme/*"])
    with pytest.raises(midturn.InvalidInput, match="'gme/"):
        await session.cycle()


async def test_a_model_that_is_gone_gives_way_to_the_default(home, project, server):
    settings = home / "settings.toml"
    async with ModelServer() as other:
        settings.write_text(server.settings() + other.settings("b-"))
        async with midturn.open() as runtime:
            session = await runtime.create(project, model="b-chat/alpha")
    settings.write_text('[defaults]\nmodel = "gem/beta"\n' + server.settings())
    async with midturn.open() as runtime:
        session = await runtime.resume(session.id)
        assert (await ask(session)).model == "gem/beta"
        assert (await until(session, "config_changed")).source == "restore"
        assert "b-chat/alpha cannot be used" in (await until(session, "notice")).text
