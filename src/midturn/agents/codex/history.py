"""Another agent's part of a conversation, as Responses items for Codex's own history."""

from collections.abc import Iterator, Sequence

from midturn.agents.outside.handoff import as_history
from midturn.core.messages import AssistantMessage, Message, Text, ToolResult
from midturn.core.models import ModelInfo
from midturn.process.frames import Json
from midturn.providers.apis.responses import parts_of
from midturn.providers.apis.wire import arguments_text


def history_items(missed: Sequence[Message], model: ModelInfo | None) -> list[Json]:
    return [item for message in as_history(missed, model, "call_") for item in _items(message)]


def _items(message: Message) -> Iterator[Json]:
    if isinstance(message, AssistantMessage):
        if message.text:
            said = {"type": "output_text", "text": message.text}
            yield {"type": "message", "role": "assistant", "content": [said]}
        for call in message.calls:
            yield {
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": arguments_text(call.arguments),
            }
    elif isinstance(message, ToolResult):
        failed = (Text("[The call failed.]"),) if message.is_error else ()
        output = parts_of(failed + message.content)
        yield {"type": "function_call_output", "call_id": message.call_id, "output": output}
    else:
        yield {"type": "message", "role": "user", "content": parts_of(message.content)}
