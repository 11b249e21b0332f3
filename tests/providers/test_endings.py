"""Every way in which the vendors' SDKs say that a reply can end."""

import json
from typing import get_args

import pytest

from midturn.providers.failures import Failure
from midturn.testing import Failure as Scripted
from midturn.testing import Raw
from tests.support.wire import user

RETRIED, GIVEN_UP = ("outage", True), ("invalid", False)


def stream_of(*events):
    return Raw("".join(f"data: {json.dumps(each)}\n\n" for each in events).encode())


async def reply_to(wire, api, *events):
    await wire.ask(api, messages := [user("go")], stream_of(*events))
    return messages[-1]


async def ending(wire, api, *events):
    """The reply's stop, or else the failure's kind and whether it is transient."""
    try:
        return (await reply_to(wire, api, *events)).stop
    except Failure as failure:
        return failure.kind, failure.transient


def candidate(reason, **more):
    return {"candidates": [{"content": {"parts": [{"text": "a"}]}, "finishReason": reason, **more}]}


@pytest.mark.parametrize("reason", ["schema_enforcement_failed", "server_timeout"])
async def test_a_reply_that_anthropic_gives_up_on_is_asked_for_again(wire, reason):
    call = {"type": "tool_use", "id": "a", "name": "bash", "input": {}}
    start = {"type": "content_block_start", "index": 0, "content_block": call}
    end = {"type": "message_delta", "delta": {"stop_reason": reason}}
    assert await ending(wire, "anthropic", start, end) == RETRIED


@pytest.mark.parametrize(
    ("reason", "expected"),
    [
        ("CONTINUATION", "length"),
        ("SAFETY", "refusal"),
        ("TOO_MANY_TOOL_CALLS", RETRIED),
        ("MISSING_THOUGHT_SIGNATURE", GIVEN_UP),
        ("FINISH_REASON_UNSPECIFIED", RETRIED),  # the stream ends, and the reply has not
    ],
)
async def test_only_geminis_filters_are_refusals(wire, reason, expected):
    assert await ending(wire, "gemini", candidate(reason)) == expected


@pytest.mark.parametrize(("last", "stop"), [("STOP", "stop"), ("CONTINUATION", "length")])
async def test_a_gemini_reply_goes_on_while_it_gets_a_new_token(wire, last, stop):
    usage = {"usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 3}}
    for token in ("one", "two"):
        wire.server.script(stream_of(candidate("CONTINUATION", continuationToken=token) | usage))
    reply = await reply_to(wire, "gemini", candidate(last, continuationToken="two") | usage)
    assert (reply.text, reply.stop, reply.usage.input, reply.usage.output) == ("aaa", stop, 10, 9)
    bodies = [request.body for request in wire.server.requests]
    assert bodies[1:] == [bodies[0] | {"continuationToken": token} for token in ("one", "two")]


@pytest.mark.parametrize(("end", "text"), [("CONTINUATION", "aaa"), ("STOP", "aa")])
async def test_geminis_token_and_counts_may_come_before_its_last_event(wire, end, text):
    usage = {"usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 3}}
    events = [candidate(None, continuationToken="one") | usage, candidate(end)]
    if end == "CONTINUATION":
        wire.server.script(stream_of(*events))
        events = [candidate("STOP")]
    reply = await reply_to(wire, "gemini", *events)
    assert (reply.text, reply.stop, reply.usage.input, reply.usage.output) == (text, "stop", 10, 3)


async def test_a_refusal_keeps_the_reason_that_the_api_gave(wire):
    stop = {"stop_reason": "refusal", "stop_details": {"category": "cyber", "explanation": "No."}}
    for api, event, why in (
        ("anthropic", {"type": "message_delta", "delta": stop}, "cyber: No."),
        ("gemini", candidate("RECITATION"), "RECITATION"),
        ("gemini", {"promptFeedback": {"blockReason": "OTHER"}}, "the prompt was blocked: OTHER"),
    ):
        reply = await reply_to(wire, api, event)
        assert (reply.stop, reply.error) == ("refusal", why)


async def test_anthropics_later_counts_and_signature_replace_the_earlier(wire):
    block = {"type": "thinking", "thinking": "", "signature": "early"}
    signed = {"type": "signature_delta", "signature": "whole"}
    usage = {"input_tokens": 0, "cache_read_input_tokens": 90, "cache_creation_input_tokens": None}
    opening = {"usage": {"input_tokens": 90, "cache_creation_input_tokens": 5}}
    reply = await reply_to(
        wire,
        "anthropic",
        {"type": "message_start", "message": opening},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": signed},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
    )
    assert reply.content[0].opaque == {"signature": "whole"}
    assert (reply.usage.input, reply.usage.cache_read, reply.usage.cache_write) == (0, 90, 5)


async def test_a_refusal_in_openais_content_is_a_refusal(wire):
    chunk = {"choices": [{"delta": {"refusal": "No."}, "finish_reason": "stop"}]}
    assert await ending(wire, "openai-chat", chunk) == "refusal"
    item = {"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}
    done = {"type": "response.completed", "response": {"output": [item]}}
    assert await ending(wire, "openai-responses", done) == "refusal"


@pytest.mark.slow
async def test_a_failed_response_is_retried_only_if_the_request_is_not_at_fault(wire):
    from openai.types.responses import ResponseError

    passing = dict.fromkeys(("server_error", "vector_store_timeout"), RETRIED)
    passing["rate_limit_exceeded"] = ("quota", True)
    for code in get_args(ResponseError.model_fields["code"].annotation):
        failed = {"type": "response.failed", "response": {"error": {"code": code, "message": "No"}}}
        assert await ending(wire, "openai-responses", failed) == passing.get(code, GIVEN_UP), code


async def test_a_rate_limit_is_not_retried_against_the_providers_advice(wire):
    limit = Scripted.rate_limit(headers={"x-should-retry": "false"})
    with pytest.raises(Failure) as raised:
        await wire.ask("anthropic", [user("go")], limit)
    assert (raised.value.kind, raised.value.transient) == ("quota", False)
