"""Google's Gemini API."""

import re
from urllib.parse import quote

from midturn.core.messages import Image, Stop, Text, Thinking, ToolCall, ToolResult, Usage
from midturn.core.resources import ToolSpec
from midturn.providers.apis.wire import (
    BUDGETS,
    Api,
    Change,
    Json,
    Request,
    arguments_text,
    count,
    explanation,
    present,
)
from midturn.providers.draft import Block, Draft, Part, Shown
from midturn.providers.failures import Failure
from midturn.providers.history import Round
from midturn.providers.target import Target

_UNSIGNED = "skip_thought_signature_validator"  # Google's stand-in, for another model's calls
# The reasons that are in neither of these are its filters.
_STOPS: dict[str, Stop] = {"STOP": "stop", "MAX_TOKENS": "length", "CONTINUATION": "length"}
_ERRORS = (
    *("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL"),
    *("TOO_MANY_TOOL_CALLS", "OTHER"),
)


def _path(target: Target) -> str:
    version = "" if re.search(r"/v1\w*$", target.base_url) else "/v1beta"
    model = quote(target.model.removeprefix("models/"), safe="")
    return f"{version}/models/{model}:streamGenerateContent?alt=sse"


def _tool(spec: ToolSpec) -> Json:
    # `parameters` takes only a subset of OpenAPI; this field takes JSON Schema.
    schema = spec.parameters
    return {"name": spec.name, "description": spec.description, "parametersJsonSchema": schema}


def _round(round_: Round, change: Change, target: Target) -> list[Json]:
    reply = [_part(block) for block in round_.reply]
    first_call = next((part for part in reply if "functionCall" in part), None)
    if first_call and target.quirks.thought_signatures:
        first_call.setdefault("thoughtSignature", _UNSIGNED)
    turns = (
        ("model", reply),
        ("user", [_response(result) for result in round_.results]),
        ("user", [_part(block) for block in round_.said]),
    )
    return [{"role": role, "parts": parts} for role, parts in turns if parts]


def _part(block: Block | Image) -> Json:
    if isinstance(block, Image):
        return {"inlineData": {"mimeType": block.media_type, "data": block.data}}
    part: Json
    if isinstance(block, ToolCall):
        part = {"functionCall": {"id": block.id, "name": block.name, "args": block.arguments}}
    else:
        part = present(text=block.text, thought=isinstance(block, Thinking) or None)
    return part | (block.opaque or {})


def _response(result: ToolResult) -> Json:
    images = [_part(block) for block in result.content if not isinstance(block, Text)]
    response = {"error" if result.is_error else "output": result.text}
    fields = present(id=result.call_id, name=result.name, response=response, parts=images or None)
    return {"functionResponse": fields}


def _body(request: Request) -> Json:
    calling: Json | None = None
    if request.allowed is not None:
        allowed = {"mode": "VALIDATED", "allowedFunctionNames": request.allowed}
        calling = {"functionCallingConfig": allowed if request.allowed else {"mode": "NONE"}}
    generation = present(
        maxOutputTokens=request.options.max_tokens,
        temperature=request.temperature,
        thinkingConfig=_thinking(request),
    )
    return present(
        generationConfig=generation or None,
        toolConfig=calling,
        tools=None if request.tools is None else [{"functionDeclarations": request.tools}],
        systemInstruction={"parts": [{"text": request.system}]} if request.system else None,
        contents=request.rounds,
    )


def _thinking(request: Request) -> Json | None:
    if request.effort is None:
        return None
    if not request.thinks:
        return {"thinkingBudget": 0}
    if request.target.quirks.thinking == "budget":
        return {"includeThoughts": True, "thinkingBudget": BUDGETS[request.effort]}
    return {"includeThoughts": True, "thinkingLevel": request.effort.upper()}


def _read(event: Json, draft: Draft) -> None:
    draft.model = event.get("modelVersion") or draft.model
    for candidate in event.get("candidates") or ():
        for part in (candidate.get("content") or {}).get("parts") or ():
            _read_part(part, draft)
        if token := candidate.get("continuationToken"):  # it may come before the end
            draft.sequel = {"continuationToken": token}
        if reason := candidate.get("finishReason"):
            _read_end(reason, candidate.get("finishMessage"), draft)
    if reason := (event.get("promptFeedback") or {}).get("blockReason"):
        draft.stop, draft.why = "refusal", explanation("the prompt was blocked", reason)
    if usage := event.get("usageMetadata"):  # the totals so far, which the end may not repeat
        draft.counts = usage
    if draft.stop and (usage := draft.counts):
        cached, thoughts = (
            count(usage, "cachedContentTokenCount"),
            count(usage, "thoughtsTokenCount"),
        )
        draft.usage = Usage(
            input=max(0, count(usage, "promptTokenCount") - cached),
            output=count(usage, "candidatesTokenCount") + thoughts,
            cache_read=cached,
            reasoning=thoughts,
        )


def _read_end(reason: str, message: str | None, draft: Draft) -> None:
    if reason == "MISSING_THOUGHT_SIGNATURE":
        raise Failure("a thought signature is missing", "invalid", transient=False, signature=True)
    if reason in _ERRORS:
        raise Failure(f"the reply ended with {explanation(reason, message)}")
    if reason in _STOPS:
        draft.stop, draft.paused = _STOPS[reason], reason == "CONTINUATION"
    elif reason != "FINISH_REASON_UNSPECIFIED":
        draft.stop, draft.why = "refusal", explanation(reason, message)


def _read_part(part: Json, draft: Draft) -> None:
    place, signature = len(draft.parts), part.get("thoughtSignature")
    if call := part.get("functionCall"):
        arguments = [arguments_text(call.get("args") or {})]
        into = draft.parts[place] = Part("call", arguments, call.get("id", ""), call["name"])
    elif part.get("text") or signature:
        kind: Shown = "thinking" if part.get("thought") else "text"
        last = draft.parts.get(place - 1)
        continues = last and last.kind == kind and not (signature and last.opaque)
        into = draft.say(place - 1 if continues else place, kind, part.get("text"))
    else:
        return
    if signature:
        into.opaque["thoughtSignature"] = signature


API = Api(
    path=_path,
    headers=lambda request: present(**{"x-goog-api-key": request.target.key}),
    tool=_tool,
    round=_round,
    body=_body,
    read=_read,
    quirks={"tool_changes": "allow", "temperature_with_thinking": True},
    lacks=("max",),
)
