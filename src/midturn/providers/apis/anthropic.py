"""Anthropic Messages."""

from midturn.core.messages import Content, Stop, Text, Thinking, Usage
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
    without_last_thinking,
)
from midturn.providers.draft import Block, Draft, Part
from midturn.providers.failures import Failure
from midturn.providers.history import Round
from midturn.providers.target import Target

DEFAULT_MAX_TOKENS = 32_000  # the API wants a limit, also for a model that we know nothing of
_LEAST_BUDGET = BUDGETS["minimal"]
_BETAS = {
    "effort": "mid-conversation-output-config-2026-07-01",
    "removed": "mid-conversation-tool-changes-2026-07-01",
    "defined": "inline-tools-2026-09-15",
}
STOPS: dict[str, Stop] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}
_ERRORS = ("schema_enforcement_failed", "server_timeout")  # such a reply is not to be used
_COUNTS = (
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
)


def _headers(request: Request) -> dict[str, str]:
    betas = [beta for change, beta in _BETAS.items() if change in request.changes]
    if request.thinks and request.target.quirks.thinking == "budget":
        betas.append("interleaved-thinking-2025-05-14")
    headers = {
        "anthropic-version": "2023-06-01",
        "anthropic-beta": ",".join(betas),
        "x-api-key": request.target.key,
    }
    return {name: value for name, value in headers.items() if value}


def _tool(spec: ToolSpec) -> Json:
    return {"name": spec.name, "description": spec.description, "input_schema": spec.parameters}


def _round(round_: Round, change: Change, target: Target) -> list[Json]:
    results = [
        {"type": "tool_result", "tool_use_id": result.call_id, "content": blocks_of(result.content)}
        | ({"is_error": True} if result.is_error else {})
        for result in round_.results
    ]
    turns = (
        ("assistant", [_block(block) for block in without_last_thinking(round_.reply)]),
        ("user", results),
        ("user", blocks_of(round_.said)),
    )
    messages: list[Json] = [{"role": role, "content": blocks} for role, blocks in turns if blocks]
    tools = [
        *(_tool_change("removal", "reference", name=name) for name in change.removed),
        *(_tool_change("addition", "reference", name=name) for name in change.restored),
        *(_tool_change("addition", "definition", definition=_tool(s)) for s in change.defined),
    ]
    if tools or change.effort:
        config = change.effort and {"effort": change.effort}
        messages.append(present(role="system", content=tools, output_config=config))
    return messages


def _tool_change(kind: str, given_as: str, **tool: object) -> Json:
    return {"type": f"tool_{kind}", "tool": {"type": f"tool_{given_as}", **tool}}


def blocks_of(content: Content) -> list[Json]:
    return [
        {"type": "text", "text": block.text}
        if isinstance(block, Text)
        else {
            "type": "image",
            "source": {"type": "base64", "media_type": block.media_type, "data": block.data},
        }
        for block in content
    ]


def _block(block: Block) -> Json:
    if isinstance(block, Text):
        return {"type": "text", "text": block.text}
    if isinstance(block, Thinking):
        opaque = block.opaque or {}
        if "data" in opaque:
            return {"type": "redacted_thinking", "data": opaque["data"]}
        signature = opaque.get("signature", "")
        return {"type": "thinking", "thinking": block.text, "signature": signature}
    return {"type": "tool_use", "id": block.id, "name": block.name, "input": block.arguments}


def _body(request: Request) -> Json:
    target, caching = request.target, request.caching
    system = [{"type": "text", "text": request.system, **caching}]
    return present(
        model=target.model,
        stream=True,
        temperature=request.temperature,
        **_limits(request),
        **caching,
        tools=request.tools,
        system=system if request.system.strip() else None,
        messages=request.rounds,
    )


def _limits(request: Request) -> Json:
    """How much the model may think, and say."""
    info, asked = request.target.info, request.options.max_tokens
    # Some servers refuse a limit that does not fit in the window beside the prompt.
    guess = min(DEFAULT_MAX_TOKENS, max((info.context_window or 10**9) // 4, 2 * _LEAST_BUDGET))
    most = info.max_output or max(asked or 0, guess)
    limit = min(asked or most, most)
    if request.effort is None:
        return {"max_tokens": limit}
    if request.effort == "off":
        return {"max_tokens": limit, "thinking": {"type": "disabled"}}
    if request.target.quirks.thinking == "level":
        return {
            "max_tokens": limit,
            "thinking": {"type": "adaptive", "display": "summarized"},
            "output_config": {"effort": request.opening_effort or request.effort},
        }
    # The budget counts towards the limit, and must leave room for an answer.
    budget = max(_LEAST_BUDGET, min(BUDGETS[request.effort], most - _LEAST_BUDGET))
    return {
        "max_tokens": min(limit + budget, most),
        "thinking": {"type": "enabled", "budget_tokens": budget},
    }


def _read(event: Json, draft: Draft) -> None:
    match event["type"]:
        case "content_block_delta":
            _read_delta(event["index"], event["delta"], draft)
        case "content_block_start":
            _read_start(event["index"], event["content_block"], draft)
        case "message_start":
            draft.model = event["message"].get("model")
            draft.usage = usage_of(event["message"].get("usage"), draft.usage)
        case "message_delta":
            draft.usage = usage_of(event.get("usage"), draft.usage)
            if reason := event["delta"].get("stop_reason"):
                if reason in _ERRORS:
                    raise Failure(f"the reply ended with {reason!r}")
                draft.stop = STOPS.get(reason, "stop")
                details = event["delta"].get("stop_details") or {}
                draft.why = explanation(details.get("category"), details.get("explanation"))
        case "message_stop":
            draft.ended = True


def _read_start(index: int, block: Json, draft: Draft) -> None:
    match block["type"]:
        case "text":
            draft.say(index, "text", block.get("text"))
        case "thinking":
            part = draft.say(index, "thinking", block.get("thinking"))
            if block.get("signature"):
                part.opaque["signature"] = block["signature"]
        case "redacted_thinking":
            draft.parts[index] = Part("thinking", opaque={"data": block["data"]})
        case "tool_use":
            whole = [arguments_text(block["input"])] if block.get("input") else []
            draft.parts[index] = Part("call", whole, block["id"], block["name"])


def _read_delta(index: int, delta: Json, draft: Draft) -> None:
    match delta["type"]:
        case "text_delta":
            draft.say(index, "text", delta["text"])
        case "thinking_delta":
            draft.say(index, "thinking", delta["thinking"])
        case "input_json_delta" if index in draft.parts:  # else it is of a tool that the API runs
            draft.parts[index].pieces.append(delta["partial_json"])
        case "signature_delta" if delta["signature"]:
            draft.parts[index].opaque["signature"] = delta["signature"]


def usage_of(usage: Json | None, old: Usage) -> Usage:
    """The counts are totals so far, and an event may leave out those that did not change."""
    before = dict(
        zip(_COUNTS, (old.input, old.output, old.cache_read, old.cache_write), strict=True)
    )
    totals = before | present(**usage or {})
    fresh, output, read, written = (count(totals, name) for name in _COUNTS)
    thinking = count(usage, "output_tokens_details", "thinking_tokens") or old.reasoning
    return Usage(fresh, output, read, written, thinking)


API = Api(
    path=lambda target: "/messages" if target.base_url.endswith("/v1") else "/v1/messages",
    headers=_headers,
    tool=_tool,
    round=_round,
    body=_body,
    read=_read,
    quirks={"tool_changes": "keep", "prefix_binding": True, "cache": "mark"},
    tool_changes="append",
    appends_effort=True,
    lacks=("minimal",),
    budgets_by_turn=True,
)
