"""The conversation, in one form for every agent and every model API."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

from midturn.core.config import NATIVE, Effort


# Messages, entries and events hold no cycles, so the collector need not walk a long history.
class Tagged(Struct, frozen=True, tag_field="type", gc=False):
    """A member of a union that is told apart by `type`."""

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class _Block(Tagged, frozen=True, kw_only=True, omit_defaults=True):
    # Signatures and item ids. Only the origin of the message ever gets them back.
    opaque: dict[str, Any] | None = None


class Text(_Block, frozen=True, tag="text"):
    text: str


class Thinking(_Block, frozen=True, tag="thinking"):
    text: str


class Image(_Block, frozen=True, tag="image"):
    data: str  # base64
    media_type: str


class ToolCall(_Block, frozen=True, tag="tool_call"):
    id: str  # as the model gave it: unique within its message, but perhaps not beyond
    name: str
    arguments: dict[str, Any]
    broken: str | None = None  # the arguments' text, when it was not a JSON object


Content = tuple[Text | Image, ...]


class Usage(Struct, frozen=True):
    input: int = 0  # neither read from the cache nor written to it
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0  # part of `output`
    cost: float = 0  # US dollars; 0 when the prices are not known

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(getattr(self, f) + getattr(other, f) for f in self.__struct_fields__))


class _Message(Struct, frozen=True, tag_field="role", gc=False):
    @property
    def role(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def text(self) -> str:
        blocks = self.content  # type: ignore[attr-defined]
        return "\n".join([block.text for block in blocks if isinstance(block, Text)])


class UserMessage(_Message, frozen=True, tag="user"):
    content: Content


Stop = Literal["stop", "tool_calls", "length", "refusal", "aborted", "error"]


class AssistantMessage(_Message, frozen=True, tag="assistant"):
    """A reply, with the agent, model and effort that really served it."""

    content: tuple[Text | Thinking | ToolCall, ...]
    agent: str = NATIVE
    model: str | None = None
    effort: Effort | None = None
    stop: Stop = "stop"
    usage: Usage = Usage()
    error: str | None = None
    origin: str | None = None  # a digest of the endpoint, account and model that signed it
    prefix: str | None = None  # a digest of the request that its signatures may be bound to

    @property
    def calls(self) -> list[ToolCall]:
        return [block for block in self.content if isinstance(block, ToolCall)]


class ToolResult(_Message, frozen=True, tag="tool_result"):
    call_id: str
    name: str
    content: Content
    is_error: bool = False
    details: dict[str, Any] | None = None  # for people, not the model; an edit has `diff`
    usage: Usage | None = None
    terminate: bool = False  # the turn ends when every result of a step says so

    @classmethod
    def failure(cls, call: ToolCall, reason: str) -> "ToolResult":
        return cls(call.id, call.name, content_of(reason), is_error=True)


class CustomMessage(_Message, frozen=True, tag="custom"):
    """Something for the model that the user did not say. It is sent in the user's role."""

    content: Content
    kind: str = "note"
    details: dict[str, Any] | None = None


Message = UserMessage | AssistantMessage | ToolResult | CustomMessage


def well_formed(text: str) -> str:
    """Replace lone surrogates, which neither a store nor a model API accepts."""
    return text.encode(errors="replace").decode()


def content_of(text: str, images: Iterable[Image] = ()) -> Content:
    return (Text(well_formed(text)), *images) if text else tuple(images)


def shell_message(command: str, output: str) -> CustomMessage:
    """Tells the model of a command that the user ran."""
    text = f"The user ran this command:\n$ {command}\n{output}"
    return CustomMessage(content_of(text), "shell", {"command": command})
