"""Turns any history into rounds that every API accepts.

A round is a reply, one result for each of its calls, and what was said to the model after that.
The stored history is never changed.
"""

import hashlib
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from midturn.core.messages import (
    AssistantMessage,
    Content,
    Image,
    Message,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
)
from midturn.core.resources import legal_name
from midturn.providers.draft import Block
from midturn.providers.target import Target

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
CONTINUE = Text("Continue.")
NO_RESULT = Text("No result was recorded for this call; whether it ran is not known.")


class Round(Struct, frozen=True):
    reply: tuple[Block, ...]  # empty only in the first round
    results: tuple[ToolResult, ...]  # in the order of the calls
    said: Content  # never empty when there are no results


def starts_round(messages: Sequence[Message], index: int) -> bool:
    message = messages[index]
    if not is_sent(message):
        return False
    # Outside agents may store one reply as several messages, with the results after the last.
    before = messages[index - 1] if index else None
    return not (before and _is_outside(message) and _is_outside(before) and is_sent(before))


def is_sent(message: Message) -> bool:
    """Whether this is a reply that said or did something. Calls count even in a failed one."""
    if isinstance(message, AssistantMessage):
        for block in message.content:
            if isinstance(block, ToolCall):
                return True
            if isinstance(block, Text) and message.stop != "error" and _has_words(block):
                return True
    return False


def _is_outside(message: Message) -> bool:
    return isinstance(message, AssistantMessage) and message.origin is None


def _has_words(block: Text) -> bool:
    return bool(block.text) and not block.text.isspace()


def make_round(
    messages: Sequence[Message], target: Target, ids: dict[str, None], *, own: bool
) -> Round:
    """The round of these messages. Thinking and opaque data stay only in the target's `own` reply.

    `ids` holds the call ids that the request has used so far, and gains this round's.
    """
    reply: list[Block] = []
    waiting: dict[str, deque[int]] = defaultdict(deque)
    results: list[ToolResult] = []
    said: list[Text | Image] = []
    for message in messages:
        if isinstance(message, AssistantMessage):
            for block in _blocks(message, own) if is_sent(message) else ():
                if isinstance(block, ToolCall):
                    waiting[block.id].append(len(results))
                    block = _legal(block, target, ids)
                    results.append(ToolResult(block.id, block.name, (NO_RESULT,), is_error=True))
                reply.append(block)
        elif not isinstance(message, ToolResult):
            said += _content(message.content, target)
        elif waiting[message.call_id]:
            place = waiting[message.call_id].popleft()
            call_id, name = results[place].call_id, results[place].name
            content = _content(message.content, target) or (Text("(no output)"),)
            results[place] = ToolResult(call_id, name, content, message.is_error)
        else:
            said += (Text(f"A result of the tool {message.name}:"),)
            said += _content(message.content, target)
    if not own and len(reply) > 1:
        reply.sort(key=lambda block: isinstance(block, ToolCall))
    if not target.quirks.result_images:
        said[:0] = _move_images(results)
    if not results and not said:
        said.append(CONTINUE if reply else Text("(The conversation starts here.)"))
    return Round(tuple(reply), tuple(results), tuple(said))


def _blocks(message: AssistantMessage, own: bool) -> Iterable[Block]:
    for block in message.content:
        if not own:
            if isinstance(block, Thinking):
                continue
            if block.opaque:
                block = replace(block, opaque=None)
        if not isinstance(block, Text) or block.opaque or _has_words(block):
            yield block


def _content(content: Content, target: Target) -> Content:
    blocks: list[Text | Image] = []
    for block in content:
        if isinstance(block, Text):
            if _has_words(block):
                blocks.append(block)
        elif target.info.images and block.media_type in IMAGE_TYPES:
            blocks.append(block)
        else:
            blocks.append(Text(f"[An image ({block.media_type}) is here, but was not sent.]"))
    return tuple(blocks)


def _move_images(results: list[ToolResult]) -> list[Text | Image]:
    """Take the images out of the results, for an API that accepts them only from the user."""
    moved: list[Text | Image] = []
    for place, result in enumerate(results):
        if images := [block for block in result.content if isinstance(block, Image)]:
            moved += (Text(f"From the result of {result.name} ({result.call_id}):"), *images)
            text = f"{result.text}\n[The images of this result follow.]".lstrip()
            results[place] = replace(result, content=(Text(text),))
    return moved


def _legal(call: ToolCall, target: Target, ids: dict[str, None]) -> ToolCall:
    call_id = call.id
    if call_id in ids or not re.fullmatch(target.quirks.call_id, call_id):
        # Nine letters and digits are what the strictest API takes, and so suit all.
        call_id = _digest(f"{len(ids)} {call_id}")
        while call_id in ids:
            call_id = _digest(call_id)
    ids[call_id] = None
    name = legal_name(call.name)
    return call if (call_id, name) == (call.id, call.name) else replace(call, id=call_id, name=name)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:9]
