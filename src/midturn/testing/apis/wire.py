"""What the four APIs share: the protocol that each fills, and helpers for reading and writing."""

import re
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from midturn.testing.cache import Piece
from midturn.testing.request import ApiName, Conversation, Json, Request
from midturn.testing.script import Failure, FailureKind, Reply, Usage
from midturn.testing.signing import Signer

Frames = Iterator[bytes | None]
"""A stream's frames. None follows each delta: there the server may pause."""

_BUDGETS = ((0, "off"), (1024, "minimal"), (2048, "low"), (8192, "medium"), (16384, "high"))


class Refused(Exception):
    """The real API would not take this request."""

    def __init__(self, message: str, kind: FailureKind = "invalid", **fields: Any) -> None:
        super().__init__(message)
        self.failure = Failure(kind, message, **fields)


class Error(Struct, frozen=True):
    """A failure in one vendor's form."""

    status: int
    body: Json
    headers: Mapping[str, str] = {}


class Answer(Struct, frozen=True):
    """A scripted reply with all that is needed to write it."""

    request: Request
    reply: Reply
    usage: Usage
    signer: Signer

    @property
    def model(self) -> str:
        return self.reply.model or self.request.model

    @property
    def thinks(self) -> bool:
        return self.reply.thinking is not None or self.reply.redacted

    @property
    def thinking(self) -> Sequence[str]:
        return () if self.reply.redacted else chunks(self.reply.thinking)

    @property
    def text(self) -> Sequence[str]:
        return chunks(self.reply.text)

    @property
    def stop(self) -> str:
        return self.reply.stop or ("calls" if self.reply.calls else "end")


class Api(Struct, frozen=True, kw_only=True):
    """One vendor's wire format."""

    name: ApiName
    read: Callable[[Request], Conversation]
    pieces: Callable[[Request], Iterable[Piece]]
    check: Callable[[Request, Signer], None]
    overflow: Callable[[Request, int, int], str]
    error: Callable[[Request, Failure], Error]
    whole: Callable[[Answer], Json]
    stream: Callable[[Answer], Frames]


def require(condition: object, message: str, **fields: Any) -> None:
    if not condition:
        raise Refused(message, **fields)


def require_effort(request: Request, level: str, known: Iterable[str], field: str) -> None:
    """Refuse a level that the API does not know, or that the model does not offer."""
    offered = request.rules.efforts
    valid = [k for k in known if offered is None or effort_name(k) in offered]
    require(
        level in valid,
        f"Unsupported value: '{field}' does not support '{level}' with this model. "
        f"Supported values are: {', '.join(valid) or 'none'}.",
        code="unsupported_value",
    )


def require_call_id(request: Request, call_id: str, pattern: str, field: str, **more: Any) -> None:
    pattern = request.rules.call_id_pattern or pattern
    message = f"{field}: String should match pattern '^{pattern}$'"
    require(re.fullmatch(pattern, call_id), message, **more)


def require_signature(
    request: Request, signer: Signer, signature: str, content: str, path: str, refusal: Refused
) -> bool:
    """Refuse what this server did not sign. Return whether the model gets to read it."""
    broken = signer.broken(signature, content=content, model=request.model)
    if broken == "model" and request.rules.other_model_thinking == "drop":
        request.dropped[path] = "model_binding_mismatch"
    elif broken:
        raise refusal
    return not broken


def effort_name(level: str) -> str:
    return "off" if level == "none" else level.lower()


def effort_of_budget(tokens: int) -> str:
    above = "xhigh" if tokens <= 32768 else "max"
    return next((level for budget, level in _BUDGETS if tokens <= budget), above)


def parsed(arguments: str) -> Json | str:
    """A call's arguments as an object, or the text itself if it is not one."""
    try:
        return msgspec.json.decode(arguments, type=Json)
    except msgspec.DecodeError:
        return arguments


def chunks(text: str | Sequence[str] | None) -> Sequence[str]:
    if not text:
        return ()
    return (text,) if isinstance(text, str) else text


def halves(text: str) -> Sequence[str]:
    """Arguments come in two deltas, so that a client has to join them."""
    middle = len(text) // 2
    return [half for half in (text[:middle], text[middle:]) if half]


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)


def data(payload: Json) -> bytes:
    return b"data: %b\n\n" % msgspec.json.encode(payload)


def event(kind: str, /, **fields: Any) -> bytes:
    return b"event: %b\n%b" % (kind.encode(), data({"type": kind, **fields}))


def retry_headers(failure: Failure) -> dict[str, str]:
    if failure.retry_after is None:
        return {}
    return {
        "retry-after": f"{failure.retry_after:g}",
        "retry-after-ms": f"{failure.retry_after * 1000:.0f}",
    }
