import pytest

from midturn.testing import Call, Reply
from tests.testing.wire import assistant, system, text, user

API = "anthropic"
TOOL = {"name": "read", "input_schema": {"type": "object"}}
MARK = {"cache_control": {"type": "ephemeral"}}
ADAPTIVE = {"thinking": {"type": "adaptive"}}
DROP = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}


def beta(name):
    return {"headers": {"anthropic-beta": name}}


EFFORT_BETA = beta("mid-conversation-output-config-2026-07-01")
TOOLS_BETA = beta("mid-conversation-tool-changes-2026-07-01")
BINDING_BETA = beta("thinking-binding-controls-2026-08-01")


def use(id="a", input=None):
    return {"type": "tool_use", "id": id, "name": "read", "input": input or {}}


def result(id="a"):
    return {"type": "tool_result", "tool_use_id": id, "content": "done"}


def step(*ids):
    return [assistant([use(id) for id in ids]), user([result(id) for id in ids])]


def budget(tokens, **fields):
    return {"thinking": {"type": "enabled", "budget_tokens": tokens}, **fields}


def effort(level):
    return {"output_config": {"effort": level}}


def change(kind, name="read"):
    return system([{"type": f"tool_{kind}", "tool": {"type": "tool_reference", "name": name}}])


LOOP = [user(), *step("a")]
LATE_EFFORT = {"history": [user(), system([], **effort("low"))]}
REMOVAL = {"history": [user(), change("removal")], "tools": [TOOL]}
TWINS = {
    "call without result": (
        "without `tool_result`",
        [user(), assistant([use("a"), use("b")]), user([result("a")])],
        [user(), *step("a", "b")],
    ),
    "result without call": ("unexpected `tool_use_id`", [user([result()])], LOOP),
    "text before result": (
        "without `tool_result`",
        [user(), assistant([use()]), user([text("x"), result()])],
        [user(), assistant([use()]), user([result(), text("x")])],
    ),
    "system message before result": (
        "without `tool_result`",
        [user(), assistant([use()]), system(), user([result()])],
        [*LOOP, system()],
    ),
    "same-role messages are merged": (
        "without `tool_result`",
        [user(), assistant([use()]), user(), user([result()])],
        [user(), assistant([use("a")]), assistant([use("b")]), LOOP[2], user([result("b")])],
    ),
    "id with a pipe": ("pattern", [user(), *step("a|b")], [user(), *step("a_b-1")]),
    "id used twice": ("unique", [*LOOP, *step("a")], [*LOOP, *step("b")]),
    "arguments not an object": ("an object", [user(), assistant([use(input="{")]), LOOP[2]], LOOP),
    "empty text": ("non-empty", [user([text("")])], [user([text("x")])]),
    "empty message": ("non-empty", [user(), assistant([]), user()], [user(), assistant(), user()]),
    "lone surrogate": ("not valid JSON", [user("\ud83d")], [user("\U0001f600")]),
    "prefill": (
        "prefill",
        [user(), assistant()],
        {"history": [user(), assistant()], "rules": {"prefill": True}},
    ),
    "budget on an adaptive model": (
        "thinking.type.enabled",
        budget(2048, rules={"thinking_type": "adaptive"}),
        ADAPTIVE,
    ),
    "adaptive on a budget model": (
        "thinking.type.adaptive",
        ADAPTIVE | {"rules": {"thinking_type": "enabled"}},
        budget(2048),
    ),
    "thinking without reasoning": ("not supported", ADAPTIVE | {"model": "plain"}, ADAPTIVE),
    "small budget": ("1024", budget(1023), budget(1024)),
    "budget over max_tokens": (
        "max_tokens",
        budget(32000),
        budget(32000, **beta("interleaved-thinking-2025-05-14")),
    ),
    "forced tool with a budget": (
        "forces tool use",
        budget(2048, tools=[TOOL], tool_choice={"type": "any"}),
        budget(2048, tools=[TOOL], tool_choice={"type": "auto"}),
    ),
    "unknown effort": ("minimal", effort("minimal"), effort("low")),
    "effort the model lacks": ("max", effort("max") | {"model": "beta"}, effort("max")),
    "message effort without its beta": ("beta", LATE_EFFORT, LATE_EFFORT | EFFORT_BETA),
    "message effort under Claude Code's beta": (
        "beta",
        LATE_EFFORT,
        LATE_EFFORT | beta("per-turn-control-2026-07-01"),
    ),
    "tool change without its beta": ("beta", REMOVAL, REMOVAL | TOOLS_BETA),
    "change of an undeclared tool": (
        "not declared",
        REMOVAL | TOOLS_BETA | {"tools": []},
        REMOVAL | TOOLS_BETA,
    ),
    "block binding without its beta": (
        "beta",
        {"thinking": DROP},
        {"thinking": DROP} | BINDING_BETA,
    ),
    "system role on an older model": (
        "Unexpected role",
        {"history": [user(), system()], "rules": {"system_messages": False}},
        {"history": [user(), system()], "rules": {"system_messages": True}},
    ),
    "five cache marks": (
        "maximum of 4",
        [user([text("x") | MARK] * 5)],
        [user([text("x") | MARK] * 4)],
    ),
    "tool declared twice": ("unique", {"tools": [TOOL, TOOL]}, {"tools": [TOOL]}),
    "no max_tokens": ("max_tokens", {"max_tokens": None}, {"max_tokens": 5}),
    "request too large": (
        "request_too_large",
        {"history": [user("x" * 500)], "rules": {"max_request_bytes": 500}},
        [user()],
    ),
}


