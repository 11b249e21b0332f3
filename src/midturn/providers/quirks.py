"""The ways in which servers and models that speak one API differ."""

from typing import Any, Literal

from msgspec import Struct

ToolChanges = Literal["narrow", "keep", "allow", "append"]
"""How an API is told that the active tools changed.

narrow  declare only the active tools, which costs the cache
keep    leave the declarations as they are; the conversation has a note
allow   leave the declarations, and send the list of those that may be called
append  leave the declarations, and append a message that adds or removes tools
"""


class Quirks(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The defaults suit a plain compatible server. docs/providers.md explains each field."""

    tool_changes: ToolChanges = "narrow"
    append_effort: bool = False
    thinking: Literal["level", "budget"] = "level"
    prefix_binding: bool = False
    call_id: str = "[a-zA-Z0-9_-]{1,40}"
    result_images: bool = True
    temperature_with_thinking: bool = False
    cache: Literal["implicit", "key", "mark"] = "implicit"
    reports_model: bool = True
    body: dict[str, Any] = {}

    # Chat Completions
    max_tokens_field: str = "max_completion_tokens"
    effort_field: str = "reasoning_effort"
    thinking_on: dict[str, Any] = {}
    thinking_off: dict[str, Any] = {}
    effort_with_tools: bool = True
    reasoning_content: bool = False
    user_after_tool: bool = True
    stream_usage: bool = True

    # Gemini
    thought_signatures: bool = True
