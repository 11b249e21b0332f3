"""A session's status, as lines for `say` and `note`."""

from collections.abc import Iterator

from midturn.cli.display.text import Style, described, headed, one_line, packed, paint, width_of
from midturn.cli.display.words import SHORT_ID, ago
from midturn.core.config import NATIVE
from midturn.core.status import Pending, Status
from midturn.core.wording import amount, dollars, spaced, transition, value_text

PHASES: dict[str, Style] = {"idle": "dim", "crashed": "red", "waiting": "yellow"}
QUOTED_COLUMNS = 100  # of a message, a command or an approval


def phase_text(status: Status) -> str:
    phase = "waiting" if status.approvals else {"turn": "running"}.get(status.phase, status.phase)
    return paint(phase, PHASES.get(phase, "green"))


def status_lines(status: Status, width: int) -> list[str]:
    name = [paint(one_line(status.name), "bold")] if status.name else []
    facts = [phase_text(status), f"turn {status.turn}", f"revision {status.revision}"]
    lines = packed([*name, status.id, " · ".join(facts)], width, "  ")
    if status.title:
        lines.append(one_line(status.title, width))
    place = packed([one_line(status.cwd), f"changed {ago(status.updated)}"], width, " · ")
    lines += [paint(line, "dim") for line in place]
    details = described(list(_details(status)), width)
    for section in (_views(status, width), details, _usage(status, width)):
        lines += ["", *section] if section else []
    return lines


def _views(status: Status, width: int) -> list[str]:
    """Side by side; or, where that is too wide, each key as one transition."""
    views = {"requested": status.config, "next request": status.effective}
    views |= {"in flight": status.in_flight} if status.in_flight else {}
    keys = list(dict.fromkeys(key for view in views.values() for key in view.all_keys()))
    rows = [[one_line(key), *(value_text(key, v.get(key)) for v in views.values())] for key in keys]
    for row in rows:
        row[2:] = [cell if cell == row[1] else paint(cell, "yellow") for cell in row[2:]]
    if max(map(width_of, wide := headed(["", *views], rows))) <= width:
        return wide
    return described([(one_line(key), transition(status, key)) for key in keys], width)


def _details(status: Status) -> Iterator[tuple[str, str]]:
    for pending in status.pending:
        yield "pending", _pending_text(pending)
    for summary in status.running:
        yield "running", one_line(summary, QUOTED_COLUMNS)
    for approval in status.approvals:
        summary = one_line(approval.action.summary, QUOTED_COLUMNS)
        yield paint("approval", "yellow"), f"{approval.id[:SHORT_ID]} {summary}"
    for key, value in status.policy.items():
        yield "policy", f"{key}={value_text(key, value)}"
    if (tokens := status.context_tokens) is not None:
        window = status.context_window
        share = f" of {amount(window)} tokens ({tokens / window:.0%})" if window else " tokens"
        yield "context", amount(tokens) + share
    if status.retries:
        yield "retries", str(status.retries)


def _pending_text(pending: Pending) -> str:
    values = [f"{key}={value_text(key, value)}" for key, value in (pending.values or {}).items()]
    queue = "message" if pending.queue == "pending" else spaced(pending.queue or "")
    message = f"{queue}: {one_line(pending.preview, QUOTED_COLUMNS)}" if pending.preview else None
    return f"{' '.join(values) or message or pending.type} ({spaced(pending.until)})"


def _usage(status: Status, width: int) -> list[str]:
    """A cost of nothing mostly means that the prices are not known, so it is left blank."""
    rows = [
        [
            one_line(served.removeprefix(f"{NATIVE}:")),
            *map(amount, (usage.input + usage.cache_write, usage.cache_read, usage.output)),
            dollars(usage.cost) if usage.cost else "",
        ]
        for served, usage in status.usage.items()
    ]
    if not rows:
        return []
    if len(rows) > 1 and status.cost:
        rows.append(["total", "", "", "", dollars(status.cost)])
    headings = ["input", "cached", "output", "cost" if status.cost else ""]
    if max(map(width_of, wide := headed(["served by", *headings], rows))) <= width:
        return wide
    # Too narrow: each name stands above its figures.
    top, *figures = headed(["", *headings], [["", *row[1:]] for row in rows])
    return [top, *(line for row, own in zip(rows, figures, strict=True) for line in (row[0], own))]
