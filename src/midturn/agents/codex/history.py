"""Another agent's part of a conversation, as Responses items for Codex's own history."""

from collections.abc import Iterator, Sequence
from uuid import uuid4

from midturn.core.messages import AssistantMessage, Message, Text, ToolResult
from midturn.core.resources import legal_name
from midturn.process.frames import Json
from midturn.providers.apis.responses import parts_of
from midturn.providers.apis.wire import arguments_text

_NOTHING = (Text("[no output]"),)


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
                "name": legal_name(call.name),
                "arguments": arguments_text(call.arguments),
            }
    elif isinstance(message, ToolResult) and message.call_id in ids:
        failed = (Text("[The call failed.]"),) if message.is_error else ()
        output = parts_of(failed + message.content or _NOTHING)
        yield {
            "type": "function_call_output",
            "call_id": ids.pop(message.call_id),
            "output": output,
        }
    else:
        yield {"type": "message", "role": "user", "content": parts_of(message.content or _NOTHING)}
