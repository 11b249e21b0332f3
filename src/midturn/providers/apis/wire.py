"""What a wire API is, and what the four of them share."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec import Raw, Struct

from midturn.core.config import Effort
from midturn.core.messages import Image, Thinking, Usage, well_formed
from midturn.core.resources import StreamOptions, ToolSpec
from midturn.providers.draft import Block, Draft
from midturn.providers.history import Round
from midturn.providers.quirks import ToolChanges
from midturn.providers.target import Target

Json = dict[str, Any]

BUDGETS: dict[Effort, int] = {
    "off": 0,
    "minimal": 1024,
    "low": 2048,
    "medium": 8192,
    "high": 16384,
    "xhigh": 24576,
    "max": 49152,
}


class Change(Struct, frozen=True):
    """What is appended to a round, for an API that can change its settings part of the way in."""

    effort: Effort | None = None
    removed: tuple[str, ...] = ()
    restored: tuple[str, ...] = ()
    defined: tuple[ToolSpec, ...] = ()


class Request(Struct, frozen=True, kw_only=True):
    target: Target
    system: str
    tools: Raw | None  # the declarations, encoded
    allowed: list[str] | None  # which of them may be called, if not all
    rounds: list[Raw]
    effort: Effort | None  # None: say nothing of it
    opening_effort: Effort | None  # the one to state, where the rounds have the changes to it
    changes: frozenset[str]  # the fields of `Change` that the rounds use
    options: StreamOptions
    cache_key: str | None

    @property
    def thinks(self) -> bool:
        return self.effort not in (None, "off")

    @property
    def temperature(self) -> float | None:
        refused = self.thinks and not self.target.quirks.temperature_with_thinking
        return None if refused else self.options.temperature

    @property
    def caching(self) -> Json:
        """The fields that ask for the prompt to be cached."""
        style = self.target.quirks.cache if self.options.cache else "implicit"
        if style == "mark":  # at the top level it moves with the end, so no message ever changes
            return {"cache_control": {"type": "ephemeral"}}
        return present(prompt_cache_key=self.cache_key) if style == "key" else {}


class Api(Struct, frozen=True, kw_only=True):
    path: Callable[[Target], str]
    headers: Callable[[Request], dict[str, str]]
    tool: Callable[[ToolSpec], Json]
    round: Callable[[Round, Change, Target], list[Json]]
    body: Callable[[Request], Json]
    read: Callable[[Json, Draft], None]  # takes one event of the stream
    quirks: Json = {}
    tool_changes: ToolChanges = "allow"  # its own way, beside `narrow` and `keep`
    appends_effort: bool = False
    lacks: tuple[Effort, ...] = ()  # the efforts that it has no level for
    budgets_by_turn: bool = False  # a turn that began without thinking gets no budget


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # a lone surrogate, from a path or a hook
        return msgspec.json.encode(_mended(value))


def _mended(value: object) -> object:
    if isinstance(value, dict):
        return {_mended(key): _mended(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_mended(item) for item in value]
    return well_formed(value) if isinstance(value, str) else value


def present(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def bearer(key: str | None) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def arguments_text(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else encode(arguments).decode()


def explanation(*parts: object) -> str | None:
    return ": ".join(str(part) for part in parts if part) or None


def count(holder: Json | None, *path: str) -> int:
    """A number of tokens, which a server may leave out or null."""
    value: Any = holder
    for name in path:
        value = value.get(name) if value else None
    return min(max(0, int(value or 0)), 1 << 40)


def openai_usage(usage: Json | None, sent: str, said: str) -> Usage:
    """OpenAI's two APIs differ only in their names for the tokens `sent` and `said`."""
    read = count(usage, f"{sent}_details", "cached_tokens") or count(
        usage, "prompt_cache_hit_tokens"
    )
    written = count(usage, f"{sent}_details", "cache_write_tokens")
    return Usage(
        input=max(0, count(usage, sent) - read - written),
        output=count(usage, said),
        cache_read=read,
        cache_write=written,
        reasoning=count(usage, f"{said}_details", "reasoning_tokens"),
    )


def without_last_thinking(reply: Sequence[Block]) -> Sequence[Block]:
    """Thinking that led to nothing, as when a reply hits its limit, is refused."""
    end = len(reply)
    while end and isinstance(reply[end - 1], Thinking):
        end -= 1
    return reply[:end]
