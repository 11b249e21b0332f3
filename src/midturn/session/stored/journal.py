"""The one way to change a session: store first, then believe it, then tell of it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from midturn.core.context import Context
from midturn.core.errors import Conflict, MidturnError, NotOwner, StoreError
from midturn.core.events import StoredEvent
from midturn.core.messages import AssistantMessage, ToolCall, ToolResult
from midturn.core.state import Record
from midturn.session.stored.draft import Draft
from midturn.session.stored.feed import Feed
from midturn.session.stored.observers import Observers
from midturn.session.tasks import spawn, uninterrupted
from midturn.store.protocol import Store

RETRY_SECONDS = 1.0
SOON_SECONDS = 0.002


class Journal:
    def __init__(self, store: Store, record: Record, context: Context | None = None) -> None:
        """Without `context`, the history is not read until `recall`."""
        self.store = store
        self.fence = record.fence
        self.state = record.state
        self.waiting = {item.id: item for item in sorted(record.waiting, key=lambda w: w.seq)}
        self.context, self._recalled = context or Context(), context is not None
        self.feed = Feed(store, record.state.id, record.state.seq)
        self.observers = Observers()
        self.closed = False
        self.on_lost: Callable[[], object] = lambda: None  # another process has the lease now
        self._open_calls: list[ToolCall] = []
        self._owed: list[Callable[[Draft], None]] = []
        self._due: asyncio.TimerHandle | None = None  # when those are stored at the latest
        self._lock = asyncio.Lock()

    @property
    def committing(self) -> bool:
        return self._lock.locked()

    async def recall(self) -> None:
        """Read the history into `context`, unless that has been done."""
        if self._recalled:
            return
        async with self._lock:
            if not self._recalled:
                state = self.state
                self.context = Context(await self.store.branch(state.id, state.leaf, whole=False))
                self._open_calls = _unanswered(self.context) if state.phase == "turn" else []
                self._recalled = True

    @asynccontextmanager
    async def edit(self) -> AsyncIterator[Draft]:
        """One transaction. Its body must not await; if it raises, nothing is stored."""
        await self._lock.acquire()
        try:
            if self.closed:
                raise NotOwner(f"session {self.state.id} is closed here; resume it to go on")
            draft = Draft(self.state, self.waiting, self._open_calls)
            owed = len(self._owed)
            for write in self._owed:
                write(draft)
            yield draft
        except BaseException:
            self._lock.release()
            raise
        if self._due:
            self._due.cancel()
            self._due = None
        if draft.changed:
            await uninterrupted(self._store(draft, owed))
        else:
            del self._owed[:owed]
            self._lock.release()

    async def must(self, write: Callable[[Draft], None]) -> None:
        """Store what has already happened. If that fails, it stays ahead of every later write."""
        self._owed.append(write)
        await self.flush()

    async def soon(self, write: Callable[[Draft], None]) -> None:
        """Like `must`, but it shares the caller's next commit, if that comes in a moment.

        So a step takes one or two commits, not five. An observer must get its say in between.
        """
        if self.observers or self.closed:
            return await self.must(write)
        self._owed.append(write)
        self._pay_in(SOON_SECONDS)
        return None

    async def flush(self) -> None:
        async with self.edit():
            pass

    async def emit(self, event: StoredEvent) -> None:
        async with self.edit() as draft:
            draft.emit(event)

    async def close(self) -> None:
        with suppress(MidturnError):  # a store that had failed may work again by now
            await self.flush()
        async with self._lock:
            self.closed = True
        self.feed.close()

    async def _store(self, draft: Draft, owed: int) -> None:
        try:
            await self.store.commit(draft.commit(), self.fence)
        except NotOwner:
            self.closed = True
            self.on_lost()
            raise
        except (StoreError, Conflict):
            self._pay_in(RETRY_SECONDS)
            raise
        else:
            del self._owed[:owed]
            self._believe(draft)
        finally:
            self._lock.release()
        await self.observers.tell(draft.events)

    def _believe(self, draft: Draft) -> None:
        self.state, self.waiting, self._open_calls = draft.state, draft.waiting, draft.open_calls
        self.context = draft.context or self.context
        for entry in draft.entries[draft.context_from :]:
            self.context.add(entry)
        self.feed.publish(draft.events)

    def _pay_in(self, seconds: float) -> None:
        """Store what is owed then, unless a commit takes it up. A failure is the next caller's."""
        loop = asyncio.get_running_loop()
        self._due = self._due or loop.call_later(seconds, lambda: spawn(self.flush()))


def _unanswered(context: Context) -> list[ToolCall]:
    answered = set()
    for message in reversed(context.messages):
        if isinstance(message, AssistantMessage):
            return [call for call in message.calls if call.id not in answered]
        if not isinstance(message, ToolResult):
            break
        answered.add(message.call_id)
    return []
