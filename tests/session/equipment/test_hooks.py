import msgspec
import pytest

import midturn
from midturn import CustomMessage, Text, Veto
from midturn.testing import Call, Reply
from tests.support.sessions import LS, WRITE, ask, held_turn, outline, results, until


async def test_observers_hear_in_order_of_what_is_already_stored(runtime, session):
    heard = []

    async def first(event):
        heard.append(("first", event.type, (await runtime.store.status(session.id)).revision))
        if event.type == "config_changed":
            await session.append("in reply")

    session.subscribe(first)
    session.subscribe(lambda event: heard.append(("second", event.type)))
    await session.reconfigure(effort="low")
    assert heard == [
        ("first", "config_changed", 1),
        ("second", "config_changed"),
        ("first", "entry_added", 1),
        ("second", "entry_added"),
        ("first", "message_end", 1),
        ("second", "message_end"),
    ]


async def test_an_observer_that_raises_skips_the_later_ones_and_undoes_nothing(session):
    later = []
    session.subscribe(lambda event: 1 / 0)
    session.subscribe(later.append)
    with pytest.raises(midturn.HookError, match="ZeroDivisionError") as raised:
        await session.reconfigure(effort="low")
    assert raised.value.receipt.applied == ["effort"] and later == []
    assert (await session.status()).config.effort == "low"


@pytest.mark.parametrize(
    "kind", ["turn_start", "text_delta", "tool_start", "save_point", "turn_end"]
)
async def test_an_observer_that_raises_in_a_turn_leaves_the_session_usable(session, server, kind):
    stop = session.subscribe(lambda event: 1 / 0 if event.type == kind else None)
    server.script(Reply("looking", calls=[LS]))
    with pytest.raises(midturn.HookError, match=kind):
        await ask(session)
    stop()
    await ask(session)
    assert (await session.status()).phase == "idle"


async def test_each_handler_sees_its_predecessors_answer(session, server):
    session.on("input", lambda event: event.replace(text=event.text + " b"))
    session.on("input", lambda event: None)
    session.on("input", lambda event: event.replace(text=event.text + " c"))
    await ask(session, "a")
    assert server.requests[0].text == "a b c"


async def test_a_vetoed_prompt_is_not_stored(session):
    remove = session.on("input", lambda event: Veto("not today"))
    with pytest.raises(midturn.Vetoed, match="not today"):
        await session.prompt("go")
    assert await outline(session) == ["config"]
    remove()
    await ask(session)


@pytest.mark.parametrize(
    "guard", [lambda event: Veto("no"), lambda event: 1 / 0, lambda event: True]
)
async def test_a_veto_is_final_and_a_broken_guard_blocks(session, server, project, guard):
    session.on("tool_call", guard)
    session.on("tool_call", lambda event: event)
    server.script(Reply(calls=[WRITE]))
    await ask(session)
    assert (await results(session))[0].is_error and not (project / "a.txt").exists()


async def test_rewritten_arguments_are_judged_by_the_permission(session, server, tmp_path):
    arguments = {"path": str(tmp_path / "outside"), "content": ""}
    session.on(
        "tool_call", lambda e: e.replace(call=msgspec.structs.replace(e.call, arguments=arguments))
    )
    await session.reconfigure(permission="auto")
    server.script(Reply(calls=[WRITE]))
    await ask(session)
    assert "Refused" in (await results(session))[0].text and not (tmp_path / "outside").exists()


async def test_a_result_can_be_rewritten_and_can_end_the_turn(session, server):
    changes = {"content": (Text("hidden"),), "terminate": True, "usage": midturn.Usage(cost=2)}
    session.on(
        "tool_result", lambda e: e.replace(result=msgspec.structs.replace(e.result, **changes))
    )
    server.script(Reply(calls=[LS]))
    await ask(session)
    assert (await results(session))[0].text == "hidden" and len(server.requests) == 1
    assert (await session.status()).cost == 2


async def test_a_result_that_cannot_be_stored_does_not_block_the_log(session, server):
    session.on(
        "tool_result",
        lambda e: e.replace(result=msgspec.structs.replace(e.result, details={"x": object()})),
    )
    server.script(Reply(calls=[LS]))
    await ask(session)
    assert "cannot be stored" in server.requests[1].results[0].text


async def test_hooks_shape_one_request_and_leave_the_tree(session, server):
    note = CustomMessage((Text("from before_turn"),))
    session.on("before_turn", lambda e: e.replace(messages=(note,), system_prompt="Be brief."))
    session.on(
        "context", lambda e: e.replace(messages=[*e.messages, CustomMessage((Text("extra"),))])
    )
    session.on(
        "provider_request",
        lambda e: e.replace(options=msgspec.structs.replace(e.options, headers={"X-A": "1"})),
    )
    session.on(
        "provider_payload", lambda e: e.replace(payload=e.payload | {"metadata": {"user_id": "u"}})
    )
    await ask(session)
    request = server.requests[0]
    assert request.system.startswith("Be brief.")
    assert "from before_turn" in request.text and "extra" in request.text
    assert (request.headers["x-a"], request.body["metadata"]) == ("1", {"user_id": "u"})
    assert await outline(session) == ["config", "user", "custom", "assistant"]


