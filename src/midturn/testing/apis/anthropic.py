"""Anthropic Messages: answers and errors."""

from collections.abc import Iterator, Sequence

from midturn.testing.apis import anthropic_read as reader
from midturn.testing.apis.anthropic_check import Prefix, check, signed_content
from midturn.testing.apis.wire import (
    Answer,
    Api,
    Error,
    Frames,
    event,
    halves,
    new_id,
    parsed,
    retry_headers,
)
from midturn.testing.request import Json, Request
from midturn.testing.script import Failure

_STOPS = {"end": "end_turn", "calls": "tool_use", "length": "max_tokens", "refusal": "refusal"}
_ERRORS = {
    "rate_limit": (429, "rate_limit_error", "This request would exceed your rate limit."),
    "overloaded": (529, "overloaded_error", "Overloaded"),
    "quota": (429, "rate_limit_error", "You have reached your API usage limits."),
    "auth": (401, "authentication_error", "invalid x-api-key"),
    "overflow": (400, "invalid_request_error", ""),
    "server_error": (500, "api_error", "Internal server error"),
    "invalid": (400, "invalid_request_error", "Invalid request"),
    "not_found": (404, "not_found_error", "Not found"),
    "too_large": (413, "request_too_large", "Request exceeds the maximum size"),
}
# For each kind of block: its field, and the type and field of the deltas that fill it.
_DELTAS = {
    "thinking": ("thinking", "thinking_delta", "thinking"),
    "text": ("text", "text_delta", "text"),
    "tool_use": ("input", "input_json_delta", "partial_json"),
}


def _error(request: Request, failure: Failure) -> Error:
    status, kind, message = _ERRORS[failure.kind]
    error: Json = {"type": kind, "message": failure.message or message}
    if failure.kind == "quota":
        error["details"] = {"error_code": "enforced_spend_limit_reached"}
    body = {"type": "error", "error": error, "request_id": new_id("req_")}
    return Error(status, body, retry_headers(failure))


def _sign(answer: Answer, block: Json) -> str:
    request, prefix = answer.request, Prefix()
    if request.rules.prefix_binding:
        for path, role, earlier in reader.prompt(request.body):
            if path not in request.dropped:
                prefix.add(role, earlier)
    content = signed_content(block)
    return answer.signer.sign(content, request.model, prefix.digest, prefix.predecessor)


def _thinks(answer: Answer) -> bool:
    """A model with budgets opens each turn with thinking, if and only if that is on."""
    request = answer.request
    if request.rules.thinking_type != "enabled":
        return answer.thinks
    if request.effort in (None, "off"):
        return False
    return answer.thinks or not request.messages[-1].results


def _blocks(answer: Answer) -> Iterator[tuple[Json, Sequence[str]]]:
    """Each finished block, with the deltas that make it up."""
    block: Json
    if answer.reply.redacted:
        block = {"type": "redacted_thinking"}
        yield block | {"data": _sign(answer, block)}, ()
    elif _thinks(answer):
        block = {"type": "thinking", "thinking": "".join(answer.thinking)}
        yield block | {"signature": _sign(answer, block)}, answer.thinking
    if answer.text:
        yield {"type": "text", "text": "".join(answer.text)}, answer.text
    for call in answer.reply.calls:
        block = {"type": "tool_use", "id": call.id or new_id("toolu_"), "name": call.name}
        yield block | {"input": parsed(call.text)}, halves(call.text)


def _message(answer: Answer, content: list[Json], stop: str | None) -> Json:
    usage = answer.usage
    message: Json = {
        "id": new_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": answer.model,
        "content": content,
        "stop_reason": stop,
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.input,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "output_tokens": usage.output if stop else min(usage.output, 1),
        },
    }
    if dropped := answer.request.dropped:
        message["input_transformations"] = [
            {"type": "thinking_dropped", "path": path, "reason": reason}
            for path, reason in dropped.items()
        ]
    return message


def _whole(answer: Answer) -> Json:
    return _message(answer, [block for block, _ in _blocks(answer)], _STOPS[answer.stop])


def _stream(answer: Answer) -> Frames:
    yield event("message_start", message=_message(answer, [], None))
    yield event("ping")
    for index, (block, deltas) in enumerate(_blocks(answer)):
        yield from _stream_block(index, block, deltas)
    if failure := answer.reply.error:
        yield event("error", **_error(answer.request, failure).body)
        return
    stop = {"stop_reason": _STOPS[answer.stop], "stop_sequence": None}
    yield event("message_delta", delta=stop, usage={"output_tokens": answer.usage.output})
    yield event("message_stop")


def _stream_block(index: int, block: Json, deltas: Sequence[str]) -> Frames:
    if block["type"] in _DELTAS:
        field, kind, delta_field = _DELTAS[block["type"]]
        empty = block | {field: {} if field == "input" else ""}
        if "signature" in block:
            empty["signature"] = ""
        yield event("content_block_start", index=index, content_block=empty)
        for piece in deltas:
            delta = {"type": kind, delta_field: piece}
            yield event("content_block_delta", index=index, delta=delta)
            yield None
    else:
        yield event("content_block_start", index=index, content_block=block)
    if "signature" in block:
        delta = {"type": "signature_delta", "signature": block["signature"]}
        yield event("content_block_delta", index=index, delta=delta)
    yield event("content_block_stop", index=index)


ANTHROPIC = Api(
    name="anthropic",
    read=reader.read,
    pieces=reader.pieces,
    check=check,
    overflow=lambda _, tokens, window: f"prompt is too long: {tokens} tokens > {window} maximum",
    error=_error,
    whole=_whole,
    stream=_stream,
)
