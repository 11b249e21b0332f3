"""What an agent missed, fitted to its window: as messages, or as a transcript."""

import re
from collections.abc import Iterator, Sequence
from uuid import uuid4

import msgspec
from msgspec.structs import replace

from midturn.core.context import CHARACTERS_A_TOKEN, estimate_tokens, is_config_note
from midturn.core.messages import (
    AssistantMessage,
    Content,
    CustomMessage,
    Image,
    Message,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    UserMessage,
    content_of,
)
from midturn.core.models import ModelInfo
from midturn.core.resources import legal_name

ASSUMED_WINDOW = 128_000  # tokens, where an agent does not say
SHARE = 0.5  # of the window; the rest is for the agent's own prompt, and for its work
MESSAGE_OVERHEAD = 16  # tokens
SHORT_RESULT = 2000  # characters that a result keeps when the whole does not fit

_NO_OUTPUT = content_of("[no output]")
_OPENING = (
    "This conversation began elsewhere. Below is the part that you have not seen. It is a record, "
    "not a request: its tool calls have already run. Go on from its end."
)
_TAG = re.compile(r"<(?=/?(?:earlier-conversation|user|assistant|note|tool-call|tool-result)\b)")


def fitted(missed: Sequence[Message], model: ModelInfo | None) -> list[Message]:
    """`missed` without thinking, cut to the model's window: first long results, then the middle."""
    budget = int(((model and model.context_window) or ASSUMED_WINDOW) * SHARE)
    messages = [message for message in map(_portable, missed) if _says_something(message)]
    if _cost(messages) <= budget:
        return messages
    longest = budget * CHARACTERS_A_TOKEN // 4
    messages = [
        _shortened(m, min(SHORT_RESULT, longest) if isinstance(m, ToolResult) else longest)
        for m in messages
    ]
    if _cost(messages) <= budget:
        return messages
    # The opening message sets the task, or sums up what came before.
    opening = messages[:1] if isinstance(messages[0], UserMessage | CustomMessage) else []
    room, start = budget - _cost(opening) - 2 * MESSAGE_OVERHEAD, len(messages)
    while start > len(opening) and (room := room - _cost(messages[start - 1 : start])) >= 0:
        start -= 1
    while start < len(messages) and isinstance(messages[start], ToolResult):
        start += 1
    gap = f"[{start - len(opening)} messages are left out here, to fit the context window.]"
    return [*opening, CustomMessage(content_of(gap)), *messages[start:]]


def as_history(missed: Sequence[Message], model: ModelInfo | None, prefix: str) -> list[Message]:
    """`missed` as any API takes it: no message is empty, and calls have plain, unique ids."""
    ids: dict[str, str] = {}

    def renamed(call: ToolCall) -> ToolCall:
        ids[call.id] = prefix + uuid4().hex
        return replace(call, id=ids[call.id], name=legal_name(call.name))

    def accepted(message: Message) -> Message:
        if isinstance(message, AssistantMessage):
            blocks = (renamed(b) if isinstance(b, ToolCall) else b for b in message.content)
            return replace(message, content=tuple(blocks))
        content = tuple(b for b in message.content if isinstance(b, Image) or b.text) or _NO_OUTPUT
        if isinstance(message, ToolResult) and message.call_id in ids:
            return replace(message, call_id=ids.pop(message.call_id), content=content)
        return UserMessage(content)

    return list(map(accepted, fitted(missed, model)))


def transcript(missed: Sequence[Message], model: ModelInfo | None) -> str:
    """`missed` as delimited text, to go before the prompt. Empty if nothing was missed."""
    if not (parts := [part for message in fitted(missed, model) for part in _parts(message)]):
        return ""
    return "\n".join(["<earlier-conversation>", _OPENING, *parts, "</earlier-conversation>"])


def flattened(messages: Sequence[Message]) -> str:
    """All of `messages` as delimited text, with long results cut short."""
    kept = filter(_says_something, map(_portable, messages))
    short = (_shortened(m, SHORT_RESULT) if isinstance(m, ToolResult) else m for m in kept)
    return "\n".join(part for message in short for part in _parts(message))


def said(new: Sequence[UserMessage | CustomMessage]) -> Content:
    """The blocks of a prompt's messages, as one message's."""
    return tuple(block for message in new for block in message.content)


def _portable(message: Message) -> Message:
    if not isinstance(message, AssistantMessage):
        return message
    kept = (block for block in message.content if not isinstance(block, Thinking))
    return replace(message, content=tuple(b for b in kept if isinstance(b, ToolCall) or b.text))


def _says_something(message: Message) -> bool:
    # Config notes speak of another agent's tools and modes.
    return isinstance(message, ToolResult) or bool(message.content and not is_config_note(message))


def _cost(messages: Sequence[Message]) -> int:
    return estimate_tokens(messages) + MESSAGE_OVERHEAD * len(messages)


def _shortened(message: Message, limit: int) -> Message:
    blocks = [_cut_block(block, limit) for block in message.content]
    return replace(message, content=tuple(blocks))


def _cut_block(block: Text | Image | Thinking | ToolCall, limit: int) -> Text | ToolCall:
    if isinstance(block, Image):
        return Text("[an image]")
    if isinstance(block, ToolCall):
        cut = {
            name: _cut(value, min(SHORT_RESULT, limit)) if isinstance(value, str) else value
            for name, value in block.arguments.items()
        }
        return replace(block, arguments=cut)
    return Text(_cut(block.text, limit))


def _cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    half = limit // 2
    return (
        f"{text[:half]}\n[{len(text) - 2 * half} characters left out]\n{text[len(text) - half :]}"
    )


def _parts(message: Message) -> Iterator[str]:
    text = message.text + "\n[an image]" * sum(isinstance(b, Image) for b in message.content)
    if isinstance(message, ToolResult):
        state = {"error": "true"} if message.is_error else {}
        yield _element("tool-result", text, name=message.name, **state)
    elif isinstance(message, AssistantMessage):
        if text:
            yield _element("assistant", text, agent=message.agent)
        for call in message.calls:
            arguments = call.broken or msgspec.json.encode(call.arguments).decode()
            yield _element("tool-call", arguments, name=call.name)
    else:
        yield _element("user" if isinstance(message, UserMessage) else "note", text)


def _element(tag: str, text: str, **attributes: str) -> str:
    """Nothing in `text` can close the element, or open another."""
    named = "".join(f" {key}={msgspec.json.encode(v).decode()}" for key, v in attributes.items())
    return f"<{tag}{_TAG.sub('&lt;', named)}>\n{_TAG.sub('&lt;', text)}\n</{tag}>"
