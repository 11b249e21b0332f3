"""Reading and checking a Chat Completions request, in OpenAI's dialect and the others."""

from collections.abc import Iterator
from itertools import pairwise

from midturn.testing.apis import openai
from midturn.testing.apis.openai import images_of, parts, text_of, tool_names
from midturn.testing.apis.wire import (
    Refused,
    effort_name,
    effort_of_budget,
    parsed,
    require,
    require_call_id,
    require_effort,
    require_signature,
)
from midturn.testing.cache import Piece
from midturn.testing.request import Conversation, Json, Message, Request, Result
from midturn.testing.script import Call
from midturn.testing.signing import Signer

_INSTRUCTING = ("system", "developer")
_DEEPSEEK_EFFORTS = {"minimal": "low", "medium": "high", "xhigh": "high"}
_CALL_IDS = {None: ".{1,40}", "mistral": "[a-zA-Z0-9]{9}"}


def _level(body: Json) -> str | None:
    level: str | None = body.get("reasoning_effort") or (body.get("reasoning") or {}).get("effort")
    return level


def _effort(request: Request) -> str | None:
    body = request.body
    reasoning = body.get("reasoning") or {}
    switches = (
        (body.get("thinking") or {}).get("type") != "disabled",
        reasoning.get("enabled", True),
        (body.get("chat_template_kwargs") or {}).get("enable_thinking", True),
    )
    if not all(switches):
        return "off"
    if level := _level(body):
        renamed = _DEEPSEEK_EFFORTS if request.rules.dialect == "deepseek" else {}
        return effort_name(renamed.get(level, level))
    return effort_of_budget(reasoning["max_tokens"]) if "max_tokens" in reasoning else None


def read(request: Request) -> Conversation:
    body = request.body
    conversation = Conversation(effort=_effort(request))
    conversation.declare(tool_names(body.get("tools")))
    openai.apply_tool_choice(conversation, body.get("tool_choice"))
    for message in body["messages"]:
        role, content = message["role"], message.get("content")
        if role in _INSTRUCTING:
            conversation.add_instruction(text_of(content))
        elif role == "tool":
            conversation.add_result(Result(message["tool_call_id"], text_of(content)))
        else:
            calls = [_call(call) for call in message.get("tool_calls") or ()]
            conversation.messages.append(
                Message(role, text_of(content), _thinking(message), calls, [], images_of(content))
            )
    return conversation


def _call(call: Json) -> Call:
    if custom := call.get("custom"):
        return Call(custom["name"], custom["input"], call["id"], custom=True)
    return Call(call["function"]["name"], parsed(call["function"]["arguments"]), call["id"])


def _thinking(message: Json) -> str:
    return (
        message.get("reasoning_content")
        or message.get("reasoning")
        or text_of(message.get("reasoning_details"))
        or "".join(text_of(part.get("thinking")) for part in parts(message.get("content")))
    )


def pieces(request: Request) -> Iterator[Piece]:
    yield Piece([request.api, request.model, request.effort], counted=False)
    if tools := request.body.get("tools"):
        yield Piece(tools)
    for message in request.body["messages"]:
        # A part's payload is under its type's name, which leaves out any cache mark.
        content = [part.get(part["type"]) for part in parts(message.get("content"))]
        yield Piece(message | {"content": content})


def check(request: Request, signer: Signer) -> None:
    messages = request.body["messages"]
    require(messages, "Invalid 'messages': empty array.", code="empty_array")
    _check_settings(request)
    for index, message in enumerate(messages):
        _check_message(request, index, message)
    _check_pairs(request)
    match request.rules.dialect:
        case "deepseek":
            _check_deepseek(request)
        case "mistral":
            _check_mistral(messages)
        case "openrouter":
            _check_openrouter(request, signer)


def _check_settings(request: Request) -> None:
    body, rules = request.body, request.rules
    require(body.get("tools") != [], "Invalid 'tools': empty array.", code="empty_array")
    for tool in body.get("tools") or ():
        require(tool["type"] in tool, f"Missing required parameter: 'tools[].{tool['type']}'.")
    require(
        body.get("reasoning_effort", "") is not None,
        "Invalid type for 'reasoning_effort': expected a string, but got null.",
        code="invalid_type",
    )
    if level := _level(body):
        require_effort(request, level, openai.EFFORTS, "reasoning_effort")
        require(
            rules.effort_with_tools or level == "none" or not body.get("tools"),
            "Function tools with reasoning_effort are not supported for this model.",
        )
    require(
        rules.max_tokens or "max_tokens" not in body,
        "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        code="unsupported_parameter",
    )
    openai.check_settings(request)


