"""Reads the api.json of models.dev."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec
from msgspec import Raw, Struct

from midturn.core.config import EFFORTS, Effort
from midturn.core.errors import Unreachable
from midturn.core.models import ModelInfo, Prices

MAX_BYTES = 64 << 20
TIMEOUT_SECONDS = 60

# A budget of tokens can be cut to any level; a plain switch is all or nothing.
_LEVELS = {"budget_tokens": {"minimal", "low", "medium", "high"}, "toggle": {"high"}}
_BUDGET_IS_OPTIONAL = ("anthropic",)  # a request without one does not think


class _Control(Struct):
    type: str
    values: list[str | None] = []


class _Modalities(Struct):
    input: list[str]
    output: list[str]


class _Limit(Struct):
    context: int
    output: int
    input: int = 0


class _Model(Struct):
    id: str
    name: str
    tool_call: bool
    modalities: _Modalities
    limit: _Limit
    reasoning_options: list[_Control] = []
    cost: dict[str, object] | None = None
    release_date: str = ""
    status: str = ""


class _Provider(Struct):
    models: dict[str, Raw]


async def fetch(url: str) -> bytes:
    import aiohttp

    timeout = aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)
    document = bytearray()
    try:
        async with (
            aiohttp.ClientSession(trust_env=True, timeout=timeout) as client,
            client.get(url, raise_for_status=True) as response,
        ):
            async for chunk in response.content.iter_any():
                document += chunk
                if len(document) > MAX_BYTES:
                    raise Unreachable(f"{url} sent more than {MAX_BYTES >> 20} MiB")
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Unreachable(f"cannot fetch {url}: {str(error) or 'timed out'}") from error
    return bytes(document)


def trim(document: bytes, providers: Iterable[str]) -> dict[str, list[ModelInfo]]:
    """Each provider's current text models that call tools, the newest first."""
    listed = msgspec.json.decode(document, type=dict[str, Raw])
    trimmed = {}
    for provider in (name for name in providers if name in listed):
        models = []
        for raw in msgspec.json.decode(listed[provider], type=_Provider).models.values():
            with suppress(msgspec.ValidationError):  # one odd model must not cost all the others
                if _is_usable(model := msgspec.json.decode(raw, type=_Model)):
                    models.append((model.release_date, model.id, _info(provider, model)))
        if models:
            models.sort(key=lambda dated: dated[:2], reverse=True)
            trimmed[provider] = [info for _, _, info in models]
    if not trimmed:
        raise ValueError("it lists no model of a built-in provider")
    return trimmed


def _is_usable(model: _Model) -> bool:
    is_text = "text" in model.modalities.input and model.modalities.output == ["text"]
    return is_text and model.tool_call and model.status != "deprecated"


def _info(provider: str, model: _Model) -> ModelInfo:
    cost = {name: v for name, v in (model.cost or {}).items() if name in Prices.__struct_fields__}
    return ModelInfo(
        id=f"{provider}/{model.id}",
        name=model.name,
        efforts=_efforts(provider, model.reasoning_options),
        context_window=model.limit.input or model.limit.context or None,  # what a request may hold
        max_output=model.limit.output or None,
        images="image" in model.modalities.input,
        prices=msgspec.convert(cost, Prices) if cost else None,
    )


def _efforts(provider: str, controls: list[_Control]) -> tuple[Effort, ...]:
    kinds = {control.type for control in controls}
    levels = {value for control in controls for value in control.values}
    levels = levels or {level for kind in kinds for level in _LEVELS.get(kind, ())}
    optional_budget = "budget_tokens" in kinds and provider in _BUDGET_IS_OPTIONAL
    if "none" in levels or "toggle" in kinds or optional_budget:
        levels.add("off")
    return tuple(effort for effort in EFFORTS if effort in levels)