@pytest.mark.parametrize("case", TWINS)
async def test_is_refused_and_its_twin_accepted(client, case):
    await client.twins(API, *TWINS[case])


async def think(client, history, **fields):
    """The history after one more thinking turn."""
    client.server.script(Reply("hello", thinking=f"thought {len(history)}"))
    answer = await client.ask(API, history, **fields)
    return [*history, assistant(answer["content"]), user("more")]


def without_thinking(history, index):
    return [*history[:index], assistant(history[index]["content"][1:]), *history[index + 1 :]]


async def test_altered_thinking_is_refused(client):
    history = await think(client, [user()])
    altered = assistant([history[1]["content"][0] | {"thinking": "else"}, text("hello")])
    await client.twins(API, "Invalid `signature`", [user(), altered, user()], history)


@pytest.mark.parametrize("reply", [Reply("x", thinking=""), Reply("x", redacted=True)])
async def test_thinking_from_another_account_is_refused(server, client, reply):
    server.script(reply, reply)
    foreign = await client.ask(API)
    server.forget_signatures()
    own = await client.ask(API)
    histories = ([user(), assistant(answer["content"]), user()] for answer in (foreign, own))
    await client.twins(API, "Invalid `signature`", *histories)


async def test_another_models_thinking_is_dropped_or_refused(client):
    history = await think(client, [user()])
    request = await client.record(API, history, model="beta")
    assert request.dropped == {"messages.1.content.0": "model_binding_mismatch"}
    refused = {"history": history, "model": "beta", "rules": {"other_model_thinking": "refuse"}}
    await client.twins(API, "Invalid `signature`", refused, history)


@pytest.mark.parametrize("edit", [{"system": "new"}, {"tools": [TOOL]}, {"first": "edited"}])
async def test_bound_thinking_is_refused_after_an_earlier_edit(server, client, edit):
    server.configure(prefix_binding=True)
    history = await think(client, [user()])
    edited = {"history": [user(edit["first"]), *history[1:]]} if "first" in edit else edit
    marked = [user([text("hi") | MARK]), *history[1:], system()]
    await client.twins(API, "different conversation", {"history": history} | edited, marked)


async def test_bound_thinking_may_lose_its_oldest_block_but_not_a_middle_one(server, client):
    server.configure(prefix_binding=True)
    history = [user()]
    for _ in range(3):
        history = await think(client, history)
    await client.twins(
        API, "different conversation", without_thinking(history, 3), without_thinking(history, 1)
    )


async def test_stale_thinking_is_dropped_on_request_and_listed(server, client):
    server.configure(prefix_binding=True)
    history = await think(client, [user()])
    answer = await client.ask(API, history, system="new", thinking=DROP, **BINDING_BETA)
    assert answer["input_transformations"] == [
        {
            "type": "thinking_dropped",
            "path": "messages.1.content.0",
            "reason": "prefix_binding_mismatch",
        }
    ]


async def test_a_budget_model_stays_off_in_a_turn_that_began_without_thinking(server, client):
    server.configure(thinking_type="enabled")
    assert (await client.record(API, LOOP, **budget(8192))).effort == "off"
    server.script(Reply(calls=[Call("read", id="a")]))
    own = assistant((await client.ask(API, **budget(8192)))["content"])
    assert (await client.record(API, [user(), own, LOOP[2]], **budget(8192))).effort == "medium"


async def test_appended_changes_take_effect_and_keep_the_cache(client):
    fields = {"tools": [TOOL, TOOL | {"name": "write"}], **MARK, **effort("high")}
    betas = beta(",".join(b["headers"]["anthropic-beta"] for b in (EFFORT_BETA, TOOLS_BETA)))
    first = await client.record(API, [user()], **fields)
    history = [user(), system([], **effort("low")), change("removal", "write")]
    second = await client.record(API, history, **fields, **betas)
    assert (second.effort, second.tools) == ("low", ["read"])
    assert second.declared_tools == ["read", "write"]
    assert second.usage.cache_read == first.usage.cache_write > 0
    third = await client.record(API, [*history, change("addition", "write")], **fields, **betas)
    assert third.tools == ["read", "write"]


@pytest.mark.parametrize("edit", [effort("low"), {"model": "beta"}, {"system": "new"}])
async def test_an_edit_at_the_top_loses_the_cache(client, edit):
    await client.ask(API, **MARK)
    assert (await client.record(API, **MARK)).usage.cache_read > 0
    assert (await client.record(API, **MARK, **edit)).usage.cache_read == 0


async def test_nothing_is_cached_without_a_mark(client):
    await client.ask(API)
    usage = (await client.record(API)).usage
    assert usage.prompt == usage.input > 0
