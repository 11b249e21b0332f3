"""An approval, as lines for `say` and `note`."""

from collections.abc import Callable

from midturn.cli.display.quoting import diff_lines, diff_size, quoted
from midturn.cli.display.text import one_line, paint
from midturn.core.events import ApprovalRequested


def approval_lines(
    approval: ApprovalRequested, plan_lines: Callable[[str], list[str]] = quoted
) -> list[str]:
    """All that a yes allows, uncut."""
    action, mark = approval.action, paint("?", "yellow")
    if action.reach == "plan":
        # An ACP agent's summary is only a title.
        parts = dict.fromkeys([action.summary, *map(str, approval.call.arguments.values())])
        lines = [f"{mark} {paint('Carry out a plan', 'bold')}", *plan_lines("\n\n".join(parts))]
    elif action.command is not None:
        lines = [f"{mark} {paint('Run a command', 'bold')}", *quoted(action.command)]
    else:
        size = f"  {diff_size(action.diff)}" if action.diff else ""
        lines = [f"{mark} {paint(one_line(action.summary), 'bold')}{size}"]
    lines += diff_lines(action.diff) if action.diff else []
    preset = approval.preset and f"A yes applies the preset {approval.preset}."
    return lines + [f"  {paint(one_line(text), 'yellow')}" for text in (action.why, preset) if text]
