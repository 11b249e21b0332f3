"""A history that one model wrote, as another is sent it."""

import pytest

from midturn.core.messages import (
    AssistantMessage,
    Image,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    content_of,
)
from midturn.providers.failures import Failure
from midturn.providers.history import NO_RESULT
from midturn.testing import Call, Reply
from tests.support.wire import APIS, DIALECTS, results, user

SIGNING = ("anthropic", "openai-responses", "gemini", "openrouter")


def outside(*content, **fields):
    return AssistantMessage(content, agent="codex", **fields)


def result(call_id, text):
    return ToolResult(call_id, "read", content_of(text))


@pytest.mark.parametrize("author", SIGNING)
async def test_thinking_goes_back_only_to_its_origin_also_in_a_tool_loop(wire, author):
    messages = [user("go")]
    await wire.ask(author, messages, Reply("said", "private", [Call("read")]))
    messages += results(messages[-1])
    for other in DIALECTS.keys() - {author}:
        request = await wire.ask(other, messages, Reply(calls=[Call("read")]))
        assert b"private" not in request.raw
        assert request.messages[1].text == "said"
        messages += results(messages[-1])
    request = await wire.ask(author, messages)
    assert request.messages[1].thinking == "private"
    assert len(request.results) == len(DIALECTS)
    assert not request.dropped


@pytest.mark.parametrize("dialect", [*APIS, "mistral"])
async def test_odd_and_repeated_call_ids_become_legal_and_stay_paired(wire, dialect):
    ids = ["call_a|fc_b", "functions.read:0", "x" * 79 + "1", "x" * 79 + "2", "", "twiceused"]
    messages = [user("go")]
    for batch in (ids, ["twiceused"]):
        reply = outside(*(ToolCall(i, "mcp.files/read all", {"id": i}) for i in batch))
        messages += [reply, *(result(i, f"of {i}.") for i in reversed(batch))]
    first = await wire.ask(dialect, messages.copy())
    assert len({call.id for call in first.calls}) == 7
    answers = {result.id: result.text for result in first.results}
    assert all(answers[call.id] == f"of {call.arguments['id']}." for call in first.calls)
    wire.restart()
    assert (await wire.ask(dialect, messages)).raw == first.raw


@pytest.mark.parametrize("api", APIS)
async def test_unpaired_calls_and_results_are_told_truthfully(wire, api):
    calls = outside(ToolCall("a", "read", {}), ToolCall("b", "read", {}))
    messages = [result("lost", "orphan"), calls, user("wait"), result("b", "late")]
    request = await wire.ask(api, messages)
    assert "orphan" in request.messages[0].text
    assert [result.text for result in request.results] == [NO_RESULT.text, "late"]
    assert request.messages[-1].text == "wait"


@pytest.mark.parametrize("api", APIS)
async def test_a_reply_stored_in_pieces_keeps_its_results(wire, api):
    pieces = [outside(ToolCall("a", "read", {})), outside(Text("and"), ToolCall("b", "read", {}))]
    request = await wire.ask(api, [user("go"), *pieces, result("a", "one"), result("b", "two")])
    assert [result.text for result in request.results] == ["one", "two"]


@pytest.mark.parametrize("dialect", [*APIS, "mistral"])
async def test_a_history_may_start_and_end_with_a_reply(wire, dialect):
    request = await wire.ask(dialect, [outside(Text("hello"))])
    assert [message.role for message in request.messages] == ["user", "assistant", "user"]


@pytest.mark.parametrize("api", APIS)
async def test_what_an_aborted_reply_said_stays_and_a_failed_or_empty_one_goes(wire, api):
    messages = [
        user("go"),
        outside(Text("broke"), stop="error"),
        outside(Text(" \n")),
        user("again"),
        outside(Thinking("half a thought"), Text("I was say"), stop="aborted"),
        user("stop"),
    ]
    request = await wire.ask(api, messages)
    assert request.text.split() == ["go", "again", "I", "was", "say", "stop"]


