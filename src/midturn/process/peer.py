"""One end of a two-way request protocol, a JSON frame to a line."""

import asyncio
import contextlib
import itertools
import logging
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from midturn.core.errors import AgentError, LimitReached
from midturn.process import frames
from midturn.process.frames import INTERNAL_ERROR, JSON_RPC, Answer, Dialect, Id, Incoming, RpcError
from midturn.process.lines import MAX_LINE, read_lines
from midturn.process.pipes import Reader, Writer

DEADLINE = 30.0  # seconds
MAX_BACKLOG = 16 * 1024 * 1024  # bytes not yet received, past which reading pauses
_UNREAD = (frames.PARSE_ERROR, frames.INVALID_REQUEST)


class Closed(AgentError):
    """The other side is gone, or this side was closed."""


class _Queued(msgspec.Struct, gc=False):
    frame: Incoming
    size: int


class Peer:
    """Sends requests and matches their answers; hands over all else in the order it came.

    One task reads, and never waits for whoever calls `receive`, so answers arrive even while
    that caller is busy. In that task, `join` may fold a frame into the last one queued, and says
    whether it did; else `route` sees it, and says whether to queue it.
    """

    def __init__(
        self,
        reader: Reader,
        writer: Writer,
        *,
        name: str = "the other side",
        dialect: Dialect = JSON_RPC,
        max_frame: int = MAX_LINE,
        max_backlog: int = MAX_BACKLOG,
    ) -> None:
        self.name = name
        self.route: Callable[[Incoming], bool] = lambda frame: True
        self.join: Callable[[Incoming, Incoming], bool] = lambda last, frame: False
        self.closed: asyncio.Future[str] = asyncio.get_running_loop().create_future()  # with why
        self._writer, self._dialect = writer, dialect
        self._ids = itertools.count(1)
        self._waiting: dict[Id | None, asyncio.Future[Any]] = {}
        self._unanswered: dict[Id, Incoming] = {}
        self._answering: dict[Id, asyncio.Task[None]] = {}
        self._inbox: deque[_Queued] = deque()
        self._room = max_backlog
        self._arrived, self._taken = asyncio.Event(), asyncio.Event()
        self._reading = asyncio.create_task(self._read(reader, max_frame))

    async def request(
        self, method: str, params: Any = None, *, timeout: float | None = DEADLINE
    ) -> Any:
        """The result. Raises `RpcError` for a refusal, `Closed`, or `AgentError` when late."""
        id = next(self._ids)
        self._write(self._dialect.call(method, params, id))
        answered = self._waiting[id] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(timeout):
                return await answered
        except TimeoutError:
            raise AgentError(f"{self.name} did not answer {method} in {timeout:g} s") from None
        finally:
            del self._waiting[id]

    async def notify(self, method: str, params: Any = None) -> None:
        """Send, and wait if the other side is behind. Raises `Closed`."""
        self._write(self._dialect.call(method, params, None))
        try:
            await self._writer.drain()
        except OSError:
            self.close(await self._why_gone())
            raise Closed(self.closed.result()) from None

    async def receive(self) -> Incoming:
        """The next queued frame. Raises `Closed` after the last."""
        while not self._inbox:
            self._check_open()
            self._arrived.clear()
            await self._arrived.wait()
        queued = self._inbox.popleft()
        self._room += queued.size
        self._taken.set()
        return queued.frame

    def post(self, frame: Incoming, size: int = 0) -> None:
        """Queue a frame of one's own making, after all that has been read."""
        self._inbox.append(_Queued(frame, size))
        self._room -= size
        self._arrived.set()

    @property
    def unanswered(self) -> list[Incoming]:
        return list(self._unanswered.values())

    def reply(self, id: Id | None, result: Any) -> None:
        """Answer a request now, unless it is settled. An `RpcError` is sent as an error."""
        if (id is None or self.withdraw(id)) and not self.closed.done():
            answer = (
                Answer(id, error=result) if isinstance(result, RpcError) else Answer(id, result)
            )
            self._write(self._dialect.answer(answer))

    def serve(self, request: Incoming, handler: Callable[[Any], Awaitable[Any]]) -> None:
        """Answer with `handler(params)` in a task of its own, which a withdrawal cancels."""
        if request.id is not None and request.id in self._unanswered:
            self._answering[request.id] = asyncio.create_task(self._serve(request, handler))

    def withdraw(self, id: Id) -> bool:
        """Forget a request without answering it. False if it was already settled."""
        if (task := self._answering.pop(id, None)) and task is not asyncio.current_task():
            task.cancel()
        return self._unanswered.pop(id, None) is not None

    def close(self, reason: str | None = None) -> None:
        """Fail every open request, in both directions, and stop reading."""
        if self.closed.done():
            return
        self.closed.set_result(reason or f"the connection to {self.name} was closed")
        self._reading.cancel()
        self._writer.close()
        self._arrived.set()
        for id in list(self._unanswered):
            self.withdraw(id)
        for answered in self._waiting.values():
            if not answered.done():
                answered.set_exception(Closed(self.closed.result()))

    async def _why_gone(self) -> str:
        return f"{self.name} closed the connection"

    def _check_open(self) -> None:
        if self.closed.done():
            raise Closed(self.closed.result())

    def _write(self, frame: frames.Json) -> None:
        self._check_open()
        self._writer.write(msgspec.json.encode(frame) + b"\n")

    async def _serve(self, request: Incoming, handler: Callable[[Any], Awaitable[Any]]) -> None:
        try:
            result = await handler(request.params)
        except RpcError as error:
            result = error
        except Exception as error:
            logging.getLogger(__name__).exception("could not answer %s", request.method)
            result = RpcError(INTERNAL_ERROR, str(error))
        self.reply(request.id, result)

    async def _read(self, reader: Reader, max_frame: int) -> None:
        try:
            with contextlib.suppress(ConnectionError):
                async for lines in read_lines(reader, max_frame):
                    for line in lines:
                        if line and not line.isspace():
                            self._dispatch(frames.parse(self._dialect, line), len(line))
                    while self._room < 0:
                        self._taken.clear()
                        await self._taken.wait()
        except LimitReached as error:
            self.close(f"{self.name} sent too much at once: {error}")
        except Exception as error:
            self.close(f"{self.name} sent a frame that midturn cannot read: {error!r}")
        else:
            self.close(await self._why_gone())

    def _dispatch(self, frame: Incoming | Answer, size: int) -> None:
        if isinstance(frame, Incoming):
            if frame.id is not None:
                self._unanswered[frame.id] = frame
            if self._inbox and self.join((last := self._inbox[-1]).frame, frame):
                last.size += size
                self._room -= size
            elif self.route(frame):
                self.post(frame, size)
        elif (answered := self._awaiting(frame)) and not answered.done():
            if frame.error:
                answered.set_exception(frame.error)
            else:
                answered.set_result(frame.result)

    def _awaiting(self, answer: Answer) -> asyncio.Future[Any] | None:
        """A request that could not be read is answered without an id; take it for the newest."""
        if answer.id is None and answer.error and answer.error.code in _UNREAD:
            return next(reversed(self._waiting.values()), None)
        return self._waiting.get(answer.id)
