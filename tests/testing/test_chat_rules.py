import pytest

from midturn.testing import Reply
from tests.testing.wire import assistant, system, user

API = "openai-chat"
TOOLS = {"tools": [{"type": "function", "function": {"name": "read"}}]}
IMAGE = [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]


def step(id="abcdefghi", content="done", **fields):
    call = {"id": id, "type": "function", "function": {"name": "read", "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": id, "content": content}
    return [user(), assistant(None, tool_calls=[call], **fields), result]


def on(dialect, history=None, **fields):
    return {"history": history, "rules": {"dialect": dialect}, **fields}


TWINS = {
    "call without result": ("must be followed by tool messages", step()[:2], step()),
    "message before result": ("must be followed", [*step()[:2], user(), step()[2]], step()),
    "result without call": ("must be a response", [user(), step()[2]], step()),
    "long id": ("{1,40}", step("a" * 41), step("a" * 40)),
    "empty assistant message": ("content or tool_calls", [assistant(None), user()], step()),
    "image in a result": ("only allowed", step(content=IMAGE), [*step(), user(IMAGE)]),
    "image without vision": (
        "image input",
        {"history": [user(IMAGE)], "model": "plain"},
        [user(IMAGE)],
    ),
    "empty tool list": ("empty array", {"tools": []}, TOOLS),
    "null effort": ("null", {"reasoning_effort": None}, {"reasoning_effort": "low"}),
    "effort without reasoning": (
        "low",
        {"reasoning_effort": "low", "model": "plain"},
        {"model": "plain"},
    ),
    "max_tokens on a reasoning model": (
        "max_completion_tokens",
        {"max_tokens": 9, "rules": {"max_tokens": False}},
        {"max_completion_tokens": 9},
    ),
    "effort beside tools": (
        "Function tools",
        TOOLS | {"reasoning_effort": "low", "rules": {"effort_with_tools": False}},
        TOOLS,
    ),
    "deepseek without its reasoning": (
        "reasoning_content",
        on("deepseek", step(), **TOOLS),
        on("deepseek", step(reasoning_content=""), **TOOLS),
    ),
    "deepseek needs it only while thinking": (
        "reasoning_content",
        on("deepseek", step(), thinking={"type": "enabled"}, **TOOLS),
        on("deepseek", step(), thinking={"type": "disabled"}, **TOOLS),
    ),
    "mistral id": ("{9}", on("mistral", step("call_1")), step()),
    "mistral id on a newer model": (
        "{9}",
        on("mistral", step("call_1")),
        {"history": step("call_1"), "rules": {"call_id_pattern": ".+"}},
    ),
    "mistral user after tool": (
        "invalid_request_message_order",
        on("mistral", [*step(), user()]),
        [*step(), assistant(), user()],
    ),
    "mistral system after tool": ("after role 'tool'", on("mistral", [*step(), system()]), step()),
    "mistral last message": (
        "Expected last role",
        on("mistral", [user(), assistant()]),
        [user(), assistant(prefix=True)],
    ),
    "ollama null content": (
        "content or tool_calls",
        on("ollama", [assistant(None), user()]),
        [assistant(""), user()],
    ),
    "openrouter effort and budget": (
        "Only one of",
        on("openrouter", reasoning={"effort": "low", "max_tokens": 2048}),
        {"reasoning": {"max_tokens": 2048}},
    ),
}


@pytest.mark.parametrize("case", TWINS)
async def test_is_refused_and_its_twin_accepted(client, case):
    await client.twins(API, *TWINS[case])


async def test_a_strict_template_fails_with_500_on_a_late_system_message(server, client):
    server.configure(strict_template=True)
    refusal = await client.twins(API, "at the beginning", [user(), system()], [system(), user()])
    assert refusal.status == 500


async def test_openrouter_wants_its_reasoning_details_unchanged(server, client):
    server.configure(dialect="openrouter")
    server.script(Reply("hello", thinking="hm"))
    message = (await client.ask(API))["choices"][0]["message"]
    altered = message | {"reasoning_details": [message["reasoning_details"][0] | {"text": "no"}]}
    await client.twins(API, "Invalid `signature`", [altered, user()], [message, user()])


async def test_deepseek_rounds_the_effort(server, client):
    server.configure(dialect="deepseek")
    assert (await client.record(API, reasoning_effort="medium")).effort == "high"


@pytest.mark.parametrize(
    ("dialect", "words"),
    [
        ("openrouter", "maximum context length is 50"),
        ("mistral", "too large for model with 50"),
        ("llama.cpp", '"n_ctx": 50'),
    ],
)
async def test_overflow_is_in_the_dialects_words(server, client, dialect, words):
    server.configure(dialect=dialect, context_window=50)
    await client.twins(API, words, [user("x" * 400)], [user()])
