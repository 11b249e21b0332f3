"""OpenAI Chat Completions, and the many servers that imitate it."""

from typing import Any

from midturn.core.messages import Content, Stop, Text, Thinking, ToolCall
from midturn.core.resources import ToolSpec
from midturn.providers.apis.wire import (
    Api,
    Change,
    Json,
    Request,
    arguments_text,
    bearer,
    data_url,
    openai_usage,
    present,
)
from midturn.providers.draft import Block, Draft, Part
from midturn.providers.failures import Failure
from midturn.providers.history import Round
from midturn.providers.target import Target

_STOPS: dict[str, Stop] = {
    "length": "length",
    "model_length": "length",
    "content_filter": "refusal",
}
_ERRORS = ("error", "insufficient_system_resource", "network_error")


def _tool(spec: ToolSpec) -> Json:
    function = {"name": spec.name, "description": spec.description, "parameters": spec.parameters}
    return {"type": "function", "function": function}


def _round(round_: Round, change: Change, target: Target) -> list[Json]:
    messages = [_reply(round_.reply, target)] if round_.reply else []
    for result in round_.results:
        messages.append({"role": "tool", "tool_call_id": result.call_id, "content": result.text})
    if round_.said:
        if round_.results and not target.quirks.user_after_tool:
            messages.append(_reply((Text("I have the results."),), target))
        messages.append({"role": "user", "content": _content(round_.said)})
    return messages


def _reply(reply: tuple[Block, ...], target: Target) -> Json:
    text = "\n\n".join([block.text for block in reply if isinstance(block, Text)])
    message: Json = {"role": "assistant", "content": text or None}
    if target.quirks.reasoning_content:
        message["reasoning_content"] = ""
    for block in reply:
        if isinstance(block, ToolCall):
            function = {"name": block.name, "arguments": arguments_text(block.arguments)}
            call = {"id": block.id, "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(call | (block.opaque or {}))
        elif isinstance(block, Thinking) and block.opaque:
            # Thinking goes back in the field that it came in.
            if details := block.opaque.get("details"):
                message["reasoning_details"] = details
            elif block.opaque.get("field") == "content":
                thinking = {"type": "thinking", "thinking": [{"type": "text", "text": block.text}]}
                message["content"] = [thinking, *([{"type": "text", "text": text}] if text else [])]
            elif field := block.opaque.get("field"):
                message[field] = block.text
    return message


def _content(content: Content) -> str | list[Json]:
    texts = [block.text for block in content if isinstance(block, Text)]
    if len(texts) == len(content):  # some servers take nothing but a string
        return "\n\n".join(texts)
    return [
        {"type": "text", "text": block.text}
        if isinstance(block, Text)
        else {"type": "image_url", "image_url": {"url": data_url(block)}}
        for block in content
    ]


def _body(request: Request) -> Json:
    quirks = request.target.quirks
    choice: Json | str | None = None
    if request.allowed is not None:
        tools = [{"type": "function", "function": {"name": name}} for name in request.allowed]
        allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": tools}}
        choice = allowed if tools else "none"
    system = [{"role": "system", "content": request.system}] if request.system else []
    return present(
        model=request.target.model,
        stream=True,
        stream_options={"include_usage": True} if quirks.stream_usage else None,
        temperature=request.temperature,
        **{quirks.max_tokens_field: request.options.max_tokens},
        **_effort(request),
        **request.caching,
        tool_choice=choice,
        tools=request.tools,
        messages=[*system, *request.rounds],
    )


def _effort(request: Request) -> Json:
    quirks = request.target.quirks
    if request.effort is None:
        return {}
    if not request.thinks and quirks.thinking_off:
        return quirks.thinking_off
    field: Any = request.effort if request.thinks else "none"
    for name in reversed(quirks.effort_field.split(".")):
        field = {name: field}
    return {**field, **(quirks.thinking_on if request.thinks else {})}


def _read(event: Json, draft: Draft) -> None:
    if usage := event.get("usage"):
        draft.usage = openai_usage(usage, "prompt_tokens", "completion_tokens")
    if not (choices := event.get("choices")):
        return
    draft.model = event.get("model") or draft.model
    choice = choices[0]
    for field, value in (choice.get("delta") or {}).items():
        if value:
            _read_field(field, value, draft)
    if reason := choice.get("finish_reason"):
        if reason in _ERRORS:
            raise Failure(f"the reply ended with {reason!r}")
        draft.stop = _STOPS.get(reason, "stop")


def _read_field(field: str, value: Any, draft: Draft) -> None:
    match field:
        case "content" | "refusal" if isinstance(value, str):
            draft.say("text", "text", value)
            draft.refused |= field == "refusal"
        case "content":
            for part in value:
                if part["type"] == "thinking":
                    _think("content", "".join(p.get("text", "") for p in part["thinking"]), draft)
                else:
                    draft.say("text", "text", part.get("text"))
        case "reasoning_content" | "reasoning":
            _think(field, value, draft)
        case "reasoning_details":
            details = draft.say("thinking", "thinking", None).opaque.setdefault("details", [])
            for fragment in value:
                _join_detail(details, fragment)
        case "tool_calls":
            for call in value:
                _read_call(call, draft)


def _think(field: str, text: str, draft: Draft) -> None:
    # Some servers send the same thinking in two fields.
    if draft.say("thinking", "thinking", None).opaque.setdefault("field", field) == field:
        draft.say("thinking", "thinking", text)


def _join_detail(details: list[Json], fragment: Json) -> None:
    """OpenRouter streams a detail in fragments, with the signature in the last."""
    last = details[-1] if details else {}
    field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(fragment["type"])
    continues = all(last.get(key) == fragment.get(key) for key in ("type", "index"))
    if field and continues and not last.get("signature"):
        text = last.pop(field, None) or ""
        text += fragment.get(field) or ""  # with no other reference, it grows in place
        last |= present(**fragment) | {field: text}
    else:
        details.append(fragment)


def _read_call(call: Json, draft: Draft) -> None:
    index, call_id, function = call.get("index"), call.get("id"), call.get("function") or {}
    part = draft.calls.get(index)
    # Some servers give every call the same index, or none; then a new id starts the next call.
    if part is None or (call_id and part.id and call_id != part.id and function.get("name")):
        part = draft.calls[index] = draft.parts[object()] = Part("call")
    part.id = part.id or call_id or ""
    part.name = part.name or function.get("name") or ""
    if arguments := function.get("arguments"):
        part.pieces.append(arguments_text(arguments))
    if extra := call.get("extra_content"):  # where Gemini's imitation has its signature
        part.opaque["extra_content"] = extra


API = Api(
    path=lambda target: "/chat/completions",
    headers=lambda request: bearer(request.target.key),
    tool=_tool,
    round=_round,
    body=_body,
    read=_read,
    quirks={"result_images": False},
)
