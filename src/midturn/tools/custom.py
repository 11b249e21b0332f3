"""What the tools that users bring have in common."""

from typing import Any

import msgspec

from midturn.core.messages import well_formed
from midturn.core.permission import Action

MAX_SUMMARY = 2000  # characters


def as_json(value: Any) -> str:
    return msgspec.json.encode(value, enc_hook=str).decode()


def action_of(name: str, arguments: Any, *, safe: bool) -> Action:
    summary = well_formed(f"{name} {as_json(arguments)}")
    if len(summary) > MAX_SUMMARY:
        summary = f"{summary[:MAX_SUMMARY]}… ({len(summary) - MAX_SUMMARY} more characters)"
    if safe:
        return Action("read", summary)
    return Action("beyond", summary, "it is a tool that has not been declared safe")
