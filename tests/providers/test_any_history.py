"""Generated histories are valid requests for every model, and growing one keeps its prefix."""

import asyncio

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from midturn.core.messages import (
    AssistantMessage,
    CustomMessage,
    Image,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    UserMessage,
)
from midturn.providers.client import body_of
from midturn.testing import Call, Reply
from tests.support.wire import DIALECTS, EFFORTS, TOOLS, config_note, open_wire, results, user

words = st.text(max_size=8)
texts = st.builds(Text, st.text(st.characters(exclude_categories=()), max_size=8))
images = st.builds(Image, st.just("aGk="), st.sampled_from(["image/png", "image/svg+xml"]))
contents = st.lists(texts | images, max_size=3).map(tuple)
ids = st.sampled_from(["a", "b", "", "call_a|fc_b", "functions.read:0", "x" * 80, "é", "abcDEF123"])
names = st.sampled_from(["read", "Read file", "mcp.server/tool", "9", "", "n" * 90])
opaque = st.none() | st.just({"signature": "foreign", "thoughtSignature": "foreign", "id": "rs_1"})
outside_blocks = (
    texts
    | st.builds(Thinking, words, opaque=opaque)
    | st.builds(ToolCall, ids, names, st.dictionaries(words, words, max_size=2), opaque=opaque)
)
stored = st.one_of(
    st.builds(UserMessage, contents),
    st.builds(CustomMessage, contents),
    st.builds(ToolResult, ids, names, contents, st.booleans()),
    st.builds(
        AssistantMessage,
        st.lists(outside_blocks, max_size=4).map(tuple),
        stop=st.sampled_from(["stop", "tool_calls", "length", "aborted", "error"]),
        origin=st.sampled_from([None, None, "elsewhere"]),
    ),
)
replies = st.builds(
    Reply,
    words,
    st.none() | words,
    st.lists(st.builds(Call, st.just("read"), id=st.none() | ids), max_size=3),
    redacted=st.booleans(),
    stop=st.sampled_from([None, None, "length"]),
)
moves = st.one_of(
    st.tuples(st.just("store"), stored),
    st.tuples(st.just("ask"), st.tuples(st.booleans(), replies, st.booleans())),
    st.tuples(st.just("ask"), st.tuples(st.booleans(), replies, st.just(True))),
    st.tuples(st.just("effort"), st.sampled_from(EFFORTS)),
    st.tuples(st.just("tools"), st.none() | st.sets(st.sampled_from(list(TOOLS))).map(sorted)),
    st.tuples(st.just("compact"), st.integers(0, 6)),
)


async def play(wire, pair, script):
    """Two models take turns in one history. The server refuses whatever its API would."""
    messages, config = [], {"effort": "high", "active": None, "initial": None}
    earlier = {}  # each model's closed rounds at its last request

    async def ask(dialect, reply):
        fields = config | ({"effort": "off"} if dialect == "blind" else {})
        request = await wire.ask(dialect, messages, reply, **fields)
        assert not request.dropped
        if dialect not in ("blind", "deepseek"):
            assert request.effort == config["effort"]
        rounds = list(map(bytes, wire.rendered.request.rounds))
        before = earlier.get(dialect, [])
        assert rounds[: len(before)] == before
        earlier[dialect] = rounds[:-1]
        # What was encoded step by step is what a new process would send.
        assert body_of(wire.render_anew(dialect, messages[:-1], **fields).request) == request.raw

    for move, value in [*script, *(("ask", (second, "ok", False)) for second in (False, True))]:
        if move == "store":
            messages.append(value)
        elif move == "ask":
            second, reply, answered = value
            await ask(pair[second], reply)
            messages += results(messages[-1]) if answered else ()
        elif move == "compact":
            kept = [message for message in messages[value:] if message.role != "custom"]
            messages, config["initial"] = [user("summary"), *kept], config["active"]
            earlier.clear()
        else:
            if move == "effort" and "off" in (value, config["effort"]):
                earlier.clear()  # appended efforts are refused while thinking is off
            messages.append(config_note(**{move: value}))
            config["effort" if move == "effort" else "active"] = value
            if move == "tools" and config["initial"] is not None:
                earlier.clear()  # it may declare a new tool, which voids bound thinking


def check(pairs, examples):
    with asyncio.Runner() as runner:
        opening = open_wire()
        wire = runner.run(opening.__aenter__())

        @settings(
            max_examples=examples,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(st.lists(moves, min_size=4, max_size=16))
        def every_pair(script):
            for pair in pairs:
                wire.restart()
                wire.server.requests.clear()
                runner.run(play(wire, pair, script))

        try:
            every_pair()
        finally:
            runner.run(opening.__aexit__(None, None, None))


def test_generated_histories_suit_each_dialect():
    names = list(DIALECTS)
    check(list(zip(names, names[1:] + names[:1], strict=True)), examples=6)


@pytest.mark.slow
@pytest.mark.parametrize("first", DIALECTS)
def test_generated_histories_suit_every_pair_of_dialects(first):
    check([(first, second) for second in DIALECTS], examples=15)
