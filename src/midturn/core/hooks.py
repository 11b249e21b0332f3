"""What each hook is given.

A handler answers None to change nothing, a changed copy (`event.replace(...)`) for the next
handler and then the session to use, or a `Veto`, which is final.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import msgspec
from msgspec import Struct

from midturn.core.arguments import require
from midturn.core.config import Config
from midturn.core.entries import Entry
from midturn.core.messages import CustomMessage, Image, Message, ToolCall, ToolResult
from midturn.core.resources import StreamOptions


class Veto(Struct, frozen=True):
    reason: str


class Hook(Struct, frozen=True, kw_only=True):
    name: ClassVar[str]
    id: str = ""  # set by the session; the same for the same occasion, also after a crash

    def replace(self, **changes: Any) -> Self:
        for name, value in changes.items():
            require(name, value, type(self).__annotations__.get(name, Any))
        return msgspec.structs.replace(self, **changes)


class InputHook(Hook, frozen=True):
    """A prompt or a queued message, before it is stored."""

    name = "input"
    text: str
    images: tuple[Image, ...]


class BeforeTurnHook(Hook, frozen=True):
    """A turn, before its first request. `messages` are added after the prompt."""

    name = "before_turn"
    prompt: str
    messages: tuple[CustomMessage, ...] = ()
    system_prompt: str | None = None  # replaces the opening of the system prompt, for this turn


class ContextHook(Hook, frozen=True):
    """The messages of one request. The tree is not changed."""

    name = "context"
    messages: Sequence[Message]


class ProviderRequestHook(Hook, frozen=True):
    name = "provider_request"
    model: str
    options: StreamOptions


class ProviderPayloadHook(Hook, frozen=True):
    """The JSON body of one request."""

    name = "provider_payload"
    model: str
    api: str
    payload: dict[str, Any]


class ToolCallHook(Hook, frozen=True):
    """A call, before the permission is checked. Only its arguments may change."""

    name = "tool_call"
    call: ToolCall


class ToolResultHook(Hook, frozen=True):
    """A result, before it is stored."""

    name = "tool_result"
    call: ToolCall
    result: ToolResult


class BeforeCompactHook(Hook, frozen=True):
    """`messages` are about to be summarised. A `summary` given here is used instead."""

    name = "before_compact"
    messages: Sequence[Message]
    config: Config
    instructions: str | None
    summary: str | None = None


class BeforeNavigateHook(Hook, frozen=True):
    """`abandoned` is about to be left. A `summary` given here is placed at the target."""

    name = "before_navigate"
    target: str | None
    abandoned: Sequence[Entry]
    summary: str | None = None


HOOKS: dict[str, type[Hook]] = {hook.name: hook for hook in Hook.__subclasses__()}
