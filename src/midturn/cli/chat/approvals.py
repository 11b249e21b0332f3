"""The approvals that wait, asked one at a time and answered through the input."""

import asyncio

from midturn.cli.chat import blocks, markdown
from midturn.cli.chat.terminal import Terminal
from midturn.cli.display.approvals import approval_lines
from midturn.cli.display.quoting import GUTTER
from midturn.cli.display.text import one_line, paint, table
from midturn.core.events import ApprovalRequested, ApprovalResolved
from midturn.tools.commands import prefix_of

SETTLING_SECONDS = 0.4  # what is typed this soon was not meant for the question
BARE_ANSWERS = ("y", "yes", "n", "no", "a", "always")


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
        self._terminal.print(approval_lines(approval, self._plan))
        self._presented = self._terminal.prints
        asyncio.get_running_loop().call_later(SETTLING_SECONDS, self._ask, approval)

    def _plan(self, text: str) -> list[str]:
        return [GUTTER + line for line in markdown.rendered(text, self._terminal.columns - 4)]

    def _ask(self, approval: ApprovalRequested) -> None:
        if self.first is approval:
            self.asked = approval
            self._terminal.redraw()
