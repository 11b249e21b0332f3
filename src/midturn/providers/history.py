"""Turns any history into rounds that every API accepts.

A round is a reply, one result for each of its calls, and what was said to the model after that.
The stored history is never changed.
"""

import hashlib
import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from midturn.core.messages import (
    AssistantMessage,
    Content,
    Image,
    Message,
    Text,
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
    if not (isinstance(message, AssistantMessage) and is_sent(message)):
        return False
    # Outside agents may store one reply as several messages, with the results after the last.
    before = messages[index - 1] if index and message.origin is None else None
    return not (isinstance(before, AssistantMessage) and before.origin is None and is_sent(before))


def is_sent(reply: AssistantMessage) -> bool:
    """Whether it said or did something. Calls count even in a failed reply."""
    for block in reply.content:
        if isinstance(block, ToolCall):
            return True
        if isinstance(block, Text) and reply.stop != "error" and block.text.strip():
            return True
    return False


def make_round(
    messages: Sequence[Message], target: Target, ids: dict[str, None], *, own: bool
) -> Round:
    """The round of these messages. Thinking and opaque data stay only in the target's `own` reply.

    `ids` holds the call ids that the request has used so far, and gains this round's.
    """
    reply: list[Block] = []
    calls: list[ToolCall] = []
    waiting: dict[str, list[int]] = {}  # by the id that the model gave, places in `calls`
    answers: dict[int, ToolResult] = {}
    said: list[Text | Image] = []
    for message in messages:
        if isinstance(message, AssistantMessage):
            for block in message.content if is_sent(message) else ():
                if block.opaque and not own:
                    block = replace(block, opaque=None)
                if isinstance(block, ToolCall):
                    waiting.setdefault(block.id, []).append(len(calls))
                    calls.append(block := _legal(block, target, ids))
                    if own:
                        reply.append(block)
                elif (block.opaque or block.text.strip()) if isinstance(block, Text) else own:
                    reply.append(block)
        elif not isinstance(message, ToolResult):
            said += _content(message.content, target)
        elif places := waiting.get(message.call_id):
            answers[places.pop(0)] = message
        else:
            said += (Text(f"A result of the tool {message.name}:"),)
            said += _content(message.content, target)
    if not calls:
        opening = CONTINUE if reply else Text("(The conversation starts here.)")
        return Round(tuple(reply), (), tuple(said) or (opening,))
    results = [_result(call, answers.get(place), target) for place, call in enumerate(calls)]
    if target.info.images and not target.quirks.result_images:
        said[:0] = _move_images(results)
    return Round(tuple(reply if own else reply + calls), tuple(results), tuple(said))


def _result(call: ToolCall, answer: ToolResult | None, target: Target) -> ToolResult:
    if answer is None:
        return ToolResult(call.id, call.name, (NO_RESULT,), is_error=True)
    content = _content(answer.content, target) or (Text("(no output)"),)
    return ToolResult(call.id, call.name, content, answer.is_error)


def _content(content: Content, target: Target) -> Content:
    blocks: list[Text | Image] = []
    for block in content:
        if isinstance(block, Text):
            if block.text.strip():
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
