"""A change as it is typed, to a session's config and its policy."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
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
    as_flags: bool = False  # it was typed as `--KEY VALUE`

    @classmethod
    def parse(cls, assignments: Iterable[str], *, as_flags: bool = False) -> "Changes":
        """From `KEY=VALUE` words. An empty value, or `null`, resets its key."""
        changes = cls(as_flags=as_flags)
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
        changes.policy.update(parse_policy({}, changes.policy))
        return changes

    async def apply(self, session: "Session", **how: Any) -> Receipt | None:
        """All or nothing, for bad input. `how` is as for `reconfigure`, whose receipt it gives."""
        if self.policy and how.get("save_default"):
            key = next(iter(self.policy))
            raise InvalidInput(
                f"--save-default is for the config; set {key} under [defaults] instead"
            )
        for key in NAMING_A_PRESET:
            preset = self.policy.get(key)
            if preset and preset not in (presets := (await session.choices()).presets):
                raise InvalidInput.unknown("preset", preset, presets)
        with self.advising():
            if self.policy and not how.get("dry_run"):
                if self.patch:
                    trial: dict[str, Any] = how | {"dry_run": True}
                    await session.reconfigure(self.patch, **trial)
                await session.set_policy(**self.policy)
            return await session.reconfigure(self.patch, **how) if self.patch else None

    @contextmanager
    def advising(self) -> Iterator[None]:
        """Around its use: a model that is refused may be one of another agent."""
        try:
            yield
        except InvalidInput as error:
            model, text = self.patch.get("model"), str(error)
            if not model or "/" in model or "agent" in self.patch:
                raise
            if text.startswith("unknown model") or f"{model} needs a key" in text:
                text += ". For a model of Claude Code or Codex, add agent=claude or agent=codex"
            if self.as_flags:
                text = re.sub(r"\b(agent|model)=", r"--\1 ", text)
            raise InvalidInput(text, error.choices) from None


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
