"""What the Anthropic Messages API refuses."""

import hashlib
import re
from itertools import groupby

from midturn.testing.apis.anthropic_read import (
    THINKING,
    bare,
    blocks,
    effort_of,
    prompt,
    thinking_of,
)
from midturn.testing.apis.wire import (
    Refused,
    require,
    require_call_id,
    require_effort,
    require_signature,
)
from midturn.testing.cache import canonical
from midturn.testing.request import Json, Request
from midturn.testing.signing import Signer

_EFFORTS = ("low", "medium", "high", "xhigh", "max")
# The second is the name that Claude Code sends.
_MESSAGE_EFFORT_BETAS = ("mid-conversation-output-config-2026-07-01", "per-turn-control-2026-07-01")
_IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")
_BLOCKS_OF_ONE_ROLE = {
    "thinking": "assistant",
    "redacted_thinking": "assistant",
    "tool_use": "assistant",
    "tool_result": "user",
    "image": "user",
    "tool_addition": "system",
    "tool_removal": "system",
}


def check(request: Request, signer: Signer) -> None:
    body = request.body
    require("anthropic-version" in request.headers, "anthropic-version: header is required")
    require(isinstance(body.get("max_tokens"), int), "max_tokens: Field required")
    require(body["messages"], "messages: at least one message is required")
    _check_thinking_settings(request)
    _check_tools(body)
    _check_messages(request)
    _check_blocks(request)
    _check_pairs(request)
    _check_signatures(request, signer)


def _has_beta(request: Request, *names: str) -> bool:
    betas = request.headers.get("anthropic-beta", "")
    return any(name in betas for name in names)


def _require_beta(request: Request, field: str, *names: str) -> None:
    require(_has_beta(request, *names), f"{field}: requires the beta {names[0]}")


def _check_thinking_settings(request: Request) -> None:
    body, rules = request.body, request.rules
    if effort := effort_of(body):
        require_effort(request, effort, _EFFORTS, "output_config.effort")
    thinking = thinking_of(body)
    kind = thinking.get("type", "disabled")
    if kind == "disabled":
        return
    require(kind in ("enabled", "adaptive", "between_tools"), f"thinking.type: unknown {kind!r}")
    require(
        rules.reasons and rules.thinking_type in (None, kind),
        f'"thinking.type.{kind}" is not supported for this model.',
    )
    if thinking.get("block_binding") is not None:
        _require_beta(request, "thinking.block_binding", "thinking-binding-controls-2026-08-01")
    if kind == "enabled":
        budget = thinking["budget_tokens"]
        require(budget >= 1024, "thinking.budget_tokens: Input should be at least 1024")
        require(
            budget < body["max_tokens"] or _has_beta(request, "interleaved-thinking"),
            "`max_tokens` must be greater than `thinking.budget_tokens`.",
        )
        require(
            (body.get("tool_choice") or {}).get("type") not in ("any", "tool"),
            "Thinking may not be enabled when tool_choice forces tool use.",
        )


def _check_tools(body: Json) -> None:
    tools = [tool for tool in body.get("tools") or () if tool.get("type") in (None, "custom")]
    for index, tool in enumerate(tools):
        require(
            re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", tool["name"]),
            f"tools.{index}.name: String should match pattern '^[a-zA-Z0-9_-]{{1,128}}$'",
        )
        require("input_schema" in tool, f"tools.{index}.input_schema: Field required")
    require(len({t["name"] for t in tools}) == len(tools), "tools: Tool names must be unique.")


def _check_messages(request: Request) -> None:
    messages = request.body["messages"]
    for index, message in enumerate(messages):
        role, path = message["role"], f"messages.{index}"
        roles = ("user", "assistant", "system")[: 3 if request.rules.system_messages else 2]
        require(role in roles, f'{path}: Unexpected role "{role}".')
        if effort := effort_of(message):
            field = f"{path}.output_config"
            require(role == "system", f"{field}: Extra inputs are not permitted")
            _require_beta(request, field, *_MESSAGE_EFFORT_BETAS)
            require_effort(request, effort, _EFFORTS, f"{field}.effort")
        else:
            require(message.get("content"), f"{path}: all messages must have non-empty content")
    require(
        request.rules.prefill or messages[-1]["role"] != "assistant",
        "This model does not support assistant message prefill. "
        "The conversation must end with a user message.",
    )


def _check_blocks(request: Request) -> None:
    defined, marks = set(), 0
    for path, role, block in prompt(request.body):
        marks += bool(block.get("cache_control"))
        if role == "tools":
            defined.add(block.get("name"))
            continue
        kind = block["type"]
        require(
            _BLOCKS_OF_ONE_ROLE.get(kind, role) == role,
            f"{path}: `{kind}` blocks are not permitted in {role} messages",
        )
        for inner in blocks(block.get("content")) if kind == "tool_result" else [block]:
            _check_content(path, inner)
        if kind in ("tool_addition", "tool_removal"):
            _check_tool_change(request, path, block["tool"], defined)
    require(marks <= 4, f"A maximum of 4 blocks with cache_control may be provided. Found {marks}.")


