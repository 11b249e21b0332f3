"""A receipt, as lines for `say` and `note`."""

from typing import Any

from midturn.cli.display.output import columns
from midturn.cli.display.remarks import remark
from midturn.cli.display.text import GAP, Style, paint, table, width_of, wrap
from midturn.core.receipts import Bucket, Preview, Receipt
from midturn.core.wording import counted, dollars, outcomes, receipt_remarks, value_text

STYLES: dict[Bucket, Style] = {
    "applied": "green",
    "deferred": "yellow",
    "unsupported": "red",
    "failed": "red",
}


def receipt_lines(receipt: Receipt, width: int = 0) -> list[str]:
    """A row a key, with any reason below it. If that is too wide, its fate goes below it too."""
    width, told = width or columns(), list(outcomes(receipt))
    fates = [o.fate.replace(o.bucket, paint(o.bucket, STYLES[o.bucket])) for o in told]
    rows = table([[o.key, paint(o.value, "bold"), f] for o, f in zip(told, fates, strict=True)])
    narrow = any(width_of(row) > width for row in rows)
    indent = GAP + ("" if narrow else " " * max((width_of(o.key) for o in told), default=0))
    lines = []
    for outcome, fate, row in zip(told, fates, rows, strict=True):
        lines += [outcome.key + GAP + paint(outcome.value, "bold"), GAP + fate] if narrow else [row]
        if outcome.reason:
            lines += [
                indent + paint(line, "dim") for line in wrap(outcome.reason, width - len(indent))
            ]
    for said in receipt_remarks(receipt, at_now="--at now"):
        lines += remark(said.label, said.text, width=width)
    return lines + (_preview_lines(receipt.preview) if receipt.preview else [])


def policy_lines(policy: dict[str, Any]) -> list[str]:
    values = {key: "as in the settings" if v is None else v for key, v in policy.items()}
    return [f"policy: {key} is {paint(value_text(key, v), 'bold')}" for key, v in values.items()]


def aftermath(receipt: Receipt | None, how: dict[str, Any]) -> list[str]:
    """What the options of a change did, which its receipt does not say."""
    if how.get("dry_run"):
        return [paint("A dry run: nothing was changed.", "dim")]
    saved = how.get("save_default") and receipt and (receipt.applied or receipt.deferred)
    return [paint("Saved as the default for new sessions.", "dim")] if saved else []


def _preview_lines(preview: Preview) -> list[str]:
    window = f" of {preview.context_window:,}" if preview.context_window else ""
    fit = "fits" if preview.fits else "does not fit, and would be shortened"
    rows = [["history", f"about {preview.tokens:,}{window} tokens: it {fit}"]]
    losses = ((preview.thinking_left_out, "thinking block"), (preview.images_left_out, "image"))
    rows.append(["left out", ", ".join(counted(*loss) for loss in losses if loss[0]) or "nothing"])
    cost = preview.lost_cache_cost
    rows.append(["lost cache", "price not known" if cost is None else f"about {dollars(cost)}"])
    return ["", *table(rows)]
