"""Lets a tool call start, refuses it, or asks a person."""

import asyncio
from contextlib import suppress

from midturn.core.entries import new_id
from midturn.core.errors import Conflict, InvalidInput, MidturnError, NotFound, Vetoed
from midturn.core.events import ApprovalRequested, ApprovalResolved, StoredEvent, ToolStart
from midturn.core.messages import ToolCall
from midturn.core.permission import Action
from midturn.session.stored.draft import Draft
from midturn.session.stored.journal import Journal
from midturn.session.stored.revisions import enforce
from midturn.session.stored.rulings import rule
from midturn.tools.commands import starts_with


class Gate:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._answers: dict[str, asyncio.Future[ApprovalResolved]] = {}
        journal.feed.listeners.append(self._hear)

    @property
    def asking(self) -> bool:
        return bool(self._answers)

    async def admit(
        self, call: ToolCall, action: Action, preset: str | None, *, harmless: bool
    ) -> None:
        """Return once the call is stored as started, and may still start. Raises `Vetoed`.

        A `harmless` call leaves no trace for a crash to account for, so it waits for no disk.
        """
        approved = started = False
        while True:  # every await lets the permission change, so the last ruling follows them all
            ruling, reason = rule(self._journal.state, call, action)
            if ruling == "refuse":
                raise Vetoed(reason)
            if ruling == "ask" and not approved:
                approved = await self._ask(ApprovalRequested(new_id(), call, action, preset))
            elif started:
                return
            elif harmless and not self._journal.committing:  # that may be a tightening
                started = True
                await self._journal.soon(lambda draft: mark_started(draft, call, action.summary))
            else:
                async with self._journal.edit() as draft:
                    if started := rule(draft.state, call, action)[0] == ruling:
                        mark_started(draft, call, action.summary)

    def waiting(self, approval_id: str) -> ApprovalRequested:
        waiting = self._journal.waiting.get(approval_id)
        if waiting is None or not isinstance(waiting.item, ApprovalRequested):
            raise NotFound(f"no approval {approval_id[:40]!r} is waiting; it may have its answer")
        return waiting.item

    async def answer(
        self, approval: ApprovalRequested, allow: bool, reason: str | None, prefix: str | None
    ) -> None:
        action = approval.action
        if prefix is not None and not (allow and starts_with(action.command or "", prefix)):
            raise InvalidInput(f"{prefix!r} is not the start of one plain, allowed command")
        async with self._journal.edit() as draft:
            if approval.id not in draft.waiting:
                raise Conflict("that approval has just had its answer")
            draft.drop(approval.id)
            said = reason or ("The user allowed it." if allow else "The user denied it.")
            draft.emit(ApprovalResolved(approval.id, allow, "user", said))
            if prefix is not None:
                draft.set(prefixes=(*draft.state.prefixes, (action.reach, prefix)))
                enforce(draft, draft.state.effective)

    async def _ask(self, approval: ApprovalRequested) -> bool:
        """True if a person allowed it; False if it must be judged again."""
        answer = self._answers[approval.id] = asyncio.Future[ApprovalResolved]()
        try:
            async with self._journal.edit() as draft:
                if rule(draft.state, approval.call, approval.action)[0] != "ask":
                    return False
                draft.ask(approval)
            resolved = await answer
        except asyncio.CancelledError:
            with suppress(MidturnError):
                await self._withdraw(approval.id)
            raise
        finally:
            del self._answers[approval.id]
        if not resolved.allowed:
            raise Vetoed(resolved.reason)
        return resolved.by == "user"

    async def _withdraw(self, approval_id: str) -> None:
        async with self._journal.edit() as draft:
            if approval_id in draft.waiting:
                draft.drop(approval_id)
                draft.emit(ApprovalResolved(approval_id, False, "withdrawal", "the step ended"))

    def _hear(self, event: StoredEvent) -> None:
        if isinstance(event, ApprovalResolved):
            answer = self._answers.get(event.id)
            if answer and not answer.done():
                answer.set_result(event)


def mark_started(draft: Draft, call: ToolCall, summary: str) -> None:
    if call.id not in draft.state.started:
        draft.set(started=draft.state.started | {call.id: summary})
        draft.emit(ToolStart(call, summary))
