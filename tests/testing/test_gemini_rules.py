import pytest

from midturn.testing import Call, Reply
from tests.testing.wire import turn

API = "gemini"
ASK = turn("user", "hi")
SKIP = "skip_thought_signature_validator"


def call(id="a", signature=SKIP):
    return {"functionCall": {"id": id, "name": "read", "args": {}}, "thoughtSignature": signature}


def response(id="a", **fields):
    return {"functionResponse": {"id": id, "name": "read", "response": {"output": "done"}} | fields}


def step(signature=SKIP, **fields):
    return [ASK, turn("model", call(signature=signature)), turn("user", response(**fields))]


def thinking(model="alpha", **config):
    return {"model": model, "generationConfig": {"thinkingConfig": config}}


def allowed(mode, name):
    config = {"mode": mode, "allowedFunctionNames": [name]}
    tools = [{"functionDeclarations": [{"name": "read"}]}]
    return {"tools": tools, "toolConfig": {"functionCallingConfig": config}}


PARALLEL = turn("model", call("a"), call("b", None))
TWINS = {
    "unsigned call": ("missing a thought_signature", step(None), step()),
    "only the current turn is checked": ("missing", step(None), [*step(None), ASK]),
    "older models need no signature": (
        "missing",
        step(None),
        {"history": step(None), "rules": {"thought_signatures": False}},
    ),
    "foreign signature": ("Corrupted", step("QUFBQQ=="), step()),
    "too few responses": (
        "number of function response parts",
        [ASK, PARALLEL, turn("user", response("a"))],
        [ASK, PARALLEL, turn("user", response("a"), response("b"))],
    ),
    "call after a model turn": (
        "immediately after",
        [ASK, turn("model", "x"), *step()[1:]],
        step(),
    ),
    "call first": ("immediately after", step()[1:], step()),
    "response with another name": ("matches no call", step(name="write"), step()),
    "response with another id": ("matches no call", step(id="b"), step()),
    "response not an object": ("not an object", step(response="done"), step()),
    "no parts": ("must not be empty", [turn("user")], [ASK]),
    "assistant role": ("valid role", [turn("assistant", "x"), ASK], [turn("model", "x"), ASK]),
    "level and budget": (
        "only one",
        thinking(thinkingLevel="LOW", thinkingBudget=2048),
        thinking(thinkingLevel="LOW"),
    ),
    "unknown level": ("max", thinking(thinkingLevel="MAX"), thinking(thinkingLevel="XHIGH")),
    "level the model lacks": (
        "xhigh",
        thinking("beta", thinkingLevel="XHIGH"),
        thinking("beta", thinkingLevel="HIGH"),
    ),
    "off where thinking is a must": (
        "Budget 0",
        thinking("beta", thinkingBudget=0),
        thinking(thinkingBudget=0),
    ),
    "budget out of range": (
        "budget 64",
        thinking(thinkingBudget=64) | {"rules": {"thinking_budget": (128, 32768)}},
        thinking(thinkingBudget=-1),
    ),
    "allowed names in auto mode": ("mode", allowed("AUTO", "read"), allowed("VALIDATED", "read")),
    "allowed name not declared": ("subset", allowed("ANY", "write"), allowed("ANY", "read")),
}


@pytest.mark.parametrize("case", TWINS)
async def test_is_refused_and_its_twin_accepted(client, case):
    await client.twins(API, *TWINS[case])


async def test_a_signature_holds_only_on_the_account_that_made_it(server, client):
    async def signed_step():
        server.script(Reply(calls=[Call("read", id="a")]))
        content = (await client.ask(API))["candidates"][0]["content"]
        return [ASK, content, turn("user", response())]

    foreign = await signed_step()
    server.forget_signatures()
    await client.twins(API, "Corrupted", foreign, await signed_step())