def _check_message(request: Request, index: int, message: Json) -> None:
    role, content, path = message["role"], message.get("content"), f"messages[{index}]"
    dialect = request.rules.dialect
    instructing = ("system",) if dialect in ("deepseek", "mistral") else _INSTRUCTING
    require(role in ("user", "assistant", "tool", *instructing), f"Invalid '{path}.role': {role}.")
    require(message.get("tool_calls") != [], f"Invalid '{path}.tool_calls': empty array.")
    require(
        message.get("tool_calls") or (content if dialect == "mistral" else content is not None),
        f"Invalid '{path}': a message must have either content or tool_calls.",
    )
    require(
        role == "user" or not images_of(content),
        f"Invalid '{path}'. Image URLs are only allowed for messages with role 'user'.",
    )
    require(
        not (request.rules.strict_template and index and role in _INSTRUCTING),
        "Jinja Exception: System message must be at the beginning.",
        kind="server_error",
    )


def _check_pairs(request: Request) -> None:
    pattern = _CALL_IDS.get(request.rules.dialect, ".+")
    waiting: list[str] = []
    messages: list[Json] = [*request.body["messages"], {"role": "end"}]
    for index, message in enumerate(messages):
        if message["role"] == "tool":
            require(
                message["tool_call_id"] in waiting,
                f"Invalid 'messages[{index}]': messages with role 'tool' must be a response to a "
                "preceding message with 'tool_calls'.",
            )
            waiting.remove(message["tool_call_id"])
            continue
        require(
            not waiting,
            "An assistant message with 'tool_calls' must be followed by tool messages responding "
            f"to each 'tool_call_id'. These did not have response messages: {', '.join(waiting)}",
        )
        waiting = [call["id"] for call in message.get("tool_calls") or ()]
        require(len(set(waiting)) == len(waiting), f"Duplicate call id in 'messages[{index}]'.")
        for call_id in waiting:
            require_call_id(request, call_id, pattern, f"messages[{index}].tool_calls[].id")


def _check_deepseek(request: Request) -> None:
    if request.effort != "off" and request.rules.reasons and request.declared_tools:
        for message in request.body["messages"]:
            require(
                message["role"] != "assistant" or message.get("reasoning_content") is not None,
                "The `reasoning_content` in the thinking mode must be passed back to the API.",
            )


def _check_mistral(messages: list[Json]) -> None:
    for earlier, later in pairwise(message["role"] for message in messages):
        require(
            earlier != "tool" or later not in ("user", "system"),
            f"Unexpected role '{later}' after role 'tool'",
            code="3230",
        )
    last = messages[-1]
    require(
        last["role"] in ("user", "tool") or last.get("prefix"),
        f"Expected last role User or Tool (or Assistant with prefix True) but got {last['role']}",
        code="3230",
    )


def signed_detail(detail: Json) -> str:
    return f"{detail['type']}:{detail.get('text') or ''}"


def _check_openrouter(request: Request, signer: Signer) -> None:
    require(
        not {"effort", "max_tokens"} <= (request.body.get("reasoning") or {}).keys(),
        'Only one of "reasoning.effort" and "reasoning.max_tokens" can be specified',
    )
    for index, message in enumerate(request.body["messages"]):
        # A stream sends one detail in fragments; they may come back joined or as they were.
        joined: dict[int, Json] = {}
        for fragment in message.get("reasoning_details") or ():
            detail = joined.setdefault(fragment.get("index", 0), {})
            detail |= fragment | {"text": detail.get("text", "") + (fragment.get("text") or "")}
        path = f"messages[{index}].reasoning_details"
        for detail in joined.values():
            signature = detail.get("signature") or detail.get("data") or ""
            refusal = Refused(f"{path}: Invalid `signature` in reasoning")
            require_signature(request, signer, signature, signed_detail(detail), path, refusal)
