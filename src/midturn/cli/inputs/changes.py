"""A change as it is typed, to a session's config and its policy."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from midturn.core.config import KEYS, OPTION, At
from midturn.core.errors import InvalidInput
from midturn.core.patch import one_of, parse_policy
from midturn.core.policy import Policy
from midturn.core.receipts import Receipt

if TYPE_CHECKING:
    from midturn.session.interface import Session

POLICY_KEYS = Policy.__struct_fields__
SETTABLE = (*KEYS, "preset", "options", *POLICY_KEYS)
LISTS = ("tools", "models", "fallback")
MOMENTS: dict[str, At] = {"now": "now", "next-turn": "next_turn"}
NAMING_A_PRESET = ("cost_preset", "after_plan")


class Changes(Struct, frozen=True):
    patch: dict[str, Any] = {}
    policy: dict[str, Any] = {}

    @classmethod
    def parse(cls, assignments: Iterable[str]) -> "Changes":
        """From `KEY=VALUE` words. An empty value, or `null`, resets its key."""
        changes = cls()
        for assignment in assignments:
            written, equals, text = assignment.partition("=")
            if not equals:
                if written in SETTABLE:
                    raise InvalidInput(f"expected KEY=VALUE, with no spaces: {written}=VALUE")
                raise InvalidInput(f"expected KEY=VALUE, such as effort=high: {written[:80]!r}")
            key = _key(written.strip())
            values = changes.policy if key in POLICY_KEYS else changes.patch
            if key in values:
                raise InvalidInput(f"{key} is given twice")
            values[key] = _value(key, text.strip())
        parse_policy({}, changes.policy)
        return changes

    async def apply(self, session: "Session", **how: Any) -> Receipt | None:
        """All or nothing, for bad input. `how` is as for `reconfigure`, whose receipt it gives."""
        for key in NAMING_A_PRESET:
            preset = self.policy.get(key)
            if preset and preset not in (presets := (await session.choices()).presets):
                raise InvalidInput.unknown("preset", preset, presets)
        if self.policy and not how.get("dry_run"):
            if self.patch:
                trial: dict[str, Any] = how | {"dry_run": True}
                await session.reconfigure(self.patch, **trial)
            await session.set_policy(**self.policy)
        return await session.reconfigure(self.patch, **how) if self.patch else None


def moment_of(typed: str) -> At:
    return MOMENTS[one_of("value of --at", typed, list(MOMENTS))]


def _key(written: str) -> str:
    if written.lower().startswith(OPTION):
        return OPTION + written[len(OPTION) :]
    return one_of("key", written, SETTABLE)


def _value(key: str, text: str) -> Any:
    if text.lower() in ("", "null"):
        return None
    if key in LISTS and not text.startswith("["):
        return [item.strip() for item in text.split(",") if item.strip()]
    if key in LISTS or key.startswith("options"):
        try:
            return msgspec.json.decode(text.encode(errors="replace"))
        except (msgspec.DecodeError, RecursionError):
            return text
    if key in POLICY_KEYS and key not in NAMING_A_PRESET:
        return text.lower().removeprefix("$")
    return text
