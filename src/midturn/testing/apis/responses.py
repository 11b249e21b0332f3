"""OpenAI Responses: answers."""

import time
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from midturn.testing.apis import openai
from midturn.testing.apis import responses_read as reader
from midturn.testing.apis.wire import Answer, Api, Frames, event, halves, new_id
from midturn.testing.request import Json

_INCOMPLETE = {"length": "max_output_tokens", "refusal": "content_filter"}
# For each kind of item: the field that deltas fill, and the name of their events.
_DELTAS = {
    "reasoning": ("summary", "reasoning_summary_text"),
    "message": ("content", "output_text"),
    "function_call": ("arguments", "function_call_arguments"),
    "custom_tool_call": ("input", "custom_tool_call_input"),
}
# Where that field is a list: the name of a part's events, and of its index.
_PARTS = {
    "summary": ("reasoning_summary_part", "summary_index"),
    "content": ("content_part", "content_index"),
}


def _items(answer: Answer) -> Iterator[tuple[Json, Sequence[str]]]:
    """Each finished item, with the deltas that make it up."""
    successor = ""
    item: Json
    if answer.thinks:
        token, request = new_id(""), answer.request
        successor = f"{token}r"
        summary = [{"type": "summary_text", "text": "".join(answer.thinking)}]
        item = {"type": "reasoning", "id": f"rs_{token}"}
        item["summary"] = summary if answer.thinking else []
        included = "reasoning.encrypted_content" in (request.body.get("include") or ())
        if included or request.body.get("store") is False:
            item["encrypted_content"] = answer.signer.sign("reasoning", request.model)
        yield item, answer.thinking
    if answer.text:
        part = {"type": "output_text", "text": "".join(answer.text), "annotations": []}
        item = {"type": "message", "id": f"msg_{successor or new_id('')}", "role": "assistant"}
        phase = "commentary" if answer.reply.calls else "final_answer"
        yield item | {"status": "completed", "phase": phase, "content": [part]}, answer.text
        successor = ""
    for call in answer.reply.calls:
        kind, prefix = ("custom_tool_call", "ctc") if call.custom else ("function_call", "fc")
        item = {"type": kind, "id": f"{prefix}_{successor or new_id('')}", "status": "completed"}
        item |= {"call_id": call.id or new_id("call_"), "name": call.name}
        if call.namespace:
            item["namespace"] = call.namespace
        yield item | {_DELTAS[kind][0]: call.text}, halves(call.text)
        successor = ""


def _started(answer: Answer) -> Json:
    return {
        "id": new_id("resp_"),
        "object": "response",
        "created_at": int(time.time()),
        "model": answer.model,
        "status": "in_progress",
        "output": [],
        "error": None,
        "incomplete_details": None,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": None,
    }


def _ending(answer: Answer, output: list[Json]) -> Json:
    usage, reason = answer.usage, _INCOMPLETE.get(answer.stop)
    return {
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "output": output,
        "usage": {
            "input_tokens": usage.prompt,
            "input_tokens_details": {
                "cached_tokens": usage.cache_read,
                "cache_write_tokens": usage.cache_write,
            },
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning},
            "total_tokens": usage.prompt + usage.output,
        },
    }


def _whole(answer: Answer) -> Json:
    return _started(answer) | _ending(answer, [item for item, _ in _items(answer)])


class _Stream:
    """Writes one response's events, numbered in sequence."""

    def __init__(self, answer: Answer) -> None:
        self._answer = answer
        self._numbers = count()

    def frames(self) -> Frames:
        answer, response, output = self._answer, _started(self._answer), []
        yield self._event("created", response=response)
        yield self._event("in_progress", response=response)
        for index, (item, deltas) in enumerate(_items(answer)):
            yield from self._item(index, item, deltas)
            output.append(item)
        if failure := answer.reply.error:
            body = openai.error(answer.request, failure).body
            error = {field: body.get("error", body)[field] for field in ("code", "message")}
            yield self._event("failed", response=response | {"status": "failed", "error": error})
        else:
            response |= _ending(answer, output)
            yield self._event(response["status"], response=response)

    def _event(self, name: str, **fields: Any) -> bytes:
        return event(f"response.{name}", sequence_number=next(self._numbers), **fields)

    def _item(self, index: int, item: Json, deltas: Sequence[str]) -> Frames:
        field, name = _DELTAS[item["type"]]
        # The encrypted content is whole only in the item's last event.
        empty = {key: value for key, value in item.items() if key != "encrypted_content"}
        empty |= {field: [] if field in _PARTS else "", "status": "in_progress"}
        yield self._event("output_item.added", output_index=index, item=empty)
        place: Json = {"item_id": item["id"], "output_index": index}
        if field not in _PARTS:
            yield from self._deltas(name, place, deltas, {field: item[field]})
        elif item[field]:
            (part_name, part_index), part = _PARTS[field], item[field][0]
            place[part_index] = 0
            yield self._event(f"{part_name}.added", part=part | {"text": ""}, **place)
            more: Json = {"logprobs": []} if field == "content" else {}
            yield from self._deltas(name, place | more, deltas, {"text": part["text"]})
            yield self._event(f"{part_name}.done", part=part, **place)
        yield self._event("output_item.done", output_index=index, item=item)

    def _deltas(self, name: str, place: Json, deltas: Sequence[str], whole: Json) -> Frames:
        for delta in deltas:
            yield self._event(f"{name}.delta", delta=delta, **place)
            yield None
        yield self._event(f"{name}.done", **whole, **place)


RESPONSES = Api(
    name="openai-responses",
    read=reader.read,
    pieces=reader.pieces,
    check=reader.check,
    overflow=openai.overflow,
    error=openai.error,
    whole=_whole,
    stream=lambda answer: _Stream(answer).frames(),
)
