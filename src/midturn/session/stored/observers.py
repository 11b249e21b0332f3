"""Tells a session's subscribers, in order, and never while a lock is held."""

from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar

from midturn.core.errors import HookError
from midturn.core.events import Delta, Event
from midturn.session.interface import Observer
from midturn.session.tasks import SCOPES, uninterrupted


class _Outbox(deque[Event]):
    """Events that the present task will tell once it is free to."""

    owner: "Observers | None"


_outbox: ContextVar[_Outbox | None] = ContextVar("outbox", default=None)
SCOPES.append(_outbox)


class Observers:
    def __init__(self) -> None:
        self._observers: list[Observer] = []

    def __len__(self) -> int:
        return len(self._observers)

    @property
    def calling(self) -> bool:
        """Whether the present task is one of them, which the session waits for."""
        return (outbox := _outbox.get()) is not None and outbox.owner is self

    def add(self, observer: Observer) -> Callable[[], None]:
        def subscription(event: Event) -> Awaitable[None] | None:
            return observer(event)  # a wrapper of its own, so that each can be removed alone

        def remove() -> None:
            self._observers = [each for each in self._observers if each is not subscription]

        self._observers = [*self._observers, subscription]
        return remove

    async def tell(self, events: Iterable[Event]) -> None:
        if self._observers:
            async with self.postponed() as outbox:
                outbox.extend(events)

    async def tell_delta(self, delta: Delta) -> None:
        """Like `tell`, at no cost beyond the calls while every observer is a plain function."""
        observers = self._observers
        for index, observer in enumerate(observers):
            try:
                answer = observer(delta)
            except Exception as error:
                raise _failure(delta, error) from error
            if isinstance(answer, Awaitable):
                # The observer may abort the very step that it hears of.
                return await uninterrupted(_finish(delta, answer, observers[index + 1 :]))
        return None

    @asynccontextmanager
    async def postponed(self) -> AsyncIterator[deque[Event]]:
        """Keep the events of this block until it ends. An observer's own wait for their turn."""
        outer, outbox = _outbox.get(), _Outbox()
        outbox.owner = self
        token = _outbox.set(outbox)
        try:
            yield outbox
        finally:
            try:
                if outer is not None and outer.owner is self:
                    outer.extend(outbox)
                    outbox.clear()
                if outbox:
                    await uninterrupted(self._empty(outbox))
                else:
                    outbox.owner = None
            finally:
                _outbox.reset(token)

    async def _empty(self, outbox: _Outbox) -> None:
        first: HookError | None = None
        try:
            while outbox:
                try:
                    await _finish(outbox.popleft(), None, self._observers)
                except HookError as error:
                    first = first or error
        finally:
            outbox.owner = None
        if first:
            raise first


async def _finish(event: Event, begun: Awaitable[None] | None, rest: Sequence[Observer]) -> None:
    try:
        if begun is not None:
            await begun
        for observer in rest:
            if isinstance(answer := observer(event), Awaitable):
                await answer
    except Exception as error:
        raise _failure(event, error) from error


def _failure(event: Event, error: Exception) -> HookError:
    return HookError(f"an observer of {event.type} raised {type(error).__name__}: {error}")
