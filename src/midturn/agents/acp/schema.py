"""The parts of ACP that midturn reads and writes, as a client and as a server.

Kinds are plain strings and unions are flat, so that a newer peer's additions are passed over.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field

from midturn.core.messages import Image, Text

VERSION = 1
AUTH_REQUIRED, QUOTA_EXCEEDED, OVERLOADED = -32000, -32003, -32004
REQUEST_CANCELLED = -32800
CANCEL_REQUEST = "$/cancel_request"
UPDATE = "session/update"
REQUEST_PERMISSION = "session/request_permission"
CATEGORIES = {"model": "model", "effort": "thought_level", "permission": "mode"}


class Wire(Struct, kw_only=True, rename="camel", omit_defaults=True):
    meta: dict[str, Any] | None = field(default=None, name="_meta")


class Resource(Wire):
    uri: str
    text: str | None = None
    blob: str | None = None
    mime_type: str | None = None


class Block(Wire):
    type: str  # text, image, audio, resource or resource_link
    text: str | None = None
    data: str | None = None
    mime_type: str | None = None
    uri: str | None = None
    resource: Resource | None = None

    @classmethod
    def of(cls, block: Text | Image) -> "Block":
        if isinstance(block, Text):
            return cls("text", block.text)
        return cls("image", data=block.data, mime_type=block.media_type)

    def content(self) -> Text | Image:
        if self.type == "text":
            return Text(self.text or "")
        if self.type == "image" and self.data and self.mime_type:
            return Image(self.data, self.mime_type)
        if (resource := self.resource) is None:
            return Text(f"[{self.uri or self.type}]")
        if resource.blob and resource.mime_type and resource.mime_type.startswith("image/"):
            return Image(resource.blob, resource.mime_type)
        if resource.text is None:
            return Text(f"[{resource.uri}]")
        return Text(f"\n[{resource.uri}]\n{resource.text}\n[end of {resource.uri}]\n")


class ToolContent(Wire):
    type: str  # content, diff or terminal
    content: Block | None = None
    path: str | None = None
    old_text: str | None = None
    new_text: str | None = None


class Location(Wire):
    path: str


class ToolUpdate(Wire):
    """What is new about a tool call."""

    tool_call_id: str
    session_update: str | None = None  # none within a request for permission
    name: str | None = None
    title: str | None = None
    kind: str | None = None
    status: str | None = None
    content: list[ToolContent] | None = None
    locations: list[Location] | None = None
    raw_input: Any = None
    raw_output: Any = None


class PermissionOption(Wire):
    option_id: str
    name: str
    kind: str


class PermissionRequest(Wire):
    session_id: str
    tool_call: ToolUpdate
    options: list[PermissionOption]


class Choice(Wire):
    """A value of an option, or a group of them."""

    name: str
    value: str | None = None
    description: str | None = None
    group: str | None = None
    options: list["Choice"] | None = None


class Option(Wire):
    id: str
    name: str
    type: str  # select or boolean
    current_value: Any
    category: str | None = None
    description: str | None = None
    options: list[Choice] | None = None

    def choices(self) -> Iterator[tuple[str, str]]:
        """Each value with its name, whether they are grouped or not."""
        for entry in self.options or ():
            for choice in entry.options or (entry,):
                if choice.value is not None:
                    yield choice.value, choice.name


class TokenCounts(Wire):
    total_tokens: int
    input_tokens: int | None = None
    output_tokens: int | None = None
    thought_tokens: int | None = None
    cached_read_tokens: int | None = None
    cached_write_tokens: int | None = None
