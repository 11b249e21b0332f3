"""Receipts, statuses and approvals as lines for `say` and `note`."""

from collections.abc import Iterator

from midturn.cli.output import columns
from midturn.cli.text import Style, headed, one_line, paint, table, width_of, wrap
from midturn.cli.words import (
    SHORT_ID,
    ago,
    amount,
    counted,
    dollars,
    spaced,
    transition,
    value_text,
)
from midturn.core.config import NATIVE
from midturn.core.events import ApprovalRequested
from midturn.core.receipts import Preview, Receipt
from midturn.core.status import Pending, Status
from midturn.core.text import safe

BUCKETS: dict[str, Style] = {
    "applied": "green",
    "deferred": "yellow",
    "unsupported": "red",
    "failed": "red",
}
PHASES: dict[str, Style] = {"idle": "dim", "crashed": "red", "waiting": "yellow"}
DIFF_STYLES: dict[str, Style] = {"+": "green", "-": "red", "@": "cyan"}


def receipt_lines(receipt: Receipt) -> list[str]:
    """A row a key: its value, what became of it and when, and below it any reason."""
    rows = []
    for key, setting in receipt.settings.items():
        bucket = receipt.bucket_of(key)
        requested, effective = (value_text(key, v) for v in (setting.requested, setting.effective))
        if setting.when is None:
            value = requested if bucket == "unsupported" else f"{requested} (stays {effective})"
        elif setting.requested in (None, setting.effective):
            value = effective
        elif key == "effort" and setting.effective is None:
            value = f"{requested} (not sent)"
        else:
            value = f"{requested} (runs as {effective})"
        fate = paint(bucket, BUCKETS[bucket]) + (
            f", {spaced(setting.when)}" if setting.when else ""
        )
        rows.append([one_line(key), paint(value, "bold"), fate])
        if setting.reason:
            rows += [["", paint(line, "dim")] for line in wrap(setting.reason, columns() - 14)]
    lines = table(rows)
    if receipt.interrupted:
        will = "would be" if receipt.preview else "was"
        lines.append(f"The step {will} interrupted, to go on under the new config.")
    for summary in receipt.running:
        lines += remark("still running", f"{summary} (--at now ends it)")
    for notice in receipt.notices:
        lines += remark("note", notice)
    return lines + (_preview_lines(receipt.preview) if receipt.preview else [])


def remark(label: str, text: str, style: Style = "yellow") -> list[str]:
    """`label: text`, wrapped under itself."""
    first, *rest = wrap(text, columns() - len(label) - 2)
    indent = " " * (len(label) + 2)
    return [f"{paint(f'{label}:', style)} {first}", *(indent + line for line in rest)]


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


def approval_lines(approval: ApprovalRequested) -> list[str]:
    """All that an answer allows, uncut."""
    action = approval.action
    spelled_out = action.reach == "plan" and approval.call.arguments
    summary = "a plan" if spelled_out else action.summary
    lines = remark("approval", summary + (f" ({action.why})" if action.why else ""))
    if action.command and (action.command not in action.summary or "\n" in action.command):
        lines += [f"  {line}" for line in safe(action.command).split("\n")]
    if spelled_out:
        for value in approval.call.arguments.values():
            lines += [f"  {line}" for line in safe(str(value)).split("\n")]
    for line in safe(action.diff or "").rstrip("\n").split("\n") if action.diff else ():
        lines.append(f"  {paint(line, DIFF_STYLES.get(line[:1], 'dim'))}")
    if approval.preset:
        lines.append(f"Allowing it applies the preset {one_line(approval.preset)}.")
    return lines


def _joined(gap: str, *parts: str) -> list[str]:
    """On one line, if they fit."""
    return [line] if width_of(line := gap.join(parts)) <= columns() else list(parts)


def _preview_lines(preview: Preview) -> list[str]:
    window = f" of {preview.context_window:,}" if preview.context_window else ""
    fit = "fits" if preview.fits else "does not fit, and would be shortened"
    rows = [["history", f"about {preview.tokens:,}{window} tokens: it {fit}"]]
    losses = ((preview.thinking_left_out, "thinking block"), (preview.images_left_out, "image"))
    rows.append(["left out", ", ".join(counted(*loss) for loss in losses if loss[0]) or "nothing"])
    cost = preview.lost_cache_cost
    rows.append(["lost cache", "price not known" if cost is None else f"about {dollars(cost)}"])
    return ["", *table(rows)]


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
