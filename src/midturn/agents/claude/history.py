"""Another agent's part of a conversation, as frames that Claude Code adds to its own history."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from uuid import uuid4

from midturn.agents.outside.handoff import as_history
from midturn.core.messages import AssistantMessage, Message, ToolResult
from midturn.core.models import ModelInfo
from midturn.process.frames import Json
from midturn.providers.apis.anthropic import blocks_of


def user_frame(blocks: list[Json], id: str) -> Json:
    # `client_composed` keeps text as text: `/model x` or `@file` would act behind our back.
    return {"uuid": id, "message": {"role": "user", "content": blocks}, "client_composed": True}


def history_frames(
    missed: Sequence[Message], model: ModelInfo | None
) -> Iterator[tuple[str, Json]]:
    """Each frame with its type."""
    messages = as_history(missed, model, "toolu_")
    for replies, run in groupby(messages, lambda message: isinstance(message, AssistantMessage)):
        blocks = [block for message in run for block in _blocks(message)]
        if not replies:
            yield "user", user_frame(blocks, str(uuid4())) | {"shouldQuery": False}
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


def _blocks(message: Message) -> Iterator[Json]:
    if isinstance(message, AssistantMessage):
        if message.text:
            yield {"type": "text", "text": message.text}
        for call in message.calls:
            yield {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
    elif isinstance(message, ToolResult):
        yield {
            "type": "tool_result",
            "tool_use_id": message.call_id,
            "content": blocks_of(message.content),
            "is_error": message.is_error,
        }
    else:
        yield from blocks_of(message.content)
