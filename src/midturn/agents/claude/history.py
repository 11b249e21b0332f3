"""Another agent's part of a conversation, as frames that Claude Code adds to its own history."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from uuid import uuid4

from midturn.core.messages import AssistantMessage, Message, ToolCall, ToolResult
from midturn.core.resources import legal_name
from midturn.process.frames import Json
from midturn.providers.apis.anthropic import blocks_of


def user_frame(blocks: list[Json]) -> Json:
    # `client_composed` keeps text as text: `/model x` or `@file` would act behind our back.
    message = {"role": "user", "content": blocks}
    return {"uuid": str(uuid4()), "message": message, "client_composed": True}


def history_frames(messages: Sequence[Message]) -> Iterator[tuple[str, Json]]:
    """Each frame with its type. The API wants call ids that are plain and unique."""
    ids: dict[str, str] = {}
    for replies, run in groupby(messages, lambda message: isinstance(message, AssistantMessage)):
        blocks = [block for message in run for block in _blocks(message, ids)]
        if not replies:
            yield "user", user_frame(blocks) | {"shouldQuery": False}
            continue
        reply = {
            "id": f"msg_{uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": "another-agent",
            "content": blocks,
            "stop_reason": "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn",
            "usage": {"input_tokens": 0, "output_tokens": 0},
        }
        yield "assistant", {"uuid": str(uuid4()), "parent_tool_use_id": None, "message": reply}


def _blocks(message: Message, ids: dict[str, str]) -> Iterator[Json]:
    if isinstance(message, AssistantMessage):
        if message.text:
            yield {"type": "text", "text": message.text}
        for call in message.calls:
            yield _tool_use(call, ids)
    elif isinstance(message, ToolResult) and message.call_id in ids:
        yield {
            "type": "tool_result",
            "tool_use_id": ids.pop(message.call_id),
            "content": blocks_of(message.content) or "[no output]",
            "is_error": message.is_error,
        }
    else:
        yield from blocks_of(message.content) or [{"type": "text", "text": "[no output]"}]


def _tool_use(call: ToolCall, ids: dict[str, str]) -> Json:
    ids[call.id] = f"toolu_{uuid4().hex}"
    name = legal_name(call.name)
    return {"type": "tool_use", "id": ids[call.id], "name": name, "input": call.arguments}
