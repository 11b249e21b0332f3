"""A change of tools or effort reaches the API, and costs as little as the API allows."""

import pytest

from midturn.testing import Call, Reply
from tests.support.wire import TOOLS, config_note, results, user

KEEPING_THE_CACHE = ("claude-opus-5-5", "gpt-6-astra", "gpt-5", "gemini")


async def step(wire, dialect, messages, *, note=None, **fields):
    """Note a change, and take one step of a tool loop under it."""
    if note:
        messages.append(config_note(**note))
    request = await wire.ask(dialect, messages, Reply("", "thought", [Call("read")]), **fields)
    messages += results(messages[-1])
    return request


def thoughts(request):
    return sum(bool(message.thinking) for message in request.messages)


@pytest.mark.parametrize("dialect", KEEPING_THE_CACHE)
@pytest.mark.parametrize("restart", [False, True])
async def test_a_change_of_tools_keeps_the_cache_and_the_thinking(wire, dialect, restart):
    messages = [user("go")]
    last = await step(wire, dialect, messages)
    for count, active in enumerate([("read",), (), ("read", "bash"), None], start=1):
        if restart:
            wire.restart()
        request = await step(wire, dialect, messages, note={"tools": active}, active=active)
        assert set(request.tools) == set(TOOLS if active is None else active)
        assert request.usage.cache_read == last.usage.prompt
        assert thoughts(request) == count
        last = request


@pytest.mark.parametrize("dialect", ["anthropic", "claude-haiku-4-5"])
async def test_a_claude_without_system_messages_is_told_by_the_note(wire, dialect):
    messages = [user("go")]
    first = await step(wire, dialect, messages)
    request = await step(wire, dialect, messages, note={"tools": ("read",)}, active=("read",))
    assert "now: read." in request.messages[-1].text
    assert (request.usage.cache_read, thoughts(request)) == (first.usage.prompt, 1)


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "mistral"])
async def test_a_compatible_server_is_sent_only_the_active_tools(wire, dialect):
    messages = [user("go")]
    await step(wire, dialect, messages)
    for active in (("read",), ()):
        request = await step(wire, dialect, messages, note={"tools": active}, active=active)
        assert request.declared_tools == list(active)
        assert "tool_choice" not in request.body


@pytest.mark.parametrize("dialect", [*KEEPING_THE_CACHE, "anthropic"])
async def test_a_tool_is_not_declared_until_it_is_first_active(wire, dialect):
    messages, initial = [user("go")], ("read",)
    first = await step(wire, dialect, messages, initial=initial, active=initial)
    assert first.declared_tools == ["read"]
    request = await step(wire, dialect, messages, note={"tools": None}, initial=initial)
    assert request.tools == list(TOOLS)
    if dialect == "claude-opus-5-5":
        assert (request.usage.cache_read, thoughts(request)) == (first.usage.prompt, 1)


@pytest.mark.parametrize("dialect", KEEPING_THE_CACHE)
async def test_a_tool_that_the_host_takes_away_is_withdrawn_without_a_note(wire, dialect):
    messages = [user("go")]
    first = await step(wire, dialect, messages)
    request = await step(wire, dialect, messages, tools={"read": TOOLS["read"]})
    assert (request.tools, request.usage.cache_read) == (["read"], first.usage.prompt)


@pytest.mark.parametrize("dialect", ["claude-opus-5-5", "gpt-6-astra"])
async def test_a_change_of_effort_is_appended_where_the_model_takes_that(wire, dialect):
    messages = [user("go")]
    last = await step(wire, dialect, messages, effort="high")
    for effort in ("low", "medium"):
        request = await step(wire, dialect, messages, note={"effort": effort}, effort=effort)
        assert (request.effort, request.usage.cache_read) == (effort, last.usage.prompt)
        assert request.messages[-1].role == "user"  # results alone would not start the new effort
        last = request
        wire.restart()
    for effort in ("off", "low"):
        request = await step(wire, dialect, messages, note={"effort": effort}, effort=effort)
        assert request.effort == effort


async def test_budgeted_thinking_starts_in_the_middle_of_a_tool_loop(wire):
    messages = [user("go")]
    await step(wire, "claude-haiku-4-5", messages, effort="off")
    request = await step(wire, "claude-haiku-4-5", messages, note={"effort": "low"}, effort="low")
    assert request.effort == "low"
