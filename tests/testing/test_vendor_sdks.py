"""The vendors' own clients must parse what the server sends, and it what they send back."""

import pytest

from midturn.testing import Call, Failure, Reply, Usage
from tests.testing.wire import user

pytestmark = pytest.mark.slow

CALLS = [Call("read", {"path": "é"}, "one"), Call("read", {"path": "b"}, "two")]
USAGE = Usage(input=10, output=7, cache_read=20, reasoning=3)
REPLY = Reply(["Hel", "lo"], thinking=["h", "m"], calls=CALLS, usage=USAGE, model="alpha-2")
STRICTLY = {"api_key": "dummy", "max_retries": 0, "_strict_response_validation": True}
streaming_or_not = pytest.mark.parametrize("stream", [True, False])


def assert_replayed(request):
    assert [message.role for message in request.messages] == ["user", "assistant", "tool"]
    replayed = request.messages[1]
    assert [text.replace("\n", "") for text in (replayed.thinking, replayed.text)] == [
        "hm",
        "Hello",
    ]
    assert replayed.calls == CALLS
    assert [(r.id, r.text) for r in request.results] == [("one", "done"), ("two", "done")]
    assert (request.refusal, request.dropped) == (None, {})


@pytest.fixture
async def claude(server):
    import anthropic

    async with anthropic.AsyncAnthropic(base_url=server.base_url("anthropic"), **STRICTLY) as sdk:
        yield sdk


@pytest.fixture
async def gpt(server):
    import openai

    async with openai.AsyncOpenAI(base_url=server.base_url("openai-chat"), **STRICTLY) as sdk:
        yield sdk


@pytest.fixture
async def gemini(server):
    from google import genai

    options = {"base_url": server.base_url("gemini")}
    async with genai.Client(api_key="dummy", http_options=options).aio as sdk:
        yield sdk.models


async def ask_claude(sdk, messages, stream=True):
    fields = {"model": "alpha", "max_tokens": 99, "messages": messages}
    if not stream:
        return await sdk.messages.create(**fields)
    async with sdk.messages.stream(**fields) as events:
        return await events.get_final_message()


async def ask_responses(sdk, items, stream=True):
    fields = {"model": "alpha", "input": items, "store": False}
    if not stream:
        return await sdk.responses.create(**fields)
    async with sdk.responses.stream(**fields) as events:
        return [event async for event in events][-1].response


async def ask_chat(sdk, messages, stream=True):
    fields = {"model": "alpha", "messages": messages}
    if not stream:
        return await sdk.chat.completions.create(**fields)
    options = {"include_usage": True}
    async with sdk.chat.completions.stream(**fields, stream_options=options) as events:
        return await events.get_final_completion()


async def ask_gemini(sdk, contents, stream=True):
    if not stream:
        return [await sdk.generate_content(model="alpha", contents=contents)]
    return [c async for c in await sdk.generate_content_stream(model="alpha", contents=contents)]


@streaming_or_not
async def test_anthropic_tool_loop(server, claude, stream):
    server.configure(prefix_binding=True)
    server.script(REPLY)
    message = await ask_claude(claude, [user()], stream)
    assert (message.model, message.stop_reason) == ("alpha-2", "tool_use")
    usage = message.usage
    assert (usage.input_tokens, usage.cache_read_input_tokens, usage.output_tokens) == (10, 20, 7)
    results = [{"type": "tool_result", "tool_use_id": c.id, "content": "done"} for c in CALLS]
    await ask_claude(claude, [user(), message.to_param(), user(results)], stream)
    assert_replayed(server.requests[1])


@streaming_or_not
async def test_responses_tool_loop(server, gpt, stream):
    server.script(REPLY)
    response = await ask_responses(gpt, [user()], stream)
    assert (response.model, response.output_text) == ("alpha-2", "Hello")
    assert (response.usage.input_tokens, response.usage.output_tokens) == (30, 7)
    results = [{"type": "function_call_output", "call_id": c.id, "output": "done"} for c in CALLS]
    await ask_responses(gpt, [user(), *response.output, *results], stream)
    assert_replayed(server.requests[1])


