"""Claude Code's frames: its control protocol, its content blocks, and its errors."""

from typing import Any

import msgspec

from midturn.agents.outside.profile import Profile
from midturn.core.errors import AgentError, FailureKind
from midturn.core.messages import Content, Image, Text
from midturn.process.frames import Answer, Id, Incoming, Json, RpcError
from midturn.providers.failures import classify

ARGUMENTS = (
    *("-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
    *("--include-partial-messages", "--permission-prompt-tool", "stdio"),
)
_KINDS: dict[str, FailureKind] = {
    "rate_limit": "quota",
    "billing_error": "quota",
    "server_error": "outage",
    "overloaded": "outage",
    "authentication_failed": "auth",
    "oauth_org_not_allowed": "auth",
    "invalid_request": "invalid",
    "model_not_found": "invalid",
}


class Control:
    """A request's method is its `subtype`; any other frame's is its `type`."""

    _decode = msgspec.json.Decoder(Json).decode

    def parse(self, line: bytes) -> Incoming | Answer:
        match frame := self._decode(line):
            case {
                "type": "control_request",
                "request_id": str(id) | int(id),
                "request": {"subtype": str(method)},
            }:
                return Incoming(method, frame["request"], id)
            case {
                "type": "control_response",
                "response": {"request_id": str(id) | int(id), **answer},
            }:
                if answer.get("subtype") == "error":
                    code, why = str(answer.get("error_code")), str(answer.get("error"))
                    return Answer(int(id), error=RpcError(code, why))
                return Answer(int(id), answer.get("response") or {})
            case {"type": str(kind)}:
                return Incoming(kind, frame)
        raise ValueError("a frame without a type")

    def call(self, method: str, params: Any, id: Id | None) -> Json:
        if id is None:
            return {"type": method, **params}
        request = {"subtype": method, **(params or {})}
        return {"type": "control_request", "request_id": str(id), "request": request}

    def answer(self, answer: Answer) -> Json:
        if answer.error:
            body = {"subtype": "error", "error": str(answer.error)}
        else:
            body = {"subtype": "success", "response": answer.result}
        return {"type": "control_response", "response": {"request_id": answer.id, **body}}


CONTROL = Control()


def content_from(blocks: str | list[Json] | None) -> Content:
    if not isinstance(blocks, list):
        return (Text(blocks),) if blocks else ()
    return tuple(map(_block_from, blocks))


def _block_from(block: Json) -> Text | Image:
    match block:
        case {"type": "text", "text": text}:
            return Text(text)
        case {"type": "image", "source": {"data": data, "media_type": media_type}}:
            return Image(data, media_type)
    return Text(f"[{' '.join(filter(None, (block['type'], block.get('tool_name'))))}]")


def window_of(result: Json, model: str) -> int | None:
    used = (result.get("modelUsage") or {}).items()
    return next((each["contextWindow"] for name, each in used if name == model), None)


def failure_of(
    result: Json, cause: str | None, resets_at: float | None, profile: Profile
) -> AgentError | None:
    """The error in a `result` frame. `cause` is the `error` of the reply that announced it."""
    # Its subtype says "success" even when the API failed, or a user's hook blocked the prompt.
    if not result.get("is_error") and (result.get("num_turns") or not result.get("result")):
        return None
    said = result.get("result") or "; ".join(result.get("errors") or ()) or result.get("subtype")
    status = result.get("api_error_status")
    kind = _KINDS.get(cause or "") or (classify(said, status).kind if status else "agent")
    if result.get("terminal_reason") == "prompt_too_long":
        kind = "overflow"
    return profile.failure(str(said), kind, resets_at)
