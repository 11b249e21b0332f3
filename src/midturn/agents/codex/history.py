"""Another agent's part of a conversation, as Responses items for Codex's own history."""

import re
from collections.abc import Iterator, Sequence
from uuid import uuid4

import msgspec

from midturn.agents.codex.wire import data_url
from midturn.core.messages import AssistantMessage, Content, Message, Text, ToolResult
from midturn.process.frames import Json


def history_items(messages: Sequence[Message]) -> list[Json]:
    ids: dict[str, str] = {}  # the API wants call ids that are short and unique
    return [item for message in messages for item in _items(message, ids)]


def _items(message: Message, ids: dict[str, str]) -> Iterator[Json]:
    if isinstance(message, AssistantMessage):
        if message.text:
            said = {"type": "output_text", "text": message.text}
            yield {"type": "message", "role": "assistant", "content": [said]}
        for call in message.calls:
            ids[call.id] = f"call_{uuid4().hex}"
            yield {
                "type": "function_call",
                "call_id": ids[call.id],
                "name": re.sub(r"[^\w-]", "_", call.name, flags=re.ASCII)[:64] or "tool",
                "arguments": msgspec.json.encode(call.arguments).decode(),
            }
    elif isinstance(message, ToolResult) and message.call_id in ids:
        failed = (Text("[The call failed.]"),) if message.is_error else ()
        output = _parts(failed + message.content)
        yield {
            "type": "function_call_output",
            "call_id": ids.pop(message.call_id),
            "output": output,
        }
    else:
        yield {"type": "message", "role": "user", "content": _parts(message.content)}


def _parts(content: Content) -> list[Json]:
    return [
        {"type": "input_text", "text": block.text}
        if isinstance(block, Text)
        else {"type": "input_image", "image_url": data_url(block)}
        for block in content or (Text("[no output]"),)
    ]
