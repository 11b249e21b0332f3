"""Requests fit the types of the vendors' own SDKs, with no field that those do not know."""

from collections.abc import Iterator

import pytest

from midturn.core.messages import Image
from midturn.core.resources import StreamOptions
from midturn.testing import Call, Reply
from tests.support.wire import config_note, results, user

pytestmark = pytest.mark.slow


async def richest_body(wire, dialect):
    picture, initial = Image("aGk=", "image/png"), ("read", "write")
    messages = [user("go", picture)]
    fields = {"initial": initial, "options": StreamOptions(max_tokens=5000), "cache_key": "id"}
    await wire.ask(dialect, messages, Reply("a", "b", [Call("read")]), active=initial, **fields)
    active = ("read", "bash")
    messages += [*results(messages[-1], "seen", picture), config_note(tools=active, effort="low")]
    return (await wire.ask(dialect, messages, active=active, effort="low", **fields)).body


def plain(value):
    """Pydantic checks an iterable only when it is read."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | Iterator) else value


def typed_dict_of(dialect):
    from anthropic.types.beta.message_create_params import MessageCreateParamsStreaming
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    openai = {
        "gpt-5": CompletionCreateParamsStreaming,
        "gpt-6-astra": ResponseCreateParamsStreaming,
    }
    return openai.get(dialect, MessageCreateParamsStreaming)


@pytest.mark.parametrize("dialect", ["claude-opus-5-5", "claude-haiku-4-5", "gpt-6-astra", "gpt-5"])
async def test_anthropic_and_openai_know_every_field(wire, dialect):
    from pydantic import ConfigDict, TypeAdapter

    body = await richest_body(wire, dialect)
    if dialect == "gpt-5":  # OpenAI's own server sends no thinking here, and so gets none back
        del body["messages"][2]["reasoning_content"]
    config = ConfigDict(arbitrary_types_allowed=True)
    adapter = TypeAdapter(list[typed_dict_of(dialect)], config=config)
    assert plain(adapter.validate_python([body])) == [body]  # it drops what it does not know


@pytest.mark.parametrize("dialect", ["gemini", "gemini-2.5-flash"])
async def test_google_knows_every_field(wire, dialect):
    from google.genai import types

    body = await richest_body(wire, dialect)
    contents = [types.Content.model_validate(content) for content in body.pop("contents")]
    config = types.GenerateContentConfig.model_validate(body.pop("generationConfig") | body)
    assert contents[2].parts[0].function_response.name == "read"
    assert config.tool_config.function_calling_config.allowed_function_names == ["read", "bash"]
