"""What comes back from each API, and what each is asked for."""

import json

import pytest

from midturn.core.messages import Image, Text, Thinking, ToolCall, Usage
from midturn.core.resources import StreamOptions
from midturn.testing import Call, Raw, Reply
from midturn.testing import Usage as Counted
from tests.support.wire import APIS, DIALECTS, EFFORTS, results, user

THINKERS = [name for name in DIALECTS if name != "blind"]
PICTURE = Image("aGVsbG8=", "image/png")


def events(*payloads):
    return Raw(b"".join(b"data: %b\n\n" % json.dumps(each).encode() for each in payloads))


@pytest.mark.parametrize("dialect", THINKERS)
async def test_thinking_text_and_parallel_calls_arrive_and_go_back(wire, dialect):
    calls = [Call("read", {"path": "é.txt"}), Call("bash", {"command": "ls"})]
    messages = [user("go")]
    await wire.ask(dialect, messages, Reply(["Hel", "lo ✓"], ["hm", "m"], calls))
    reply = messages[-1]
    assert [type(block) for block in reply.content] == [Thinking, Text, ToolCall, ToolCall]
    assert (reply.text, reply.stop, reply.effort) == ("Hello ✓", "tool_calls", "high")
    for kind, whole in (("thinking", "hmm"), ("text", "Hello ✓")):
        assert "".join(text for each, text in wire.deltas if each == kind) == whole

    messages += results(reply)
    request = await wire.ask(dialect, messages)
    assert (request.messages[1].thinking, request.messages[1].text) == ("hmm", "Hello ✓")
    assert [call.arguments for call in request.calls] == [call.arguments for call in calls]
    assert [result.id for result in request.results] == [call.id for call in reply.calls]
    assert request.system == "Be brief."
    assert request.usage.cache_read > 0
    assert not request.dropped


@pytest.mark.parametrize("dialect", THINKERS)
async def test_each_effort_reaches_the_api(wire, dialect):
    efforts = ("off", "low", "high") if dialect == "deepseek" else EFFORTS
    options = StreamOptions(max_tokens=500, temperature=0.2)
    for effort in efforts:
        request = await wire.ask(dialect, [user("go")], effort=effort, options=options)
        assert request.effort == effort
        assert effort != "off" or b'"temperature":0.2' in request.raw


async def test_a_model_without_reasoning_is_told_of_no_effort(wire):
    request = await wire.ask("blind", [user("go")], effort="off")
    assert request.effort is None


@pytest.mark.parametrize("dialect", [*APIS, "gemini-2.5-flash", "mistral"])
async def test_images_are_sent_from_the_user_and_from_tools(wire, dialect):
    messages = [user("look", PICTURE)]
    await wire.ask(dialect, messages, Reply(calls=[Call("read"), Call("read")]))
    messages += results(messages[-1], "", PICTURE)
    request = await wire.ask(dialect, messages)
    assert [image.data for image in request.images] == [PICTURE.data] * 3


@pytest.mark.parametrize("api", APIS)
async def test_usage_keeps_cached_tokens_apart(wire, api):
    messages = [user("go")]
    await wire.ask(api, messages, Reply("ok", usage=Counted(input=7, output=5, cache_read=90)))
    assert messages[-1].usage == Usage(input=7, output=5, cache_read=90)


@pytest.mark.parametrize("api", APIS)
async def test_a_reply_says_why_it_stopped(wire, api):
    for stop in ("length", "refusal", None):
        messages = [user("go")]
        await wire.ask(api, messages, Reply("so", stop=stop))
        assert messages[-1].stop == (stop or "stop")


@pytest.mark.parametrize("api", APIS[:3])
async def test_broken_arguments_are_kept_as_text_and_go_back_as_an_object(wire, api):
    messages = [user("go")]
    await wire.ask(api, messages, Reply(calls=[Call("read", '{"path": "a'), Call("read", "[1]")]))
    assert [call.broken for call in messages[-1].calls] == ['{"path": "a', "[1]"]
    request = await wire.ask(api, [*messages, *results(messages[-1])])
    assert [call.arguments for call in request.calls] == [{}, {}]


@pytest.mark.parametrize("dialect", ["anthropic", "openai-responses", "openrouter"])
async def test_redacted_thinking_goes_back(wire, dialect):
    messages = [user("go")]
    await wire.ask(dialect, messages, Reply("ok", redacted=True))
    request = await wire.ask(dialect, [*messages, user("more")])
    assert wire.rendered.signed == 1
    assert any(word in request.raw for word in (b"redacted_thinking", b"encrypted"))


async def test_calls_without_indexes_or_ids_stay_apart(wire):
    def chunk(**call):
        return {"choices": [{"delta": {"tool_calls": [call]}}]}

    stream = events(
        chunk(id="a", function={"name": "read", "arguments": '{"n":'}),
        chunk(function={"arguments": "1}"}),
        chunk(id="b", function={"name": "read", "arguments": {"n": 2}}),
        chunk(index=5, function={"name": "bash", "arguments": ""}),
        chunk(index=6, id="a", function={"name": "bash"}),
        {"choices": [{"delta": {}, "finish_reason": "stop"}]},
    )
    messages = [user("go")]
    await wire.ask("openai-chat", messages, stream)
    calls = messages[-1].calls
    assert [call.arguments for call in calls] == [{"n": 1}, {"n": 2}, {}, {}]
    assert len({call.id for call in calls}) == 4
    assert messages[-1].stop == "tool_calls"


async def test_the_deltas_of_one_chunk_are_shown_together(wire):
    deltas = [{"choices": [{"delta": {"content": letter}}]} for letter in "abc"]
    stream = events(*deltas, {"choices": [{"delta": {}, "finish_reason": "stop"}]})
    await wire.ask("openai-chat", [user("go")], stream)
    assert wire.deltas == [("text", "abc")]


@pytest.mark.parametrize(
    ("asked", "reported", "drifted"),
    [
        ("gpt-5", "gpt-5-2025-08-07", False),
        ("gpt-5", "openai/GPT-5", False),
        ("gpt-5", "gpt-5-mini", True),
        ("gpt-5", "gpt-5.1", True),
        ("claude-haiku-4-5", "claude-haiku-4-5-20251001", False),
        ("claude-haiku-4-5", "anthropic/claude-4.5-haiku-20251001", False),
        ("claude-opus-5-5", "claude-opus-5", True),
        ("gemini-2.5-flash", "gemini-2.5-flash-preview-05-20", False),
        ("ollama", "ollama:latest", False),
        ("llamacpp", "/models/smol.gguf", False),
    ],
)
async def test_a_reply_names_who_served_it_but_an_alias_is_no_other_model(
    wire, asked, reported, drifted
):
    messages = [user("go")]
    await wire.ask(asked, messages, Reply("ok", model=reported))
    assert messages[-1].model == f"via-{asked}/{reported if drifted else asked}"
