"""OpenAI Chat Completions: answers."""

import time
from collections.abc import Iterator

from midturn.testing.apis import chat_read as reader
from midturn.testing.apis import openai
from midturn.testing.apis.wire import Answer, Api, Frames, data, halves, new_id
from midturn.testing.request import Json

_STOPS = {"end": "stop", "calls": "tool_calls", "length": "length", "refusal": "content_filter"}


def _thought(answer: Answer, text: str) -> Json:
    """Thinking, in the field where this dialect has it."""
    match answer.request.rules.dialect:
        case "openrouter":
            detail = {"type": "reasoning.text", "text": text, "index": 0}
            return {"reasoning": text, "reasoning_details": [detail]}
        case "ollama":
            return {"reasoning": text}
        case "mistral":
            return {"content": [{"type": "thinking", "thinking": openai.parts(text)}]}
        case _:
            return {"reasoning_content": text}


def _signed_details(answer: Answer, text: str) -> Json:
    """OpenRouter's last reasoning detail: it holds `text`, and signs all the thinking."""
    if not answer.thinks or answer.request.rules.dialect != "openrouter":
        return {}
    kind, field = ("encrypted", "data") if answer.reply.redacted else ("text", "signature")
    detail: Json = {"type": f"reasoning.{kind}", "index": 0}
    content = reader.signed_detail(detail | {"text": "".join(answer.thinking)})
    detail[field] = answer.signer.sign(content, answer.request.model)
    return {"reasoning_details": [detail | {"text": text} if kind == "text" else detail]}


def _calls(answer: Answer) -> Iterator[Json]:
    mistral = answer.request.rules.dialect == "mistral"
    for call in answer.reply.calls:
        call_id = call.id or (new_id("")[:9] if mistral else new_id("call_"))
        function = {"name": call.name, "arguments": call.text}
        yield {"id": call_id, "type": "function", "function": function}


def _envelope(answer: Answer, kind: str) -> Json:
    created = int(time.time())
    return {"id": new_id("chatcmpl-"), "object": kind, "created": created, "model": answer.model}


def _usage(answer: Answer) -> Json:
    usage = answer.usage
    counts: Json = {
        "prompt_tokens": usage.prompt,
        "completion_tokens": usage.output,
        "total_tokens": usage.prompt + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
    }
    if answer.request.rules.dialect == "deepseek":
        counts["prompt_cache_hit_tokens"] = usage.cache_read
        counts["prompt_cache_miss_tokens"] = usage.prompt - usage.cache_read
    return counts


def _whole(answer: Answer) -> Json:
    text, thinking = "".join(answer.text) or None, "".join(answer.thinking)
    message: Json = {"role": "assistant"}
    if thinking:
        message |= _thought(answer, thinking)
    message |= _signed_details(answer, thinking)
    message["content"] = message["content"] + openai.parts(text) if "content" in message else text
    if answer.reply.calls:
        message["tool_calls"] = list(_calls(answer))
    choice = {"index": 0, "message": message, "finish_reason": _STOPS[answer.stop]}
    return _envelope(answer, "chat.completion") | {"choices": [choice], "usage": _usage(answer)}


def _deltas(answer: Answer) -> Iterator[Json]:
    yield from (_thought(answer, piece) for piece in answer.thinking)
    if details := _signed_details(answer, ""):
        yield details
    yield from ({"content": piece} for piece in answer.text)
    for index, call in enumerate(_calls(answer)):
        function = call["function"]
        yield {"tool_calls": [call | {"index": index, "function": function | {"arguments": ""}}]}
        for piece in halves(function["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _stream(answer: Answer) -> Frames:
    request, envelope = answer.request, _envelope(answer, "chat.completion.chunk")

    def chunk(delta: Json, finish: str | None = None, **more: Json) -> bytes:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        return data({**envelope, "choices": choices, **more})

    openrouter = request.rules.dialect == "openrouter"
    if openrouter:
        yield b": OPENROUTER PROCESSING\n\n"
    yield chunk({"role": "assistant", "content": ""})
    for delta in _deltas(answer):
        yield chunk(delta)
        yield None
    if failure := answer.reply.error:
        body = openai.error(request, failure).body
        yield chunk({}, "error", **body) if openrouter else data({"error": body.get("error", body)})
        return
    if request.rules.dialect in ("mistral", "deepseek", "openrouter"):
        yield chunk({}, _STOPS[answer.stop], usage=_usage(answer))
    else:
        yield chunk({}, _STOPS[answer.stop])
        if (request.head.stream_options or {}).get("include_usage"):
            yield data({**envelope, "choices": [], "usage": _usage(answer)})
    yield b"data: [DONE]\n\n"


CHAT = Api(
    name="openai-chat",
    read=reader.read,
    pieces=reader.pieces,
    check=reader.check,
    overflow=openai.overflow,
    error=openai.error,
    whole=_whole,
    stream=_stream,
)
