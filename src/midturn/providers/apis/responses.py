"""OpenAI Responses, without state on the server."""

from collections.abc import Sequence

from midturn.core.messages import Content, Image, Text, Thinking, ToolResult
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
    without_last_thinking,
)
from midturn.providers.draft import Block, Draft, Part
from midturn.providers.failures import classify
from midturn.providers.history import Round
from midturn.providers.target import Target

_LEAST_OUTPUT = 16


def _tool(spec: ToolSpec) -> Json:
    return {
        "type": "function",
        "name": spec.name,
        "description": spec.description,
        "parameters": spec.parameters,
        "strict": False,  # by default, optional parameters become required
    }


def _round(round_: Round, change: Change, target: Target) -> list[Json]:
    items = _reply(without_last_thinking(round_.reply))
    items += (
        {"type": "function_call_output", "call_id": result.call_id, "output": _output(result)}
        for result in round_.results
    )
    if change.effort:
        items.append({"type": "configuration_update", "reasoning": {"effort": change.effort}})
    if round_.said:
        items.append({"type": "message", "role": "user", "content": parts_of(round_.said)})
    return items


def _reply(reply: Sequence[Block]) -> list[Json]:
    """An id ties its item to the reasoning before it, so both go back, or neither."""
    reasoning = [block.opaque or {} for block in reply if isinstance(block, Thinking)]
    linked = bool(reasoning) and all(opaque.get("encrypted_content") for opaque in reasoning)
    items: list[Json] = []
    for block in reply:
        opaque = block.opaque or {}
        item_id = opaque.get("id") if linked else None
        if isinstance(block, Thinking):
            if linked:
                summary = [{"type": "summary_text", "text": block.text}] if block.text else []
                items.append({"type": "reasoning", "summary": summary, **opaque})
        elif isinstance(block, Text):
            items.append(
                present(
                    type="message",
                    id=item_id,
                    role="assistant",
                    status="completed",
                    phase=opaque.get("phase"),
                    content=[{"type": "output_text", "text": block.text, "annotations": []}],
                )
            )
        else:
            call = present(type="function_call", id=item_id, call_id=block.id, name=block.name)
            items.append(call | {"arguments": arguments_text(block.arguments)})
    return items


def _output(result: ToolResult) -> str | list[Json]:
    has_images = any(isinstance(block, Image) for block in result.content)
    return parts_of(result.content) if has_images else result.text


def parts_of(content: Content) -> list[Json]:
    return [
        {"type": "input_text", "text": block.text}
        if isinstance(block, Text)
        else {"type": "input_image", "image_url": data_url(block), "detail": "auto"}
        for block in content
    ]


def _body(request: Request) -> Json:
    reasoning: Json | None = None
    if request.thinks:
        reasoning = {"effort": request.opening_effort or request.effort, "summary": "auto"}
    elif request.effort:
        reasoning = {"effort": "none"}
    choice: Json | str | None = None
    if request.allowed is not None:
        tools = [{"type": "function", "name": name} for name in request.allowed]
        choice = {"type": "allowed_tools", "mode": "auto", "tools": tools} if tools else "none"
    limit = request.options.max_tokens
    return present(
        model=request.target.model,
        stream=True,
        store=False,
        reasoning=reasoning,
        include=["reasoning.encrypted_content"] if request.thinks else None,
        max_output_tokens=max(limit, _LEAST_OUTPUT) if limit else None,
        temperature=request.temperature,
        **request.caching,
        tool_choice=choice,
        tools=request.tools,
        instructions=request.system or None,
        input=request.rounds,
    )


def _read(event: Json, draft: Draft) -> None:
    match event["type"]:
        case "response.output_text.delta" | "response.refusal.delta":
            draft.say("text", "text", event["delta"])
        case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
            draft.say("thinking", "thinking", event["delta"])
        case "response.reasoning_summary_part.added" if event.get("summary_index"):
            draft.say("thinking", "thinking", "\n\n")
        case "response.output_item.done":
            _read_item(event["item"], draft)
        case "response.completed" | "response.incomplete":
            _read_end(event["response"], draft)
        case "response.failed":
            raise classify(event["response"].get("error") or "the response failed")
        case "error":
            raise classify(event)


def _read_item(item: Json, draft: Draft) -> None:
    """A finished item replaces its deltas: only here is encrypted content whole."""

    def kept(*names: str) -> Json:
        return {name: item[name] for name in names if item.get(name)}

    match item["type"]:
        case "message":
            draft.parts.pop("text", None)
            texts = [part.get("text") or part.get("refusal") or "" for part in item["content"]]
            draft.refused |= any(part.get("refusal") for part in item["content"])
            part = Part("text", texts, opaque=kept("id", "phase"))
        case "reasoning":
            draft.parts.pop("thinking", None)
            text = "\n\n".join(p["text"] for p in item.get("summary") or item.get("content") or ())
            part = Part("thinking", [text], opaque=kept("id", "encrypted_content"))
        case "function_call":
            arguments = [arguments_text(item["arguments"])]
            part = Part("call", arguments, item["call_id"], item["name"], kept("id"))
        case _:
            return
    draft.parts[object()] = part


def _read_end(response: Json, draft: Draft) -> None:
    if all(isinstance(key, str) for key in draft.parts):  # no item was announced as finished
        for item in response.get("output") or ():
            _read_item(item, draft)
    draft.usage = openai_usage(response.get("usage"), "input_tokens", "output_tokens")
    reason = (response.get("incomplete_details") or {}).get("reason")
    draft.stop = "refusal" if reason == "content_filter" else "length" if reason else "stop"
    draft.model, draft.ended = response.get("model"), True


API = Api(
    path=lambda target: "/responses",
    headers=lambda request: bearer(request.target.key),
    tool=_tool,
    round=_round,
    body=_body,
    read=_read,
    quirks={"call_id": "[a-zA-Z0-9_-]{1,64}"},
    appends_effort=True,
)