def _check_content(path: str, block: Json) -> None:
    if block["type"] == "text":
        require(block["text"].strip(), f"{path}: text content blocks must be non-empty")
    elif block["type"] == "tool_use":
        require(isinstance(block["input"], dict), f"{path}.input: Input should be an object")
    elif block["type"] == "image" and block["source"]["type"] == "base64":
        require(
            block["source"]["media_type"] in _IMAGE_TYPES,
            f"{path}.source.media_type: Input should be one of {', '.join(_IMAGE_TYPES)}",
        )
    elif block["type"] in THINKING:
        require(not block.get("cache_control"), f"{path}.cache_control: not permitted on thinking")


def _check_tool_change(request: Request, path: str, tool: Json, defined: set[str | None]) -> None:
    inline = "inline-tools-2026-09-15"
    if tool["type"] == "tool_definition":
        _require_beta(request, path, inline)
        defined.add(tool["definition"].get("name"))
        return
    _require_beta(request, path, "mid-conversation-tool-changes-2026-07-01", inline)
    if tool["type"] == "tool_reference":
        require(tool["name"] in defined, f"{path}: tool '{tool['name']}' is not declared")


def _check_pairs(request: Request) -> None:
    """Consecutive messages of one role count as one message."""
    parts = (part for part in prompt(request.body) if part[0].startswith("messages"))
    seen: set[str] = set()
    waiting: dict[str, str] = {}
    for role, message in groupby(parts, key=lambda part: part[1]):
        if role != "user":
            _require_answered(waiting)
        for path, _, block in message:
            if block["type"] == "tool_use":
                require_call_id(request, block["id"], "[a-zA-Z0-9_-]+", f"{path}.tool_use.id")
                require(block["id"] not in seen, f"{path}: `tool_use` ids must be unique")
                seen.add(block["id"])
                waiting[block["id"]] = path
            elif block["type"] == "tool_result":
                require(
                    waiting.pop(block["tool_use_id"], None),
                    f"{path}: unexpected `tool_use_id` found in `tool_result` blocks: "
                    f"{block['tool_use_id']}. Each `tool_result` block must have a corresponding "
                    "`tool_use` block in the previous message.",
                )
            elif role == "user":
                _require_answered(waiting)
        if role == "user":
            _require_answered(waiting)
    _require_answered(waiting)


def _require_answered(waiting: dict[str, str]) -> None:
    if waiting:
        raise Refused(
            f"{next(iter(waiting.values()))}: `tool_use` ids were found without `tool_result` "
            f"blocks immediately after: {', '.join(waiting)}."
        )


class Prefix:
    """What a thinking block is bound to: all else before it, and the thinking block before it."""

    def __init__(self) -> None:
        self._digest = hashlib.sha256()
        self.predecessor = ""

    def add(self, role: str, block: Json) -> None:
        if block.get("type") in THINKING:
            self.predecessor = signature_of(block)
        else:
            self._digest.update(canonical([role, bare(block)]))

    @property
    def digest(self) -> str:
        return self._digest.hexdigest()


def signature_of(block: Json) -> str:
    signature: str = block["signature" if block["type"] == "thinking" else "data"]
    return signature


def signed_content(block: Json) -> str:
    return f"{block['type']}:{block.get('thinking', '')}"


def _check_signatures(request: Request, signer: Signer) -> None:
    rules = request.rules
    binding = thinking_of(request.body).get("block_binding") or {}
    drops = rules.prefix_mismatch == "drop"
    if behavior := binding.get("prefix_mismatch_behavior"):
        drops = behavior == "drop_block"
    prefix = Prefix()
    for path, role, block in prompt(request.body):
        if block.get("type") in THINKING:
            signature, content = signature_of(block), signed_content(block)
            invalid = f"{path}: Invalid `signature` in `{block['type']}` block"
            if not require_signature(request, signer, signature, content, path, Refused(invalid)):
                continue
            # The oldest blocks may be left out, so the first one sent can have had a predecessor.
            chain = {"predecessor": prefix.predecessor} if prefix.predecessor else {}
            if rules.prefix_binding and signer.broken(signature, prefix=prefix.digest, **chain):
                require(drops, f"{invalid}. The block is bound to a different conversation.")
                request.dropped[path] = "prefix_binding_mismatch"
                continue
        if rules.prefix_binding:
            prefix.add(role, block)
