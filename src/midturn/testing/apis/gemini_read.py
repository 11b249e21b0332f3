"""Reading and checking a Gemini request."""

import base64
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import msgspec

from midturn.testing.apis.wire import (
    Refused,
    effort_of_budget,
    require,
    require_effort,
    require_signature,
)
from midturn.testing.cache import Piece
from midturn.testing.request import Conversation, Image, Json, Message, Request, Result
from midturn.testing.script import Call
from midturn.testing.signing import Signer

_LEVELS = ("minimal", "low", "medium", "high", "xhigh")
_PLACEHOLDER = "skip_thought_signature_validator"
_PLACEHOLDERS = (_PLACEHOLDER, base64.b64encode(_PLACEHOLDER.encode()).decode())


def _get(holder: Any, *path: str) -> Any:
    """Follow a path of field names; the API takes each in camel case or in snake case."""
    for name in path:
        if not holder:
            return None
        snake = re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name)
        holder = holder.get(name, holder.get(snake))
    return holder


def _thinking(body: Json) -> tuple[str | None, int | None]:
    config = _get(body, "generationConfig", "thinkingConfig")
    level = _get(config, "thinkingLevel")
    return level and level.lower(), _get(config, "thinkingBudget")


def _each(content: Json, field: str) -> list[Json]:
    return [value for part in content.get("parts") or () if (value := _get(part, field))]


def read(request: Request) -> Conversation:
    body = request.body
    level, budget = _thinking(body)
    conversation = Conversation(
        system=_text(_get(body, "systemInstruction") or {}),
        effort=level if budget is None or budget < 0 else effort_of_budget(budget),
    )
    for tool in body.get("tools") or ():
        conversation.declare(d["name"] for d in _get(tool, "functionDeclarations") or ())
    config = _get(body, "toolConfig", "functionCallingConfig")
    if _get(config, "mode") == "NONE":
        conversation.restrict(())
    elif allowed := _get(config, "allowedFunctionNames"):
        conversation.restrict(allowed)
    for content in body["contents"]:
        for response in _each(content, "functionResponse"):
            conversation.add_result(_result(response))
        message = Message(
            "assistant" if content.get("role") == "model" else "user",
            _text(content),
            _text(content, thought=True),
            [
                Call(c["name"], c.get("args", {}), c.get("id"))
                for c in _each(content, "functionCall")
            ],
            images=_images(content),
        )
        if message.role == "assistant" or message.text or message.images:
            conversation.messages.append(message)
    return conversation


def _text(content: Json, *, thought: bool = False) -> str:
    parts = (part for part in content.get("parts") or () if bool(part.get("thought")) == thought)
    return "\n".join(part["text"] for part in parts if part.get("text"))


def _images(content: Json) -> list[Image]:
    return [Image(_get(blob, "mimeType"), blob["data"]) for blob in _each(content, "inlineData")]


def _result(response: Json) -> Result:
    answer = response["response"]
    values = list(answer.values())
    plain = len(values) == 1 and isinstance(values[0], str)
    text = values[0] if plain else msgspec.json.encode(answer).decode()
    return Result(response.get("id"), text, "error" in answer, _images(response))


def pieces(request: Request) -> Iterator[Piece]:
    body = request.body
    yield Piece([request.api, request.model], counted=False)
    yield from map(Piece, filter(None, (_get(body, "systemInstruction"), body.get("tools"))))
    for content in body["contents"]:
        yield from (Piece([content.get("role"), part]) for part in content["parts"])


def check(request: Request, signer: Signer) -> None:
    contents = request.body["contents"]
    require(contents, "contents is not specified")
    for index, content in enumerate(contents):
        require(content.get("role", "user") in ("user", "model"), "Please use a valid role.")
        require(content.get("parts"), f"contents[{index}].parts: must not be empty.")
        for response in _each(content, "functionResponse"):
            require(response.get("name"), f"contents[{index}]: function_response.name is empty.")
            require(
                isinstance(response.get("response"), dict),
                f"Invalid value at 'contents[{index}].function_response.response': not an object.",
            )
        for call in _each(content, "functionCall"):
            require(
                isinstance(call.get("args", {}), dict),
                f"Invalid value at 'contents[{index}].function_call.args': not an object.",
            )
    _check_settings(request)
    _check_pairs(contents)
    _check_signatures(request, signer)


def _check_settings(request: Request) -> None:
    rules = request.rules
    level, budget = _thinking(request.body)
    require(
        level is None or budget is None,
        "You can only set only one of thinking budget and thinking level.",
    )
    if level:
        require_effort(request, level, _LEVELS, "thinking_level")
    elif budget == 0:
        require(
            not rules.efforts or "off" in rules.efforts,
            "Budget 0 is invalid. This model only works in thinking mode.",
        )
    elif budget is not None:
        require(rules.reasons, "Thinking is not supported by this model.")
        least, most = rules.thinking_budget or (1, budget)
        require(
            budget == -1 or least <= budget <= most, f"The thinking budget {budget} is invalid."
        )
    for name in request.declared_tools:
        require(re.fullmatch(r"[a-zA-Z_][\w.:-]{0,127}", name), f"Invalid function name {name!r}.")
    config = _get(request.body, "toolConfig", "functionCallingConfig")
    if allowed := _get(config, "allowedFunctionNames"):
        require(
            _get(config, "mode") in ("ANY", "VALIDATED"),
            "allowed_function_names needs the function calling mode ANY or VALIDATED.",
        )
        require(
            set(allowed) <= set(request.declared_tools),
            "allowed_function_names should be a subset of the provided function declarations.",
        )


def _check_pairs(contents: list[Json]) -> None:
    for earlier, later in pairwise([{"role": "model"}, *contents, {}]):
        calls, responses = _each(earlier, "functionCall"), _each(later, "functionResponse")
        require(
            earlier.get("role") != "model" or not _each(later, "functionCall"),
            "Please ensure that function call turn comes immediately after a user turn or after "
            "a function response turn.",
        )
        require(
            len(calls) == len(responses),
            "Please ensure that the number of function response parts is equal to the number of "
            "function call parts of the function call turn.",
        )
        unanswered = [(call["name"], call.get("id")) for call in calls]
        for response in responses:
            name, call_id = response["name"], response.get("id")
            # A client may make up an id for a call that came without one.
            found = next((k for k in ((name, call_id), (name, None)) if k in unanswered), None)
            if found is None:
                raise Refused(f"The function response {name} (id {call_id}) matches no call.")
            unanswered.remove(found)


def signed_part(part: Json) -> str:
    return f"part:{_get(part, 'functionCall', 'name') or ''}"


def _check_signatures(request: Request, signer: Signer) -> None:
    contents = request.body["contents"]
    unsigned = None
    for index, content in enumerate(contents):
        if content.get("role") != "model" and not _each(content, "functionResponse"):
            unsigned = None  # only the current turn needs its signatures
        calls = [part for part in content["parts"] if _get(part, "functionCall")]
        if calls and not _get(calls[0], "thoughtSignature"):
            unsigned = index
        for place, part in enumerate(content["parts"]):
            signature = _get(part, "thoughtSignature")
            if signature and signature not in _PLACEHOLDERS:
                path = f"contents[{index}].parts[{place}]"
                refusal = Refused(f"{path}: Corrupted thought signature.")
                require_signature(request, signer, signature, signed_part(part), path, refusal)
    require(
        unsigned is None or not (request.rules.thought_signatures and request.rules.reasons),
        f"Function call is missing a thought_signature in functionCall parts, position {unsigned}.",
    )