@streaming_or_not
@pytest.mark.parametrize("dialect", [None, "deepseek", "ollama", "openrouter"])
async def test_chat_tool_loop(server, gpt, stream, dialect):
    server.configure(dialect=dialect)
    server.script(REPLY)
    completion = await ask_chat(gpt, [user()], stream)
    [choice] = completion.choices
    assert (completion.model, choice.finish_reason) == ("alpha-2", "tool_calls")
    assert (completion.usage.prompt_tokens, completion.usage.completion_tokens) == (30, 7)
    results = [{"role": "tool", "tool_call_id": c.id, "content": "done"} for c in CALLS]
    await ask_chat(gpt, [user(), choice.message, *results], stream)
    assert_replayed(server.requests[1])


@streaming_or_not
async def test_gemini_tool_loop(server, gemini, stream):
    server.script(REPLY)
    chunks = await ask_gemini(gemini, "hi", stream)
    last = chunks[-1]
    assert (last.model_version, last.candidates[0].finish_reason) == ("alpha-2", "STOP")
    assert last.usage_metadata.total_token_count == 37
    parts = [part for chunk in chunks for part in chunk.parts]
    answer = {"name": "read", "response": {"output": "done"}}
    results = [{"function_response": answer | {"id": c.id}} for c in CALLS]
    history = [{"role": "model", "parts": parts}, {"role": "user", "parts": results}]
    await ask_gemini(gemini, [{"role": "user", "parts": [{"text": "hi"}]}, *history], stream)
    assert_replayed(server.requests[1])


async def test_a_reply_cut_at_its_length_says_so(server, claude, gpt, gemini):
    server.respond = lambda request: Reply("x", redacted=True, stop="length")
    message = await ask_claude(claude, [user()])
    assert (message.stop_reason, message.content[0].type) == ("max_tokens", "redacted_thinking")
    assert (await ask_responses(gpt, "hi")).incomplete_details.reason == "max_output_tokens"
    assert (await ask_chat(gpt, [user()], False)).choices[0].finish_reason == "length"
    assert (await ask_gemini(gemini, "hi"))[-1].candidates[0].finish_reason == "MAX_TOKENS"


@pytest.mark.parametrize(
    ("failure", "raised", "gemini_status"),
    [
        (Failure.rate_limit(), "RateLimitError", "RESOURCE_EXHAUSTED"),
        (Failure.auth(), "AuthenticationError", "INVALID_ARGUMENT"),
        (Failure.overflow(), "BadRequestError", "INVALID_ARGUMENT"),
        (Failure.server_error(), "InternalServerError", "INTERNAL"),
        (Failure.overloaded().in_stream("x"), "APIError", "UNAVAILABLE"),
    ],
)
async def test_failures_raise_each_sdks_error(
    server, claude, gpt, gemini, failure, raised, gemini_status
):
    import anthropic
    import openai
    from google.genai import errors

    server.respond = lambda request: failure
    with pytest.raises(getattr(anthropic, raised)):
        await ask_claude(claude, [user()])
    with pytest.raises(getattr(openai, raised)):
        await ask_chat(gpt, [user()])
    with pytest.raises(errors.APIError) as caught:
        await ask_gemini(gemini, "hi")
    assert caught.value.status == gemini_status


async def test_a_response_can_fail_inside_its_stream(server, gpt):
    server.script(Failure.server_error().in_stream("x"))
    response = await ask_responses(gpt, "hi")
    assert (response.status, response.error.code) == ("failed", "server_error")


async def test_sdks_obey_the_retry_headers(server, claude, gpt):
    final = Failure.rate_limit(headers={"x-should-retry": "false"})
    for sdk, ask in ((claude, ask_claude), (gpt, ask_chat)):
        server.script(Failure.rate_limit(0.01), final)
        with pytest.raises(Exception, match="429"):
            await ask(sdk.with_options(max_retries=5), [user()])
    assert len(server.requests) == 4


async def test_sdks_list_models_and_count_tokens(claude, gpt, gemini):
    names = ["alpha", "beta", "plain"]
    assert [model.id async for model in claude.models.list()] == names
    assert [model.id async for model in gpt.models.list()] == names
    assert [model.display_name async for model in await gemini.list()] == names
    assert (await claude.messages.count_tokens(model="alpha", messages=[user()])).input_tokens > 0
    assert (await gemini.count_tokens(model="alpha", contents="hi")).total_tokens > 0
