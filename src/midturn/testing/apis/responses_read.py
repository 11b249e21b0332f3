"""Reading and checking an OpenAI Responses request."""

import re
from collections.abc import Iterator

from midturn.testing.apis import openai
from midturn.testing.apis.openai import images_of, text_of, tool_names
from midturn.testing.apis.wire import (
    Refused,
    effort_name,
    parsed,
    require,
    require_call_id,
    require_effort,
    require_signature,
)
from midturn.testing.cache import Piece
from midturn.testing.request import Conversation, Json, Message, Request, Result
from midturn.testing.script import Call
from midturn.testing.signing import Signer

_CALLS = ("function_call", "custom_tool_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output")
# The item that follows reasoning has that reasoning's id with an "r" added, so any server can tell.
_SUCCESSOR = re.compile(r"[a-z]+_([0-9a-f]{24})r")


def _items(body: Json) -> list[Json]:
    given = body["input"]
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given
    return [{"type": "message"} | item for item in items]


def _effort(holder: Json) -> str | None:
    effort: str | None = (holder.get("reasoning") or {}).get("effort")
    return effort


def read(request: Request) -> Conversation:
    body = request.body
    conversation = Conversation(system=body.get("instructions") or "")
    conversation.declare(tool_names(body.get("tools")))
    effort = _effort(body)
    for item in _items(body):
        if item["type"] == "configuration_update":
            effort = _effort(item) or effort
        _read_item(conversation, item)
    conversation.effort = effort and effort_name(effort)
    openai.apply_tool_choice(conversation, body.get("tool_choice"))
    return conversation


def _read_item(conversation: Conversation, item: Json) -> None:
    match item["type"], item.get("role"):
        case "message", "system" | "developer":
            conversation.add_instruction(text_of(item["content"]))
        case "message", "assistant":
            conversation.last("assistant").add(text_of(item["content"]))
        case "message", role:
            content = item["content"]
            conversation.messages.append(
                Message(str(role), text_of(content), images=images_of(content))
            )
        case "reasoning", _:
            conversation.last("assistant").thinking += text_of(item["summary"])
        case kind, _ if kind in _CALLS:
            custom = kind == "custom_tool_call"
            arguments = item["input"] if custom else parsed(item["arguments"])
            call = Call(item["name"], arguments, item["call_id"], custom, item.get("namespace"))
            conversation.last("assistant").calls.append(call)
        case kind, _ if kind in _OUTPUTS:
            output = item["output"]
            conversation.add_result(
                Result(item["call_id"], text_of(output), images=images_of(output))
            )
        case "additional_tools" | "tool_search_output", _:
            conversation.declare(tool_names(item["tools"]))
        case "configuration_update", _:
            change = item.get("tools") or {}
            if "replace" in change:
                conversation.restrict(())
            conversation.withdraw(tool_names(change.get("remove")))
            conversation.declare(tool_names(change.get("replace") or change.get("add")))


def pieces(request: Request) -> Iterator[Piece]:
    body = request.body
    yield Piece([request.api, request.model, _effort(body)], counted=False)
    yield from (Piece(body[field]) for field in ("tools", "instructions") if body.get(field))
    yield from map(Piece, _items(body))


def check(request: Request, signer: Signer) -> None:
    body = request.body
    items = _items(body)
    require(items, "Missing required parameter: 'input'.", code="missing_required_parameter")
    require(
        not body.get("previous_response_id"),
        f"Previous response with id '{body.get('previous_response_id')}' not found.",
        code="previous_response_not_found",
    )
    for tool in body.get("tools") or ():
        require(tool["type"] != "function" or "name" in tool, "Missing parameter: 'tools[].name'.")
    for holder in (body, *(item for item in items if item["type"] == "configuration_update")):
        require(
            holder is body or request.rules.configuration_update,
            "Input items of type 'configuration_update' are not supported with this model.",
        )
        if effort := _effort(holder):
            require_effort(request, effort, openai.EFFORTS, "reasoning.effort")
    openai.check_settings(request)
    for index, item in enumerate(items):
        if item["type"] == "message":
            _check_message(f"input[{index}]", item)
    _check_pairs(request, items)
    _check_reasoning(request, signer, items)


def _check_message(path: str, item: Json) -> None:
    role = item["role"]
    require(role in ("user", "assistant", "system", "developer"), f"Invalid '{path}.role'.")
    valid = ("output_text", "refusal") if role == "assistant" else ("input_",)
    if not isinstance(item["content"], str):
        for part in item["content"]:
            require(
                part["type"].startswith(valid),
                f"Invalid value: '{part['type']}' in '{path}', a {role} message.",
                code="invalid_value",
            )


def _check_pairs(request: Request, items: list[Json]) -> None:
    waiting: list[str] = []
    for index, item in enumerate(items):
        if item["type"] in _CALLS:
            field = f"input[{index}].call_id"
            require_call_id(
                request, item["call_id"], ".{1,64}", field, code="string_above_max_length"
            )
            require(
                item["type"] != "function_call" or (item.get("id") or "fc").startswith("fc"),
                f"Invalid 'input[{index}].id': Expected an ID that begins with 'fc'.",
                code="invalid_value",
            )
            waiting.append(item["call_id"])
        elif item["type"] in _OUTPUTS:
            require(
                item["call_id"] in waiting,
                f"No tool call found for function call output with call_id {item['call_id']}.",
            )
            waiting.remove(item["call_id"])
    require(not waiting, f"No tool output found for function call {', '.join(waiting)}.")
    ids = [item["id"] for item in items if item.get("id")]
    require(len(set(ids)) == len(ids), "Duplicate item found. Remove duplicate items from input.")


def _check_reasoning(request: Request, signer: Signer, items: list[Json]) -> None:
    for index, item in enumerate(items):
        name = item.get("id") or ""
        if successor := _SUCCESSOR.fullmatch(name):
            require(
                index and items[index - 1].get("id") == f"rs_{successor[1]}",
                f"Item '{name}' of type '{item['type']}' was provided without its required "
                f"'reasoning' item: 'rs_{successor[1]}'.",
            )
        if item["type"] != "reasoning":
            continue
        if blob := item.get("encrypted_content"):
            unverified = Refused(
                f"The encrypted content for item {name} could not be verified.",
                code="invalid_encrypted_content",
            )
            require_signature(request, signer, blob, "reasoning", f"input[{index}]", unverified)
        else:
            require(
                request.body.get("store") is not False,
                f"Item with id '{name}' not found. Items are not persisted when `store` is false.",
                status=404,
            )
        require(
            _follows(item, items[index + 1] if index + 1 < len(items) else {}),
            f"Item '{name}' of type 'reasoning' was provided without its required following item.",
        )


def _follows(reasoning: Json, item: Json) -> bool:
    if item.get("role") != "assistant" and not item.get("type", "").endswith("_call"):
        return False
    if not (item.get("id") and reasoning.get("id")):
        return True
    return bool(item["id"].endswith(reasoning["id"].removeprefix("rs") + "r"))
