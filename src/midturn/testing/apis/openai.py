"""What Responses and Chat Completions share: content, tools, effort and errors."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from midturn.testing.apis.wire import Error, require, retry_headers
from midturn.testing.request import Conversation, Image, Json, Request
from midturn.testing.script import Failure

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")

_INVALID = "invalid_request_error"
_ERRORS = {
    "rate_limit": (429, "requests", "rate_limit_exceeded", "Rate limit reached for requests."),
    "overloaded": (503, "server_error", "server_is_overloaded", "The server is overloaded."),
    "quota": (429, "insufficient_quota", "insufficient_quota", "You exceeded your current quota."),
    "auth": (401, _INVALID, "invalid_api_key", "Incorrect API key provided."),
    "overflow": (400, _INVALID, "context_length_exceeded", ""),
    "server_error": (500, "server_error", "server_error", "The server had an error."),
    "invalid": (400, _INVALID, None, "Invalid request."),
    "not_found": (404, _INVALID, "model_not_found", "The model does not exist."),
    "too_large": (413, _INVALID, None, "Request too large."),
}
_OVERFLOWS = {
    "openai-responses": "Your input exceeds the context window of this model.",
    "openai-chat": "This model's maximum context length is {window} tokens. "
    "However, your messages resulted in {tokens} tokens.",
    "openrouter": "This endpoint's maximum context length is {window} tokens. "
    "However, you requested about {tokens} tokens.",
    "mistral": "Prompt contains {tokens} tokens, "
    "too large for model with {window} maximum context length",
    "llama.cpp": "request ({tokens} tokens) exceeds the available context size ({window} tokens)",
}


def overflow(request: Request, tokens: int, window: int) -> str:
    wording = _OVERFLOWS.get(request.rules.dialect or "", _OVERFLOWS[request.api])
    return wording.format(tokens=tokens, window=window)


def error(request: Request, failure: Failure) -> Error:
    status, kind, code, message = _ERRORS[failure.kind]
    dialect, overflowed = request.rules.dialect, failure.kind == "overflow"
    message, code = failure.message or message, failure.code or code
    if failure.kind == "quota" and dialect in ("openrouter", "deepseek"):
        status, message = 402, failure.message or "Insufficient credits."
    status = failure.status or status
    fields: Json = {"message": message, "type": kind, "param": None, "code": code}
    match dialect:
        case "openrouter":
            fields = {"code": status, "message": message, "metadata": {}}
        case "mistral":
            if code == "3230":
                fields["type"] = "invalid_request_message_order"
            elif overflowed:
                fields["code"] = "3051"
            return Error(status, {"object": "error", **fields}, retry_headers(failure))
        case "llama.cpp":
            fields = {"code": status, "message": message, "type": kind}
            if overflowed:
                counts = map(int, re.findall(r"(\d+) tokens", message))
                fields.update(zip(("n_prompt_tokens", "n_ctx"), counts, strict=False))
                fields["type"] = "exceed_context_size_error"
        case _ if overflowed:
            fields["param"] = "input" if request.api == "openai-responses" else "messages"
    return Error(status, {"error": fields}, retry_headers(failure))


def parts(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(content: Any) -> str:
    texts = (part.get("text") or part.get("refusal") for part in parts(content))
    return "\n".join(filter(None, texts))


def images_of(content: Any) -> list[Image]:
    images = []
    for part in parts(content):
        if address := part.get("image_url"):
            url = address if isinstance(address, str) else address["url"]
            inline = re.match(r"data:([^;,]+);base64,", url)
            images.append(Image(inline[1], url[inline.end() :]) if inline else Image("", url))
    return images


def tool_names(tools: Iterable[Json] | None) -> Iterator[str]:
    """The names in tool definitions or references; a hosted tool goes by its type."""
    for entry in tools or ():
        tool = entry.get("reference") or entry.get("definition") or entry
        kind = tool.get("type", "")
        if kind == "namespace" and "tools" in tool:
            yield from tool_names(tool["tools"])
        else:
            yield (tool.get(kind) or tool).get("name", kind)


def apply_tool_choice(conversation: Conversation, choice: Any) -> None:
    if choice == "none":
        conversation.restrict(())
    elif isinstance(choice, dict):
        # Chat Completions nests the list one level deeper than Responses.
        holder = choice.get("allowed_tools") or choice
        conversation.restrict(tool_names(holder.get("tools", [choice])))


def check_settings(request: Request) -> None:
    for name in request.declared_tools:
        require(
            re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name),
            f"Invalid tool name {name!r}: expected a match of '^[a-zA-Z0-9_-]{{1,64}}$'.",
            code="invalid_value",
        )
    rules = request.rules
    if request.effort not in (None, "off") and not (rules.dialect or rules.sampling_with_reasoning):
        for field in ("temperature", "top_p"):
            require(
                request.body.get(field) in (None, 1),
                f"Unsupported parameter: '{field}' is not supported with this model.",
                code="unsupported_parameter",
            )
