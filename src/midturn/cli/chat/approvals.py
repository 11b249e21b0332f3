"""The approvals that wait, asked one at a time and answered through the input."""

import asyncio
import re

from msgspec import Struct

from midturn.cli.chat import blocks, markdown
from midturn.cli.chat.terminal import Terminal
from midturn.cli.display.text import one_line, paint, table
from midturn.core.events import ApprovalRequested, ApprovalResolved
from midturn.tools.commands import prefix_of, starts_with

SETTLING_SECONDS = 0.4  # what is typed this soon was not meant for the question
BARE_ANSWERS = ("y", "yes", "n", "no", "a", "always")
_WORD_AND_REST = re.compile(r"(\w+)(?:[\s,:]+(.*))?", re.DOTALL)


class Answer(Struct, frozen=True):
    allow: bool
    reason: str | None = None
    prefix: str | None = None


class Approvals:
    def __init__(self, terminal: Terminal) -> None:
        self.asked: ApprovalRequested | None = None  # it has been on show long enough to answer
        self._terminal = terminal
        self._waiting: dict[str, ApprovalRequested] = {}
        self._answered_here: set[str] = set()
        self._presented = 0  # which of the terminal's prints showed the first

    @property
    def first(self) -> ApprovalRequested | None:
        return next(iter(self._waiting.values()), None)

    def add(self, approval: ApprovalRequested) -> None:
        self._waiting[approval.id] = approval
        if len(self._waiting) == 1:
            self._present(approval)

    def answering(self, approval: ApprovalRequested) -> None:
        self._answered_here.add(approval.id)

    def resolve(self, event: ApprovalResolved) -> None:
        first = self.first
        self._waiting.pop(event.id, None)
        if first is None or first.id != event.id:
            return
        self.asked = None
        if event.by != "withdrawal":
            here = "" if event.id in self._answered_here else " elsewhere"
            how = here if event.by == "user" else " by the permission"
            verdict = (
                paint(f"allowed{how}", "green") if event.allowed else paint(f"denied{how}", "red")
            )
            self._terminal.print([f"  {verdict}"], apart=self._terminal.prints > self._presented)
        self._answered_here.discard(event.id)
        if self.first:
            self._present(self.first)

    def question(self) -> list[str]:
        if (approval := self.asked) is None:
            return []
        more = f"  (1 of {len(self._waiting)})" if len(self._waiting) > 1 else ""
        subject = blocks.call_summary(approval.call, approval.action.summary)
        room = self._terminal.columns - len(f"Allow ?{more}")
        choices = [["y", "yes"], ["n", "no; add a reason if you like"]]
        if prefix := prefix_of(approval.action.command):
            choices.append(["a", f"always, for `{one_line(prefix)}`"])
        rows = table([[f"  {paint(key, 'cyan')}", meaning] for key, meaning in choices])
        return [paint(f"Allow {one_line(subject, room)}?", "yellow") + paint(more, "dim"), *rows]

    def _present(self, approval: ApprovalRequested) -> None:
        self._terminal.print(_in_full(approval, self._terminal.columns))
        self._presented = self._terminal.prints
        asyncio.get_running_loop().call_later(SETTLING_SECONDS, self._ask, approval)

    def _ask(self, approval: ApprovalRequested) -> None:
        if self.first is approval:
            self.asked = approval
            self._terminal.redraw()


def read_answer(typed: str, approval: ApprovalRequested) -> Answer | None:
    """None for any other text, which is meant for the agent."""
    if not (found := _WORD_AND_REST.fullmatch(typed.strip())):
        return None
    command = approval.action.command or ""
    match found[1].lower(), found[2]:
        case "y" | "yes", None:
            return Answer(True)
        case "n" | "no", why:
            said = why if found[1].lower() == "n" else why and found[0]
            return Answer(False, reason=f"The user denied it: {said}" if said else None)
        case "a" | "always", words if prefix := words or prefix_of(command):
            return Answer(True, prefix=prefix) if starts_with(command, prefix) else None
    return None


def _in_full(approval: ApprovalRequested, columns: int) -> list[str]:
    """All that a yes allows, uncut, and behind a margin so that it cannot pose as the chat."""
    action, mark = approval.action, paint("?", "yellow")
    if action.reach == "plan":
        plan = markdown.whole(action.summary, columns - 2)[1:]
        body = [blocks.GUTTER + line.removeprefix(markdown.INDENT) for line in plan]
        lines = [f"{mark} {paint('Carry out a plan', 'bold')}", *body]
    elif action.command is not None:
        lines = [f"{mark} {paint('Run a command', 'bold')}", *blocks.quoted(action.command)]
    else:
        size = f"  {blocks.diff_size(action.diff)}" if action.diff else ""
        lines = [f"{mark} {paint(one_line(action.summary), 'bold')}{size}"]
    lines += blocks.diff_lines(action.diff) if action.diff else []
    if action.why:
        lines.append(f"  {paint(one_line(action.why), 'yellow')}")
    if approval.preset:
        lines.append(
            f"  {paint(f'A yes applies the preset {one_line(approval.preset)}.', 'yellow')}"
        )
    return lines
