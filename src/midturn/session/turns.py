"""What a session is busy with: starting it, queueing behind it, aborting it and ending it."""

import asyncio
import re
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from midturn.core.entries import MessageEntry
from midturn.core.errors import Conflict, InvalidInput, MidturnError, NotOwner, Problem
from midturn.core.events import Event, MessageEnd, Queued, TurnEnd, TurnStart
from midturn.core.hooks import InputHook
from midturn.core.messages import AssistantMessage, Image, Message, UserMessage, content_of
from midturn.core.patch import storable
from midturn.core.state import Phase
from midturn.core.status import PREVIEW_LENGTH
from midturn.session.interface import Mode, Turn
from midturn.session.parts import Parts
from midturn.session.stored import steps
from midturn.session.stored.draft import Draft
from midturn.session.tasks import spawn, uninterrupted
from midturn.session.work import Work

T = TypeVar("T")
MAX_QUEUED = 1000
TITLE_LENGTH = 80


class Turns:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._work: asyncio.Task[Any] | None = None  # what an abort cancels
        self._whole: asyncio.Task[Any] | None = None  # that, and its ending
        self._accepting = asyncio.Lock()
        self._closed = False
        self._results: dict[int, asyncio.Future[AssistantMessage]] = {}

    async def prompt(self, text: str, images: Sequence[Image], mode: Mode | None) -> Turn:
        state = self._parts.journal.state
        hook = await self._parts.hooks.run(
            InputHook(text, tuple(images)), state.active.agent, f"{state.id}/{state.seq}"
        )
        images = [storable("an image", image, Image) for image in hook.images]
        if not hook.text.strip() and not images:
            raise InvalidInput("the prompt is empty")
        return await uninterrupted(self._accept(UserMessage(content_of(hook.text, images)), mode))

    async def occupy(self, phase: Phase, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Do `work`, which needs an idle session. Changes made meanwhile are placed after it."""

        async def whole() -> T:
            journal = self._parts.journal
            async with self._accepting:
                async with journal.edit() as draft:
                    self._require_open()
                    _require_idle(draft)
                    draft.set(phase=phase)
                running = spawn(work())
                self._work, self._whole = running, asyncio.current_task()
            try:
                return await running
            except asyncio.CancelledError:
                raise Conflict(f"{phase} was aborted, and changed nothing") from None
            finally:
                await journal.must(lambda draft: _leave(draft, phase))

        return await asyncio.shield(spawn(whole()))

    async def abort(self) -> list[str]:
        return await uninterrupted(self._abort())

    async def close(self) -> None:
        """End what is running, and keep the queues."""
        self._closed = True
        async with self._accepting:
            pass  # a turn that is being stored gets its task first
        await self._stop()
        for number in [each for each in self._results if each > self._parts.journal.state.turn]:
            _fail(self._results.pop(number), NotOwner("the session closed before that turn"))

    async def _stop(self) -> None:
        work, whole = self._work, self._whole
        if work and whole and not work.done() and self._parts.journal.state.phase != "idle":
            if not work.cancelling():
                work.cancel()
            await asyncio.wait([whole])

    async def _abort(self) -> list[str]:
        dropped = []
        try:
            async with self._accepting, self._parts.journal.edit() as draft:
                dropped = draft.take("steer") + draft.take("follow_up")
        finally:
            await self._stop()  # a store that fails is no reason to let the agent work on
        return [entry.message.text for entry in dropped if isinstance(entry, MessageEntry)]

    def _require_open(self) -> None:
        if self._closed:
            raise NotOwner("the session is closing here; resume it to go on")

    async def _accept(self, message: UserMessage, mode: Mode | None) -> Turn:
        journal, entry = self._parts.journal, MessageEntry(message)
        async with journal.observers.postponed() as outbox, self._accepting:
            async with journal.edit() as draft:
                self._require_open()
                state = draft.state
                queued = mode == "next_turn" or (mode is not None and state.phase == "turn")
                if mode and queued:
                    _enqueue(draft, mode, entry)
                else:
                    _begin(draft, entry)
            number = draft.state.turn + (mode == "next_turn")
            result = self._results.setdefault(number, asyncio.get_running_loop().create_future())
            if not queued:
                self._launch(number, message.text, list(outbox))
                outbox.clear()  # the turn tells these, so that they come before its others
        if queued and mode == "steer":
            await self._steer(entry, message)
        return Turn(number, state.seq, lambda: asyncio.shield(result))

    async def _steer(self, entry: MessageEntry, message: UserMessage) -> None:
        """An outside agent takes steering at once, for its next request."""
        journal, live = self._parts.journal, self._parts.live
        first = next((w.id for w in journal.waiting.values() if w.lane == "steer"), None)
        if not (live.working and live.delivery and first == entry.id):
            return
        with suppress(MidturnError):  # then it stays queued
            if await live.delivery.runner.steer(message):
                await journal.must(lambda draft: _mark_taken(draft, entry))

    def _launch(self, number: int, text: str, opening: list[Event]) -> None:
        work = Work(self._parts, number, text)

        async def run() -> None:
            await self._parts.journal.observers.tell(opening)
            await work.run()

        self._work = spawn(run())
        self._whole = spawn(self._see_through(number, work, self._work))

    async def _see_through(self, number: int, work: Work, running: asyncio.Task[None]) -> None:
        parts, error = self._parts, None
        reply = AssistantMessage((), stop="aborted")

        def note_reply(event: Event) -> None:
            nonlocal reply
            if parts.journal.state.turn == number and isinstance(event, MessageEnd):
                reply = event.message if isinstance(event.message, AssistantMessage) else reply

        parts.journal.feed.listeners.append(note_reply)
        await asyncio.wait([running])
        if running.cancelled() or (error := running.exception()):
            try:
                await self._end_early(number, work, error)
            except MidturnError as further:
                error = error or further
        parts.journal.feed.listeners.remove(note_reply)
        parts.live.rest()
        result = self._results.pop(number)
        if error:
            _fail(result, error)
        else:
            result.set_result(reply)

    async def _end_early(self, number: int, work: Work, error: BaseException | None) -> None:
        state = self._parts.journal.state
        if (state.phase, state.turn) != ("turn", number):
            return  # it was an observer of its end that raised
        why, ending = "the turn was aborted", TurnEnd(number, "aborted")
        if error:
            problem = error.problem() if isinstance(error, MidturnError) else None
            why = "the turn failed"
            ending = TurnEnd(number, "failed", problem or Problem("internal", repr(error)))
        try:
            await work.close_step(why, str(error) if error else None)
        finally:
            await self._parts.journal.must(lambda draft: steps.end_turn(draft, ending, why))


def title_of(prompt: Message) -> str:
    """Its first paragraph: what follows is often piped input, or an attached file."""
    opening = re.split(r"\n\s*\n", prompt.text.lstrip()[:PREVIEW_LENGTH], maxsplit=1)[0]
    return " ".join(opening.split())[:TITLE_LENGTH]


def _leave(draft: Draft, phase: Phase) -> None:
    if draft.state.phase == phase:
        steps.settle(draft)


def _require_idle(draft: Draft, remedy: str = "wait, or abort") -> None:
    if (phase := draft.state.phase) == "turn":
        raise Conflict(f"a turn is running; {remedy}")
    if phase != "idle":
        raise Conflict(f"the session is {phase}; wait, or abort")


def _begin(draft: Draft, entry: MessageEntry) -> None:
    _require_idle(draft, "steer it, queue a follow-up, wait, or abort")
    title = draft.state.title or title_of(entry.message)
    draft.set(phase="turn", turn=draft.state.turn + 1, title=title)
    draft.emit(TurnStart(draft.state.turn, draft.state.id))
    steps.release(draft, "steer", "all")  # left by a turn that failed or crashed
    steps.release(draft, "next_turn", "all")
    draft.place(entry)


def _enqueue(draft: Draft, mode: Mode, entry: MessageEntry) -> None:
    if len(draft.waiting) >= MAX_QUEUED:
        raise Conflict(f"{MAX_QUEUED} messages are already waiting")
    draft.hold(mode, entry)
    draft.emit(Queued(entry.id, mode, entry.message.text[:PREVIEW_LENGTH]))


def _mark_taken(draft: Draft, entry: MessageEntry) -> None:
    if entry.id in draft.waiting:
        draft.drop(entry.id)
        draft.write(entry)


def _fail(result: asyncio.Future[AssistantMessage], error: BaseException) -> None:
    result.set_exception(error)
    result.exception()  # nobody need ask for it: the turn's end is an event too
