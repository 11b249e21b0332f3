"""A session's config, seen whole or key by key. An agent's own option is the key `options.KEY`."""

from collections.abc import Collection, Mapping
from typing import Any, Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from midturn.core.permission import Permission

Effort = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)

At = Literal["now", "next_turn"]
When = Literal["now", "next_request", "next_turn", "next_start"]
Source = Literal[
    "create", "set", "cycle", "preset", "fallback", "restore", "rollback", "limit", "agent"
]

NATIVE = "native"
KEYS = ("agent", "model", "effort", "permission", "tools")
OPTION = "options."


class Config(Struct, frozen=True):
    agent: str = NATIVE
    model: str | None = None  # None: the agent's own choice
    effort: Effort | None = "medium"  # None: the agent has no such setting
    permission: Permission = "ask"
    tools: tuple[str, ...] | None = None  # None: all of them
    options: dict[str, Any] = {}

    def get(self, key: str) -> Any:
        if key.startswith(OPTION):
            return self.options.get(key.removeprefix(OPTION))
        return getattr(self, key)

    def all_keys(self) -> list[str]:
        return [*KEYS, *(OPTION + name for name in self.options)]

    def updated(self, values: Mapping[str, Any]) -> "Config":
        """A copy with `values` set. An option that is set to None is removed."""
        plain = {key: value for key, value in values.items() if key in KEYS}
        if "tools" in plain and plain["tools"] is not None:
            plain["tools"] = tuple(plain["tools"])
        options = self.options | {
            key.removeprefix(OPTION): value for key, value in values.items() if key not in KEYS
        }
        return replace(self, **plain, options={k: v for k, v in options.items() if v is not None})

    def pick(self, keys: Collection[str]) -> dict[str, Any]:
        return {key: self.get(key) for key in keys}


class Change(Struct, frozen=True):
    previous: Any
    value: Any


def diff(old: Config, new: Config) -> dict[str, Change]:
    if old == new:
        return {}
    pairs = {key: (getattr(old, key), getattr(new, key)) for key in KEYS}
    for name in old.options | new.options:
        pairs[OPTION + name] = old.options.get(name), new.options.get(name)
    return {key: Change(was, now) for key, (was, now) in pairs.items() if was != now}


def clamp_effort(wanted: Effort, offered: Collection[Effort]) -> Effort:
    """The nearest offered level above `wanted`, else below; `off` when none is offered."""
    at = EFFORTS.index(wanted)
    return next((e for e in EFFORTS[at:] + EFFORTS[:at][::-1] if e in offered), "off")


def clamp_reason(model: str, offered: Collection[Effort]) -> str:
    return f"{model} offers {', '.join(offered)}" if offered else f"{model} does not reason"
