"""Gemini: answers and errors."""

from collections.abc import Iterator, Sequence

import msgspec

from midturn.testing.apis import gemini_read as reader
from midturn.testing.apis.wire import Answer, Api, Error, Frames, chunks, new_id, parsed
from midturn.testing.request import Json, Request
from midturn.testing.script import Failure

_STOPS = {"end": "STOP", "calls": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}
_EXHAUSTED = (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota.")
_ERRORS = {
    "rate_limit": _EXHAUSTED,
    "overloaded": (503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
    "quota": _EXHAUSTED,
    "auth": (400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
    "overflow": (400, "INVALID_ARGUMENT", ""),
    "server_error": (500, "INTERNAL", "An internal error has occurred."),
    "invalid": (400, "INVALID_ARGUMENT", "Request contains an invalid argument."),
    "not_found": (404, "NOT_FOUND", "The model is not found."),
    "too_large": (400, "INVALID_ARGUMENT", "Request payload size exceeds the limit."),
}
# A spent daily quota differs from a rate limit only here: it too suggests a short delay.
_QUOTAS = {
    "rate_limit": "GenerateRequestsPerMinutePerProjectPerModel",
    "quota": "GenerateRequestsPerDayPerProjectPerModel",
}
_RPC = "type.googleapis.com/google.rpc."


def _error(request: Request, failure: Failure) -> Error:
    code, status, message = _ERRORS[failure.kind]
    details: list[Json] = []
    if quota := _QUOTAS.get(failure.kind):
        details.append({"@type": f"{_RPC}QuotaFailure", "violations": [{"quotaId": quota}]})
    delay = failure.retry_after
    if delay is None and failure.kind == "quota":
        delay = 2
    if delay is not None:
        details.append({"@type": f"{_RPC}RetryInfo", "retryDelay": f"{delay:g}s"})
    if failure.kind == "auth":
        details.append({"@type": f"{_RPC}ErrorInfo", "reason": "API_KEY_INVALID"})
    code, message = failure.status or code, failure.message or message
    error = {"code": code, "message": message, "status": status}
    return Error(code, {"error": error | {"details": details} if details else error})


def _malformed(answer: Answer) -> bool:
    """Arguments are objects here, so a broken call shows only in the finish reason."""
    return any(isinstance(parsed(call.text), str) for call in answer.reply.calls)


def _parts(answer: Answer, thinking: Sequence[str], text: Sequence[str]) -> Iterator[list[Json]]:
    """The parts of each delta. The signature is on the first call, else on a last, empty text."""
    yield from ([{"text": piece, "thought": True}] for piece in thinking)
    yield from ([{"text": piece}] for piece in text)
    last: list[Json] = [
        {"functionCall": {"id": c.id or new_id("fc_"), "name": c.name, "args": parsed(c.text)}}
        for c in (() if _malformed(answer) else answer.reply.calls)
    ]
    rules = answer.request.rules
    if answer.thinks or (last and rules.thought_signatures and rules.reasons):
        last = last or [{"text": ""}]
        content = reader.signed_part(last[0])
        last[0]["thoughtSignature"] = answer.signer.sign(content, answer.request.model)
    if last:
        yield last


def _response(answer: Answer, response_id: str, parts: list[Json], *, last: bool) -> Json:
    candidate: Json = {"content": {"role": "model", "parts": parts}, "index": 0}
    response: Json = {
        "candidates": [candidate],
        "modelVersion": answer.model,
        "responseId": response_id,
    }
    if last:
        usage, stop = answer.usage, _STOPS[answer.stop]
        malformed = _malformed(answer) and not answer.reply.stop
        candidate["finishReason"] = "MALFORMED_FUNCTION_CALL" if malformed else stop
        response["usageMetadata"] = {
            "promptTokenCount": usage.prompt,
            "cachedContentTokenCount": usage.cache_read,
            "candidatesTokenCount": usage.output - usage.reasoning,
            "thoughtsTokenCount": usage.reasoning,
            "totalTokenCount": usage.prompt + usage.output,
        }
    return response


def _whole(answer: Answer) -> Json:
    deltas = _parts(answer, chunks("".join(answer.thinking)), chunks("".join(answer.text)))
    return _response(answer, new_id(""), [part for parts in deltas for part in parts], last=True)


def _frame(payload: Json) -> bytes:
    return b"data: %b\r\n\r\n" % msgspec.json.encode(payload)


def _stream(answer: Answer) -> Frames:
    response_id = new_id("")
    for parts in _parts(answer, answer.thinking, answer.text):
        yield _frame(_response(answer, response_id, parts, last=False))
        yield None
    if failure := answer.reply.error:
        # Not an event: the error follows the last one as bare JSON, over several lines.
        yield msgspec.json.format(msgspec.json.encode(_error(answer.request, failure).body)) + b"\n"
    else:
        yield _frame(_response(answer, response_id, [{"text": ""}], last=True))


GEMINI = Api(
    name="gemini",
    read=reader.read,
    pieces=reader.pieces,
    check=reader.check,
    overflow=lambda _, tokens, window: (
        f"The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window})."
    ),
    error=_error,
    whole=_whole,
    stream=_stream,
)
