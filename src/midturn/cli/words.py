"""Values as a person reads them. Everything here is one line of safe, unpainted text."""

import shlex
import time
from functools import lru_cache
from typing import Any

from midturn.cli.text import one_line
from midturn.core.config import NATIVE, Change, Config
from midturn.core.status import Status
from midturn.core.text import json_of

SHORT_ID = 8
READ_AT_EACH_CALL = ("permission", "tools")
_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


def value_text(key: str, value: Any) -> str:
    if value is None:
        return {"tools": "all", "model": "default"}.get(key, "none")
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return one_line(",".join(value)) or "none"
    return (
        one_line(value) if isinstance(value, str) else one_line(json_of(value).removesuffix(".0"))
    )


def spaced(name: str) -> str:
    """`next_request` as `next request`."""
    return name.replace("_", " ")


def transition(status: Status, key: str) -> str:
    """What runs now, and what it gives way to: `opus -> sonnet (next request)`."""
    requested, effective = status.config.get(key), status.effective.get(key)
    in_flight = None if key in READ_AT_EACH_CALL else status.in_flight
    running = in_flight.get(key) if in_flight else effective
    now = value_text(key, running)
    if status.is_held(key):
        return f"{now} -> {value_text(key, requested)} (next turn)"
    if running != effective:
        return f"{now} -> {value_text(key, effective)} (next request)"
    if requested not in (None, effective):
        return f"{now} ({value_text(key, requested)} requested)"
    return now


def change_text(key: str, change: Change) -> str:
    return f"{one_line(key)} {value_text(key, change.previous)} -> {value_text(key, change.value)}"


@lru_cache
def server_text(agent: str, model: str | None, effort: str | None) -> str:
    """Who serves a reply: `claude · opus · high`."""
    return one_line(" · ".join(filter(None, (None if agent == NATIVE else agent, model, effort))))


def config_text(config: Config) -> str:
    return f"{server_text(config.agent, config.model, config.effort)} · {config.permission}"


def reference(status: Status) -> str:
    """What names this session in a shell command."""
    usable = status.name and not status.name.startswith("-")
    return one_line(shlex.quote(str(status.name))) if usable else status.id[:SHORT_ID]


def dollars(cost: float) -> str:
    return f"${cost:.4f}" if 0 < cost < 0.01 else f"${cost:,.2f}"


def amount(count: int) -> str:
    for size, unit in ((10**6, "M"), (10**3, "k")):
        if count >= size * 0.9995:
            return f"{float(f'{count / size:.3g}'):g}{unit}"
    return str(count)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    unit, size = next((each for each in _UNITS if seconds >= each[1]), _UNITS[-1])
    return f"{max(seconds, 0) // size:.0f}{unit}"


def ago(moment: float) -> str:
    return f"{duration(time.time() - moment)} ago"