async def test_what_a_hook_appends_is_stored_only_if_it_returns(session, server):
    async def hook(event):
        await session.append(event.call.name)
        if event.call.name == "write":
            raise RuntimeError

    session.on("tool_call", hook)
    server.script(Reply(calls=[LS, WRITE]))
    await ask(session)
    assert (await outline(session))[2:] == [
        "assistant",
        "tool_result",
        "tool_result",
        "custom",
        "assistant",
    ]
    assert (await session.entries())[-2].message.text == "ls"


async def test_hooks_and_tools_get_an_id_that_can_be_rebuilt_from_the_store(session, server):
    ids = []

    def mine(context: midturn.ToolContext) -> str:
        """Notes its id."""
        ids.append(context.id)
        return ""

    session.add_tool(midturn.tool(mine, safe=True))
    session.on("tool_call", lambda event: ids.append(event.id))
    server.script(Reply(calls=[Call("mine", id="call_1")]))
    await ask(session)
    assert ids == [f"{session.id}/{(await session.entries())[2].id}/call_1"] * 2


async def test_an_unknown_hook_is_refused(session):
    with pytest.raises(midturn.InvalidInput, match="did you mean tool_call"):
        session.on("toolcall", print)


async def test_tools_resources_and_options_change_mid_turn(session, server):
    def shout(text: str) -> str:
        """Says it louder."""
        return text.upper()

    await session.reconfigure(model="chat/plain")
    turn, hold = await held_turn(session, server, Reply(calls=[Call("shout", {"text": "hi"})]))
    session.set_tools([midturn.tool(shout, safe=True)])
    session.set_resources(system_prompt="You are loud.")
    session.set_stream_options(temperature=0.5)
    hold.release()
    await turn.result()
    request = server.requests[2]
    assert request.tools == ["shout"] and request.system.startswith("You are loud.")
    assert request.body["temperature"] == 0.5
    assert [result.text for result in request.results] == [
        "Refused: the tool ls is no longer there.",
        "HI",
    ]
    with pytest.raises(midturn.InvalidInput, match="two tools"):
        session.set_tools([shout, shout])


async def test_a_stored_tool_that_the_host_no_longer_gives_is_a_notice(runtime, session):
    def mine() -> str:
        """Mine."""

    session.add_tool(mine)
    await session.reconfigure(tools=["mine", "ls"])
    await session.close()
    session = await runtime.resume(session.id)
    await ask(session)
    assert "mine is no longer there" in (await until(session, "notice")).text


async def test_a_stored_tool_that_the_host_gives_again_is_no_notice(runtime, session, server):
    def mine() -> str:
        """Mine."""

    session.add_tool(mine)
    await session.reconfigure(tools=["mine"])
    await session.close()
    session = await runtime.resume(session.id)
    session.add_tool(mine)
    heard = []
    session.subscribe(lambda event: heard.append(event.type))
    await ask(session)
    assert server.requests[0].tools == ["mine"] and "notice" not in heard


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("input", {"text": None}, "text must be str, not None"),
        ("input", {"images": [midturn.Image(5, "image/png")]}, "an image cannot be stored"),
        ("before_turn", {"messages": ["Remember"]}, "each of messages must be CustomMessage"),
        ("before_turn", {"messages": [CustomMessage("Remember")]}, "message cannot be stored"),
        ("context", {"messages": [{"role": "user"}]}, "each of messages must be .*, not dict"),
        ("tool_result", {"result": "hidden"}, "result must be ToolResult, not str"),
    ],
)
async def test_an_answer_of_the_wrong_shape_is_named_and_spoils_nothing(
    session, server, name, changes, cause
):
    remove = session.on(name, lambda event: event.replace(**changes))
    server.script(Reply(calls=[LS]))
    with pytest.raises(midturn.MidturnError, match=cause):
        await ask(session)
    remove()
    await ask(session)
    assert (await outline(session))[-1] == "assistant"


async def test_what_is_registered_is_checked_at_once(session):
    with pytest.raises(midturn.InvalidInput, match="handler must be Callable, not None"):
        session.on("input", None)
    with pytest.raises(midturn.InvalidInput, match="agents must be Collection or None, not str"):
        session.on("input", print, agents="native")
    with pytest.raises(midturn.InvalidInput, match="a function or a Tool, not dict"):
        session.add_tool({"name": "mine"})