@pytest.mark.parametrize("api", ["anthropic", "openai-responses"])
async def test_thinking_that_led_to_nothing_is_not_sent(wire, api):
    messages = [user("go")]
    await wire.ask(api, messages, Reply(thinking="cut short", stop="length"))
    request = await wire.ask(api, [*messages, user("more")])
    assert b"cut short" not in request.raw


async def test_reasoning_items_keep_their_order_ids_and_phase(wire):
    messages = [user("go")]
    await wire.ask("openai-responses", messages, Reply("text", "thought", [Call("read")]))
    reply = messages[-1]
    items = (await wire.ask("openai-responses", [*messages, *results(reply)])).body["input"][1:4]
    assert [item["type"] for item in items] == ["reasoning", "message", "function_call"]
    assert [item["id"] for item in items] == [block.opaque["id"] for block in reply.content]
    assert items[1]["phase"] == "commentary"


async def test_deepseek_gets_an_empty_reasoning_for_another_models_replies(wire):
    messages = [user("go")]
    await wire.ask("blind", messages, Reply(calls=[Call("read")]))
    request = await wire.ask("deepseek", [*messages, *results(messages[-1])])
    assert request.body["messages"][2]["reasoning_content"] == ""


async def test_an_image_is_a_plain_fact_to_a_blind_model_and_real_after_it(wire):
    messages = [user("look", Image("aGk=", "image/png"), Image("aGk=", "image/tiff"))]
    blind = await wire.ask("blind", messages)
    assert "[An image (image/png) is here, but was not sent.]" in blind.text
    seeing = await wire.ask("anthropic", [*messages, user("now?")])
    assert [image.media_type for image in seeing.images] == ["image/png"]
    assert "image/png" not in seeing.text


@pytest.mark.parametrize("api", APIS)
async def test_a_lone_surrogate_is_replaced(wire, api):
    request = await wire.ask(api, [outside(Text("a\ud83db")), user("go")], system="c\udc80")
    assert (request.messages[1].text, request.system) == ("a?b", "c?")


@pytest.mark.parametrize("dialect", SIGNING)
async def test_refused_signatures_stay_out_also_after_a_restart(wire, dialect):
    messages = [user("go")]
    await wire.ask(dialect, messages, Reply("a", "old", [Call("read")]))
    messages += results(messages[-1])
    wire.server.forget_signatures()
    with pytest.raises(Failure) as refused:
        await wire.ask(dialect, messages)
    assert refused.value.signature
    await wire.ask(dialect, messages, Reply("b", "new"), unsigned=True)
    wire.restart()
    request = await wire.ask(dialect, [*messages, user("more")])
    assert [message.thinking for message in request.messages if message.thinking] == ["new"]


@pytest.mark.parametrize("change", ["system", "compaction", "rewrite"])
async def test_thinking_bound_to_a_changed_prefix_is_left_out_from_then_on(wire, change):
    messages, fields = [], {}
    for thought in ("one", "two"):
        messages.append(user("go"))
        await wire.ask("anthropic", messages, Reply("ok", thought))
    if change == "system":
        fields["system"] = "Other instructions."
    else:
        messages = [user("summary"), *messages[3 if change == "compaction" else 1 :]]
    announced = []
    for thought in ("three", "four"):
        messages.append(user("more"))
        request = await wire.ask("anthropic", messages, Reply("ok", thought), **fields)
        announced.append(wire.rendered.newly_stale)
    assert [message.thinking for message in request.messages if message.thinking] == ["three"]
    assert announced == [True, False]


async def test_a_rewrite_encodes_only_the_round_that_differs(wire):
    messages = [user("secret")]
    for _ in range(3):
        await wire.ask("openai-chat", messages, Reply(calls=[Call("read")]))
        messages += results(messages[-1])
    before = wire.render("openai-chat", messages).request.rounds
    after = wire.render("openai-chat", [user("hidden"), *messages[1:]]).request.rounds
    assert [old is new for old, new in zip(before, after, strict=True)] == [False, True, True, True]
