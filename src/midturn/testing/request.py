"""A recorded request, and its conversation in a form that is the same for every API."""

import asyncio
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, Literal

import msgspec
from msgspec import Struct

from midturn.testing.rules import Rules
from midturn.testing.script import PATIENCE, Call, Usage

ApiName = Literal["anthropic", "openai-responses", "openai-chat", "gemini"]
Json = dict[str, Any]

# An image costs about a thousand tokens, however long its encoding is.
_IMAGE_DATA = re.compile(rb'(?:;base64,|"data":")[\w+/=-]{4000,}')


def count_tokens(encoded: bytes) -> int:
    """Estimate tokens at four bytes each."""
    rest, images = _IMAGE_DATA.subn(b"", encoded)
    return (len(rest) + 3) // 4 + 1000 * images


class Image(Struct, frozen=True):
    """An image; `data` is its base64 text, or its address."""

    media_type: str
    data: str


class Result(Struct, frozen=True):
    """A tool result; only Anthropic and Gemini have a way to mark an error."""

    id: str | None
    text: str
    is_error: bool = False
    images: list[Image] = []


class Message(Struct, omit_defaults=True, repr_omit_defaults=True):
    """One message. The results of a step share one message, whose role is `tool`."""

    role: str
    text: str = ""
    thinking: str = ""
    calls: list[Call] = []
    results: list[Result] = []
    images: list[Image] = []

    def add(self, text: str = "", images: Iterable[Image] = ()) -> None:
        self.text = "\n".join(filter(None, (self.text, text)))
        self.images.extend(images)


class Conversation(Struct):
    """What an API's reader makes of a request body."""

    system: str = ""
    effort: str | None = None
    declared_tools: list[str] = []
    tools: list[str] = []
    messages: list[Message] = []

    def last(self, role: str) -> Message:
        """The last message if it has this role, else a new one."""
        if not self.messages or self.messages[-1].role != role:
            self.messages.append(Message(role))
        return self.messages[-1]

    def add_result(self, result: Result) -> None:
        message = self.last("tool")
        message.results.append(result)
        message.images.extend(result.images)

    def add_instruction(self, text: str) -> None:
        """Add system text: to the system prompt if nothing precedes it, else as a message."""
        if not self.messages:
            self.system = "\n".join(filter(None, (self.system, text)))
        elif text:
            self.messages.append(Message("system", text))

    def declare(self, names: Iterable[str]) -> None:
        for name in names:
            for known in (self.declared_tools, self.tools):
                if name not in known:
                    known.append(name)

    def withdraw(self, names: Iterable[str]) -> None:
        gone = set(names)
        self.tools = [name for name in self.tools if name not in gone]

    def restrict(self, names: Iterable[str]) -> None:
        self.withdraw(set(self.tools).difference(names))


class Head(Struct, frozen=True):
    """The few fields that every answer needs, which decode without building the conversation."""

    model: str = ""
    stream: bool | None = False
    stream_options: Json | None = None
    max_tokens: int | None = None


class Request:
    """One request as the server received it. The body is parsed when first needed."""

    def __init__(
        self,
        api: ApiName,
        head: Head,
        *,
        path: str,
        headers: Mapping[str, str],
        raw: bytes,
        rules: Rules,
        read: Callable[["Request"], Conversation],
    ) -> None:
        self.api = api
        self.head = head
        self.model = head.model
        self.stream = bool(head.stream)
        self.path = path
        self.headers = headers
        self.raw = raw
        self.rules = rules
        self.refusal: str | None = None
        self.dropped: dict[str, str] = {}  # thinking left out without an error: path to reason
        self.usage: Usage | None = None
        self.aborted = False
        self.done = asyncio.Event()
        self._read = read

    def __repr__(self) -> str:
        refused = f" refused: {self.refusal}" if self.refusal else ""
        return f"<Request {self.api} {self.model}{refused}>"

    async def finished(self, timeout: float = PATIENCE) -> None:
        """Wait until the answer is sent, or the client has hung up and `aborted` is set."""
        await asyncio.wait_for(self.done.wait(), timeout)

    @cached_property
    def body(self) -> Json:
        return msgspec.json.decode(self.raw, type=Json)

    @cached_property
    def conversation(self) -> Conversation:
        return self._read(self)

    @property
    def effort(self) -> str | None:
        """The effort in force, or None where the request leaves it to the model."""
        return self.conversation.effort

    @property
    def system(self) -> str:
        return self.conversation.system

    @property
    def tools(self) -> list[str]:
        """The tools that the model may call now."""
        return self.conversation.tools

    @property
    def declared_tools(self) -> list[str]:
        return self.conversation.declared_tools

    @property
    def messages(self) -> list[Message]:
        return self.conversation.messages

    @property
    def calls(self) -> list[Call]:
        return [call for message in self.messages for call in message.calls]

    @property
    def results(self) -> list[Result]:
        return [result for message in self.messages for result in message.results]

    @property
    def images(self) -> list[Image]:
        return [image for message in self.messages for image in message.images]

    @cached_property
    def text(self) -> str:
        """All that the messages say, with thinking, calls and results; not the system prompt."""
        lines: list[str] = []
        for message in self.messages:
            lines += (message.thinking, message.text)
            lines += (f"{call.name} {call.text}" for call in message.calls)
            lines += (result.text for result in message.results)
        return "\n".join(filter(None, lines))
