"""Reading an Anthropic Messages request."""

from collections.abc import Iterator
from typing import Any

from midturn.testing.apis.wire import effort_of_budget
from midturn.testing.cache import Piece
from midturn.testing.request import Conversation, Image, Json, Message, Request, Result
from midturn.testing.script import Call

THINKING = ("thinking", "redacted_thinking")


def blocks(content: Any) -> list[Json]:
    """Content as blocks; a string is short for one text block."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content or []


def effort_of(holder: Json) -> str | None:
    effort: str | None = (holder.get("output_config") or {}).get("effort")
    return effort


def thinking_of(body: Json) -> Json:
    return body.get("thinking") or {}


def read(request: Request) -> Conversation:
    body = request.body
    conversation = Conversation(system=_text(blocks(body.get("system"))), effort=effort_of(body))
    tools = [tool for tool in body.get("tools") or () if "name" in tool]
    conversation.declare(tool["name"] for tool in tools)
    conversation.withdraw(tool["name"] for tool in tools if tool.get("defer_loading"))
    for message in body["messages"]:
        conversation.effort = effort_of(message) or conversation.effort
        _read_message(conversation, message["role"], blocks(message.get("content")))

    thinking = thinking_of(body)
    if thinking.get("type") == "disabled" or thinking_is_suspended(request):
        conversation.effort = "off"
    elif thinking.get("type") == "enabled" and not conversation.effort:
        conversation.effort = effort_of_budget(thinking["budget_tokens"])

    choice = body.get("tool_choice") or {}
    if choice.get("type") in ("none", "tool"):
        conversation.restrict([choice.get("name", "")])
    return conversation


def thinking_is_suspended(request: Request) -> bool:
    """A model with budgets cannot start to think in a turn that began without thinking."""
    if request.rules.thinking_type != "enabled":
        return False
    opening: list[Json] = []
    for message in reversed(request.body["messages"]):
        content = blocks(message.get("content"))
        if message["role"] == "assistant":
            opening = content
        elif message["role"] == "user" and all(b["type"] != "tool_result" for b in content):
            break
    return bool(opening) and opening[0]["type"] not in THINKING


def _read_message(conversation: Conversation, role: str, content: list[Json]) -> None:
    message = Message(role, _text(content), images=_images(content))
    for block in content:
        match block["type"]:
            case "thinking":
                message.thinking += block["thinking"]
            case "tool_use":
                message.calls.append(Call(block["name"], block["input"], block["id"]))
            case "tool_result":
                inner = blocks(block.get("content"))
                failed = bool(block.get("is_error"))
                conversation.add_result(
                    Result(block["tool_use_id"], _text(inner), failed, _images(inner))
                )
                conversation.declare(b["tool_name"] for b in inner if "tool_name" in b)
            case "tool_addition":
                conversation.declare(_named(block["tool"]))
            case "tool_removal":
                conversation.withdraw(_named(block["tool"]))
    if role == "assistant" or message.text or message.images:
        conversation.messages.append(message)


def _named(tool: Json) -> list[str]:
    name = tool.get("definition", tool).get("name")
    return [name] if name else []


def _text(content: list[Json]) -> str:
    return "\n".join(block["text"] for block in content if block["type"] == "text")


def _images(content: list[Json]) -> list[Image]:
    sources = (block["source"] for block in content if block["type"] == "image")
    return [Image(s.get("media_type", ""), s.get("data") or s.get("url", "")) for s in sources]


def prompt(body: Json) -> Iterator[tuple[str, str, Json]]:
    """Each block of the prompt with its path and its role, in the order that the model reads."""
    for index, tool in enumerate(body.get("tools") or ()):
        yield f"tools.{index}", "tools", tool
    for index, block in enumerate(blocks(body.get("system"))):
        yield f"system.{index}", "instructions", block
    for index, message in enumerate(body["messages"]):
        for place, block in enumerate(blocks(message.get("content"))):
            yield f"messages.{index}.content.{place}", message["role"], block


def bare(block: Json) -> Json:
    """A block without its cache marks and unset fields, which are no part of the prompt."""
    kept = {k: v for k, v in block.items() if k != "cache_control" and v is not None}
    if block.get("type") == "tool_result":
        kept["content"] = [bare(inner) for inner in blocks(block.get("content"))]
    return kept


def pieces(request: Request) -> Iterator[Piece]:
    """Only a prefix that ends at a `cache_control` mark is stored."""
    body = request.body
    yield Piece([request.api, request.model, effort_of(body)], counted=False)
    thinking = Piece([thinking_of(body).get(k) for k in ("type", "budget_tokens")], counted=False)
    parts = list(prompt(body))
    for place, (path, role, block) in enumerate(parts, start=1):
        if path == "messages.0.content.0":
            yield thinking
        marked = block.get("cache_control") or (place == len(parts) and body.get("cache_control"))
        yield Piece([role, bare(block)], stored=bool(marked))
