"""What a test tells the model to do: replies, failures, faults and holds."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Self

import msgspec
from msgspec import Struct

PATIENCE = 60.0
"""Seconds after which a wait fails, so that a broken test ends with a reason."""


class Progress:
    """Lets a test wait until a condition on the server's state holds."""

    def __init__(self) -> None:
        self._changed = asyncio.Event()

    def notify(self) -> None:
        self._changed.set()

    async def until(self, holds: Callable[[], bool], timeout: float, what: str) -> None:
        try:
            async with asyncio.timeout(timeout):
                while not holds():
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            raise TimeoutError(f"waited {timeout:g} s for {what}") from None


class Hold:
    """Keeps replies open after their first delta, or before any byte, until released."""

    def __init__(self, *, before_first_byte: bool = False) -> None:
        self.before_first_byte = before_first_byte
        self._arrivals = 0
        self._progress = Progress()
        self._released = asyncio.Event()

    async def reached(self, count: int = 1, *, timeout: float = PATIENCE) -> None:
        """Wait until `count` replies have come to this hold."""
        await self._progress.until(lambda: self._arrivals >= count, timeout, "a held reply")

    def release(self) -> None:
        """Let the held replies, and any later ones, go on."""
        self._released.set()

    async def wait(self) -> None:
        """Stop here until released; this is the server's side."""
        self._arrivals += 1
        self._progress.notify()
        await self._released.wait()


class Call(Struct, frozen=True):
    """A tool call. Arguments given as text are sent as they are, broken or not."""

    name: str
    arguments: Mapping[str, Any] | str = {}
    id: str | None = None
    custom: bool = False
    namespace: str | None = None

    @property
    def text(self) -> str:
        """The arguments as they go on the wire."""
        if isinstance(self.arguments, str):
            return self.arguments
        return msgspec.json.encode(self.arguments).decode()


class Usage(Struct, frozen=True):
    """Token counts. `input` leaves out the cached tokens; `output` includes `reasoning`."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write


class Fault(Struct, frozen=True):
    """Damage to a reply's bytes, at an offset in the body or else after the first delta."""

    kind: Literal["cut", "end", "stall", "insert"]
    at: int | None = None
    data: bytes = b""

    @classmethod
    def cut(cls, at: int | None = None) -> Self:
        """Drop the connection."""
        return cls("cut", at)

    @classmethod
    def end(cls, at: int | None = None) -> Self:
        """End the HTTP body in good order, with the reply unfinished."""
        return cls("end", at)

    @classmethod
    def stall(cls, at: int | None = None) -> Self:
        """Say nothing more, and keep the connection open."""
        return cls("stall", at)

    @classmethod
    def malformed(cls) -> Self:
        """Insert a frame that is not JSON."""
        return cls("insert", data=b'data: {"type": "broken\n\n')

    @classmethod
    def oversized(cls, size: int = 128 << 20) -> Self:
        """Insert a well-formed frame that has `size` bytes of padding."""
        return cls("insert", data=b'data: {"type":"ping","padding":"%b"}\n\n' % (b"x" * size))


FailureKind = Literal[
    "rate_limit",
    "overloaded",
    "quota",
    "auth",
    "overflow",
    "server_error",
    "invalid",
    "not_found",
    "too_large",
]


class Failure(Struct, frozen=True):
    """An error, sent with the status, body and headers of whichever vendor was asked."""

    kind: FailureKind
    message: str | None = None
    retry_after: float | None = None
    status: int | None = None
    code: str | None = None
    headers: Mapping[str, str] = {}
    hold: Hold | None = None

    @classmethod
    def rate_limit(cls, retry_after: float | None = None, **fields: Any) -> Self:
        return cls("rate_limit", retry_after=retry_after, **fields)

    @classmethod
    def overloaded(cls, retry_after: float | None = None, **fields: Any) -> Self:
        return cls("overloaded", retry_after=retry_after, **fields)

    @classmethod
    def quota(cls, message: str | None = None, **fields: Any) -> Self:
        return cls("quota", message, **fields)

    @classmethod
    def auth(cls, message: str | None = None, **fields: Any) -> Self:
        return cls("auth", message, **fields)

    @classmethod
    def overflow(cls, message: str | None = None, **fields: Any) -> Self:
        return cls("overflow", message, **fields)

    @classmethod
    def server_error(cls, message: str | None = None, **fields: Any) -> Self:
        return cls("server_error", message, **fields)

    @classmethod
    def invalid(cls, message: str | None = None, **fields: Any) -> Self:
        return cls("invalid", message, **fields)

    @classmethod
    def not_found(cls, message: str | None = None, **fields: Any) -> Self:
        return cls("not_found", message, **fields)

    def in_stream(self, after: str | Sequence[str] = "") -> Reply:
        """This error inside a 200 stream, once the text `after` has been sent."""
        return Reply(after, error=self)


class Reply(Struct, frozen=True):
    """One model answer: thinking, then text, then calls. A list gives one delta an item."""

    text: str | Sequence[str] = ""
    thinking: str | Sequence[str] | None = None
    calls: Sequence[Call] = ()
    redacted: bool = False
    stop: Literal["length", "refusal"] | None = None
    usage: Usage | None = None
    model: str | None = None
    delay: float = 0
    hold: Hold | None = None
    error: Failure | None = None
    fault: Fault | None = None


class Raw(Struct, frozen=True):
    """An HTTP answer sent exactly as given."""

    body: bytes
    status: int = 200
    content_type: str = "text/event-stream"
    headers: Mapping[str, str] = {}


Outcome = Reply | Failure | Fault | Raw | str
