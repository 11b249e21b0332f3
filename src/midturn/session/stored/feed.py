"""A session's events as streams, which a turn never waits for."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing

from midturn.core.events import Delta, Event, StoredEvent, TextKey, ToolDelta, still_open
from midturn.store.protocol import Store

MAX_BACKLOG_EVENTS = 10_000
MAX_BACKLOG_CHARACTERS = 8 * 2**20
REPLAY_PAGE = 500
RECENT = 16  # events at hand, for a reader that attaches just after its prompt


class _Run:
    """Neighbouring deltas of one text."""

    __slots__ = ("end", "id", "kind", "offset", "parts")

    def __init__(self, kind: type[Delta], of: str, offset: int = 0) -> None:
        self.kind, self.id, self.offset, self.end = kind, of, offset, offset
        self.parts: list[str] = []

    def merged(self) -> Delta:
        return self.kind(self.id, self.offset, "".join(self.parts))


class _Reader:
    def __init__(self) -> None:
        self.backlog: deque[StoredEvent | _Run] = deque()
        self.characters = 0
        self.ended = False
        self.stirred = asyncio.Event()

    def add(self, event: StoredEvent) -> None:
        self.backlog.append(event)
        self.stirred.set()

    def add_delta(self, delta: Delta) -> None:
        run = self.backlog[-1] if self.backlog else None
        if not (isinstance(run, _Run) and run.kind is type(delta) and run.id == delta.id):
            self.backlog.append(run := _Run(type(delta), delta.id, delta.offset))
        run.parts.append(delta.text)
        self.characters += len(delta.text)
        self.stirred.set()

    def pop(self) -> Event:
        if not isinstance(item := self.backlog.popleft(), _Run):
            return item
        delta = item.merged()
        self.characters -= len(delta.text)
        return delta

    @property
    def overwhelmed(self) -> bool:
        return len(self.backlog) > MAX_BACKLOG_EVENTS or self.characters > MAX_BACKLOG_CHARACTERS


class Feed:
    def __init__(self, store: Store, session_id: str, seq: int) -> None:
        self.seq = seq
        self.pulse = 0  # rises with every sign of life
        self.listeners: list[Callable[[StoredEvent], None]] = []  # the session's own parts
        self._store, self._session_id = store, session_id
        self._readers: list[_Reader] = []
        self._recent = deque[StoredEvent](maxlen=RECENT)
        self._open: dict[TextKey, _Run] = {}
        self._closed = False

    @property
    def watched(self) -> bool:
        return bool(self._readers)

    def publish(self, events: Iterable[StoredEvent]) -> None:
        self.pulse += 1
        for event in events:
            self.seq = event.seq
            self._recent.append(event)
            if self._open:
                self._open = still_open(self._open, event)
            for listener in self.listeners:
                listener(event)
            for reader in self._readers:
                reader.add(event)
        self._drop_overwhelmed()

    def extend(self, kind: type[Delta], of: str, text: str) -> Delta:
        """Publish more of the text of a reply, or of a call's output."""
        self.pulse += 1
        if (run := self._open.get((kind, of))) is None:
            run = self._open[kind, of] = _Run(kind, of)
        delta = kind(of, run.end, text)
        run.end += len(text)
        if kind is not ToolDelta:  # a command's output has no bound
            run.parts.append(text)
        if self._readers:
            for reader in self._readers:
                reader.add_delta(delta)
            self._drop_overwhelmed()
        return delta

    def so_far(self, kind: type[Delta], of: str) -> str:
        run = self._open.get((kind, of))
        return "".join(run.parts) if run else ""

    async def read(self, after: int) -> AsyncGenerator[Event]:
        while self.seq < after and not self._closed:  # the store shows a commit before we hear
            async with aclosing(self.read(self.seq)) as known:
                async for _ in known:
                    if self.seq >= after:
                        break
        reader, recent = _Reader(), [event for event in self._recent if event.seq > after]
        newest = recent[0].seq - 1 if recent else self.seq  # of those that only the store has
        reader.ended = self._closed
        so_far = [run.merged() for run in self._open.values() if run.parts]
        self._readers.append(reader)
        try:
            while after < newest:
                limit = min(REPLAY_PAGE, newest - after)
                page = await self._store.events(self._session_id, after=after, limit=limit)
                for event in page:
                    if event.seq <= newest:
                        yield event
                after = page[-1].seq if page else newest
            for ready in (*recent, *so_far):
                yield ready
            while reader.backlog or not reader.ended:
                if reader.backlog:
                    yield reader.pop()
                else:
                    reader.stirred.clear()
                    await reader.stirred.wait()
        finally:
            self._readers = [each for each in self._readers if each is not reader]

    def close(self) -> None:
        self._closed = True
        for reader in self._readers:
            self._end(reader)

    def _drop_overwhelmed(self) -> None:
        for reader in self._readers:
            if reader.overwhelmed:
                reader.backlog.clear()  # it resumes from the store, and gets the text so far
                self._end(reader)

    def _end(self, reader: _Reader) -> None:
        reader.ended = True
        reader.stirred.set()
        self._readers = [each for each in self._readers if each is not reader]
