"""A session's status, as lines for `say` and `note`."""

from collections.abc import Iterator

from midturn.cli.display.output import columns
from midturn.cli.display.text import Style, headed, one_line, paint, table, width_of
from midturn.cli.display.words import SHORT_ID, ago
from midturn.core.config import NATIVE
from midturn.core.status import Pending, Status
from midturn.core.wording import amount, dollars, spaced, transition, value_text

PHASES: dict[str, Style] = {"idle": "dim", "crashed": "red", "waiting": "yellow"}


def phase_text(status: Status) -> str:
    phase = "waiting" if status.approvals else {"turn": "running"}.get(status.phase, status.phase)
    return paint(phase, PHASES.get(phase, "green"))


def status_lines(status: Status) -> list[str]:
    name = [paint(one_line(status.name), "bold")] if status.name else []
    facts = [phase_text(status), f"turn {status.turn}", f"revision {status.revision}"]
    lines = _joined("  ", "  ".join([*name, status.id]), " · ".join(facts))
    if status.title:
        lines.append(one_line(status.title, columns()))
    place = _joined(" · ", one_line(status.cwd), f"changed {ago(status.updated)}")
    lines += [paint(line, "dim") for line in place]
    for section in (_views(status), table(list(_details(status))), _usage(status)):
        lines += ["", *section] if section else []
    return lines


def _joined(gap: str, *parts: str) -> list[str]:
    """On one line, if they fit."""
    return [line] if width_of(line := gap.join(parts)) <= columns() else list(parts)


def _views(status: Status) -> list[str]:
    """Side by side; or, where that is too wide, each key as one transition."""
    views = {"requested": status.config, "next request": status.effective}
    views |= {"in flight": status.in_flight} if status.in_flight else {}
    keys = list(dict.fromkeys(key for view in views.values() for key in view.all_keys()))
    rows = [[one_line(key), *(value_text(key, v.get(key)) for v in views.values())] for key in keys]
    if max(map(len, table([["", *views], *rows]))) > columns():
        return table([[one_line(key), transition(status, key)] for key in keys])
    for row in rows:
        row[2:] = [cell if cell == row[1] else paint(cell, "yellow") for cell in row[2:]]
    return headed(["", *views], rows)


def _details(status: Status) -> Iterator[list[str]]:
    room = columns() - 12
    for pending in status.pending:
        yield ["pending", _pending_text(pending, room)]
    for summary in status.running:
        yield ["running", one_line(summary, room)]
    for approval in status.approvals:
        text = one_line(f"{approval.id[:SHORT_ID]} {approval.action.summary}", room)
        yield [paint("approval", "yellow"), text]
    for key, value in status.policy.items():
        yield ["policy", f"{key}={value_text(key, value)}"]
    if (tokens := status.context_tokens) is not None:
        window = status.context_window
        share = f" of {amount(window)} tokens ({tokens / window:.0%})" if window else " tokens"
        yield ["context", amount(tokens) + share]
    if status.retries:
        yield ["retries", str(status.retries)]


def _pending_text(pending: Pending, room: int) -> str:
    values = [f"{key}={value_text(key, value)}" for key, value in (pending.values or {}).items()]
    what = " ".join(values) or f"{spaced(pending.queue or '')}: {pending.preview or pending.type}"
    until = f" ({spaced(pending.until)})"
    text = what.removeprefix("pending: ")
    return one_line(text, None if values else room - len(until)) + paint(until, "dim")


def _usage(status: Status) -> list[str]:
    rows = [
        [
            one_line(served.removeprefix(f"{NATIVE}:")),
            *map(amount, (usage.input + usage.cache_write, usage.cache_read, usage.output)),
            dollars(usage.cost),
        ]
        for served, usage in status.usage.items()
    ]
    if not rows:
        return []
    if len(rows) > 1:
        rows.append(["total", "", "", "", dollars(status.cost)])
    headings = ["input", "cached", "output", "cost"]
    if max(map(width_of, wide := headed(["served by", *headings], rows))) <= columns():
        return wide
    # Too narrow: each name stands above its figures.
    top, *figures = headed(["", *headings], [["", *row[1:]] for row in rows])
    return [top, *(line for row, own in zip(rows, figures, strict=True) for line in (row[0], own))]
