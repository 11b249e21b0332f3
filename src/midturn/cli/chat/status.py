"""The status line: what runs, what was requested, and when the two will meet."""

import re

from midturn.cli.display.text import Style, clip, one_line, packed, paint, width_of
from midturn.core.config import NATIVE
from midturn.core.status import Status
from midturn.core.wording import counted, dollars, transition

DOT = " · "
CROWDED = 0.8  # of the context window
_PROVIDER = re.compile(r"(?<!\S)\S+/")
Part = tuple[str, Style]


def status_line(status: Status, columns: int) -> list[str]:
    """Where it is too wide it first drops words, and then takes more rows; never a fact."""
    for brief in (False, True):
        parts = (paint(clip(text, 3 * columns), style) for text, style in _parts(status, brief))
        rows = packed(parts, columns, paint(DOT, "dim"))
        if len(rows) == 1:
            break
    name = one_line(status.name or "")
    if name and (room := columns - width_of(rows[-1]) - width_of(name)) > len(DOT):
        rows[-1] += " " * room + paint(name, "dim")
    return rows


def _parts(status: Status, brief: bool) -> list[Part]:
    agent, model, effort, permission = (
        transition(status, key) for key in ("agent", "model", "effort", "permission")
    )
    if brief and len(set((short := _PROVIDER.sub("", model)).split())) == len(short.split()):
        model = short
    has_effort = status.effective.effort is not None or " -> " in effort
    texts = [agent] * (agent != NATIVE) + [model] + [effort] * has_effort
    parts: list[Part] = [(text, "yellow" if " -> " in text else "dim") for text in texts]
    pending: Style = "yellow" if " -> " in permission else "dim"
    parts.append((permission, "red" if "full" in permission else pending))
    if (tools := status.effective.tools) is not None:
        parts.append((counted(len(tools), "tool"), "dim"))
    if status.context_tokens is not None and status.context_window:
        share = status.context_tokens / status.context_window
        parts.append((f"{share:.0%}{'' if brief else ' context'}", _crowding(share)))
    return parts + [(dollars(status.cost), "dim")] * bool(status.cost)


def _crowding(share: float) -> Style:
    return "yellow" if share >= CROWDED else "dim"
