import pytest

from midturn.testing import Call, Reply
from tests.testing.wire import assistant, user

API = "openai-responses"


def tool(name):
    return {"type": "function", "name": name}


def output(call_id="a"):
    return {"type": "function_call_output", "call_id": call_id, "output": "done"}


def step(call_id="a", **fields):
    call = {"type": "function_call", "call_id": call_id, "name": "read", "arguments": "{}"}
    return [user(), call | fields, output(call_id)]


def effort(level, **fields):
    return {"reasoning": {"effort": level}, **fields}


def update(**fields):
    return {"type": "configuration_update", **fields}


UPDATED = [user(), update(**effort("low"))]
TWINS = {
    "call without output": ("No tool output", step()[:2], step()),
    "output without call": ("No tool call", [user(), output()], step()),
    "long call id": ("string_above_max_length", step("a" * 65), step("a" * 64)),
    "foreign item id": ("begins with 'fc'", step(id="toolu_1"), step(id="fc_1")),
    "item sent twice": ("Duplicate", step(id="fc_1") + step("b", id="fc_1"), step() + step("b")),
    "unknown effort": ("banana", effort("banana"), effort("max")),
    "effort the model lacks": ("none", effort("none", model="beta"), effort("none")),
    "temperature while reasoning": (
        "temperature",
        effort("low", temperature=0.2),
        effort("none", temperature=0.2),
    ),
    "tool name with a dot": ("tool name", {"tools": [tool("a.b")]}, {"tools": [tool("a-b")]}),
    "long tool name": ("tool name", {"tools": [tool("a" * 65)]}, {"tools": [tool("a" * 64)]}),
    "input text from the assistant": (
        "input_text",
        [assistant([{"type": "input_text", "text": "x"}]), user()],
        [assistant([{"type": "output_text", "text": "x"}]), user()],
    ),
    "update on a model without them": (
        "configuration_update",
        {"history": UPDATED, "rules": {"configuration_update": False}},
        {"history": UPDATED, "rules": {"configuration_update": True}},
    ),
    "stored conversation": ("not found", {"previous_response_id": "resp_1"}, {}),
}


@pytest.mark.parametrize("case", TWINS)
async def test_is_refused_and_its_twin_accepted(client, case):
    await client.twins(API, *TWINS[case])


async def reasoned(client):
    client.server.script(Reply("hello", thinking="hm", calls=[Call("read", id="a")]))
    return (await client.ask(API, store=False))["output"]


async def test_reasoning_needs_the_item_that_followed_it(client):
    reasoning, message, call = await reasoned(client)
    whole = [user(), reasoning, message, call, output()]
    await client.twins(API, "required following item", [user(), reasoning, user()], whole)
    await client.twins(API, "required following item", [user(), reasoning, call, output()], whole)


async def test_an_item_with_its_id_needs_its_reasoning(client):
    _, message, _ = await reasoned(client)
    await client.twins(
        API, "required 'reasoning' item", [message, user()], [message | {"id": None}, user()]
    )


async def test_stateless_reasoning_needs_its_encrypted_content(client):
    reasoning, message, _ = await reasoned(client)
    bare = {"history": [reasoning | {"encrypted_content": None}, message, user()], "store": False}
    refusal = await client.twins(API, "not persisted", bare, [reasoning, message, user()])
    assert refusal.status == 404


async def test_reasoning_from_another_account_is_refused(server, client):
    foreign = await reasoned(client)
    server.forget_signatures()
    own = await reasoned(client)
    await client.twins(API, "invalid_encrypted_content", [*foreign, output()], [*own, output()])


async def test_an_update_changes_effort_and_tools_and_keeps_the_cache(client):
    fields = effort("high", tools=[tool("read"), tool("write")])
    first = await client.record(API, [user()], **fields)
    history = [user(), update(**effort("none"), tools={"remove": [tool("write")]})]
    second = await client.record(API, history, **fields)
    assert (second.effort, second.tools) == ("off", ["read"])
    assert second.usage.cache_read == first.usage.prompt
    history.append(update(tools={"replace": [{"reference": tool("write")}]}))
    assert (await client.record(API, history, **fields)).tools == ["write"]
    assert (await client.record(API, history, **fields | effort("low"))).usage.cache_read == 0


async def test_tools_inside_the_input_can_be_called_freeform(server, client):
    namespace = {"type": "namespace", "name": "ns", "tools": [{"type": "custom", "name": "exec"}]}
    history = [{"type": "additional_tools", "role": "developer", "tools": [namespace]}, user()]
    server.script(Reply(calls=[Call("exec", "1 + 1", id="a", custom=True)]))
    [call] = (await client.ask(API, history))["output"]
    answered = output() | {"type": "custom_tool_call_output"}
    request = await client.record(API, [*history, call, answered])
    assert request.tools == ["exec"]
    assert request.calls == [Call("exec", "1 + 1", "a", custom=True)]
