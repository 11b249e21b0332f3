"""Who answers a run's approvals: the person at the terminal, someone elsewhere, or nobody."""

import asyncio

from midturn.cli.display.approvals import approval_lines
from midturn.cli.display.output import note
from midturn.cli.display.remarks import remark
from midturn.cli.display.text import one_line
from midturn.cli.display.words import SHORT_ID, reference
from midturn.cli.errors import Code, report
from midturn.cli.inputs.answers import Answer, read_answer
from midturn.cli.inputs.keyboard import Keyboard
from midturn.core.errors import MidturnError
from midturn.core.events import ApprovalRequested, ApprovalResolved, Event
from midturn.core.permission import PERMISSIONS, judge
from midturn.core.status import Status
from midturn.core.wording import counted
from midturn.session.interface import Session
from midturn.tools.commands import prefix_of

NOBODY = "Denied: this needs the user's approval, and nobody is there to give it."


class Approvals:
    def __init__(self, session: Session, status: Status, *, wait: bool) -> None:
        self._session, self._status, self._wait = session, status, wait
        self._keyboard = None if wait else Keyboard.find()
        self._one_at_a_time = asyncio.Lock()
        self._questions: dict[str, asyncio.Task[None]] = {}
        self._denied: list[ApprovalRequested] = []

    async def __aenter__(self) -> None:
        for approval in self._status.approvals:
            await self.hear(approval)

    async def __aexit__(self, *_: object) -> None:
        for question in self._questions.values():
            question.cancel()

    async def hear(self, event: Event) -> None:
        if isinstance(event, ApprovalResolved) and event.id in self._questions:
            self._questions.pop(event.id).cancel()  # it may have been answered elsewhere
        if not isinstance(event, ApprovalRequested):
            return
        if self._keyboard:
            self._questions[event.id] = asyncio.create_task(self._ask(event, self._keyboard))
        elif self._wait:
            command = f"midturn approve {reference(self._status)} {event.id[:SHORT_ID]}"
            note(*approval_lines(event), f"To allow it: {command}")
        elif await Answer(False, NOBODY).give(self._session, event):
            self._denied.append(event)

    def conclude(self) -> Code:
        """Say what would have allowed those that were denied for lack of a person."""
        if not self._denied:
            return Code.DONE
        reaches = {approval.action.reach for approval in self._denied}
        enough = (p for p in PERMISSIONS[1:] if all(judge(p, r) == "allow" for r in reaches))
        mend = "--wait-approvals lets `midturn approve` answer."
        if permission := next(enough, None):
            mend = f"To allow that, add --permission {permission}"
        count, first = counted(len(self._denied), "approval"), self._denied[0].action
        what = one_line(first.summary, 200) + (f" ({first.why})" if first.why else "")
        note(*remark("denied", f"{count}, with nobody to ask: {what}"), mend)
        return Code.DENIED

    async def _ask(self, approval: ApprovalRequested, keyboard: Keyboard) -> None:
        async with self._one_at_a_time:
            note(*approval_lines(approval))
            while True:
                try:
                    return await self._ask_once(approval, keyboard)
                except MidturnError as error:  # such as a plan's preset that cannot be applied
                    report(error)
                except OSError:  # the terminal is gone
                    self._keyboard = None
                    return await self.hear(approval)

    async def _ask_once(self, approval: ApprovalRequested, keyboard: Keyboard) -> None:
        prefix = prefix_of(approval.action.command)
        always = f", [a]lways for `{one_line(prefix)}`" if prefix else ""
        typed = await keyboard.ask(f"Allow? [y]es, [N]o{always}, or say why not: ")
        await (read_answer(typed, approval) or Answer.denial(typed)).give(self._session, approval)
