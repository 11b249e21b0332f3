"""Pi's session format, as far as midturn reads or writes it. Other fields are ignored."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType

from midturn.core.config import Config, Effort, Source
from midturn.core.messages import Stop

VERSION = 3
STOPS: dict[str, Stop] = {
    "stop": "stop",
    "toolUse": "tool_calls",
    "length": "length",
    "aborted": "aborted",
    "error": "error",
}

# Bounded so that no sum overflows. JavaScript writes an amount that is not a number as null.
Amount = Annotated[float, Meta(ge=0, le=1e15)] | None
Seconds = Annotated[float, Meta(ge=0, le=1e11)]


class _Object(Struct, frozen=True, rename="camel", omit_defaults=True, tag_field="type", gc=False):
    pass


class _Plain(Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    pass


class Text(_Object, frozen=True, tag="text"):
    text: str


class Image(_Object, frozen=True, tag="image"):
    data: str
    mime_type: str


class Thinking(_Object, frozen=True, tag="thinking"):
    thinking: str


class ToolCall(_Object, frozen=True, tag="toolCall"):
    id: str
    name: str
    arguments: dict[str, Any] | None = None
    broken: str | None = None  # midturn's own


Block = Text | Image | Thinking | ToolCall
Content = str | list[Block] | None


class Cost(_Plain, frozen=True):
    input: Amount = None
    output: Amount = None
    cache_read: Amount = None
    cache_write: Amount = None
    total: Amount = None


class Usage(_Plain, frozen=True):
    input: Amount = None
    output: Amount = None
    cache_read: Amount = None
    cache_write: Amount = None
    reasoning: Amount = None
    total_tokens: Amount = None
    cost: Cost | None = None


class Served(_Plain, frozen=True):
    """What Pi's form of a reply cannot say."""

    agent: str
    model: str | None
    effort: Effort | None
    stop: Stop


class _Message(_Object, frozen=True, kw_only=True, tag_field="role"):
    timestamp: Any = None


class User(_Message, frozen=True, tag="user"):
    content: Content = None


class Assistant(_Message, frozen=True, tag="assistant"):
    content: Content = None
    api: str | None = None
    provider: str | None = None
    model: str | None = None
    usage: Usage | None = None
    stop_reason: str | None = None
    error_message: str | None = None
    thinking_level: str | None = None
    midturn: Served | None = None


class ToolResult(_Message, frozen=True, tag="toolResult"):
    tool_call_id: str
    tool_name: str
    content: Content = None
    is_error: bool | None = None
    details: Any = None
    usage: Usage | None = None
    terminate: bool = False  # midturn's own


class Shell(_Message, frozen=True, tag="bashExecution"):
    command: str
    output: str = ""
    exit_code: int | None = None
    cancelled: bool = False
    truncated: bool = False
    full_output_path: str | None = None
    exclude_from_context: bool | None = None


class Note(_Message, frozen=True, tag="custom"):
    custom_type: str
    content: Content = None
    details: Any = None


class HookNote(Note, frozen=True, tag="hookMessage"):
    """What versions 1 and 2 called a `Note`."""


class Summary(_Message, frozen=True, tag="branchSummary"):
    summary: str


class EarlierSummary(Summary, frozen=True, tag="compactionSummary"):
    pass


class Tool(_Plain, frozen=True):
    name: str


class System(_Message, frozen=True, tag="system"):
    tools_added: list[Tool] = []
    tools_removed: list[Tool] = []


Message = (
    User | Assistant | ToolResult | Shell | Note | HookNote | Summary | EarlierSummary | System
)


class Header(_Plain, frozen=True):
    type: str
    version: int = 1
    id: str = ""
    timestamp: str | None = None
    cwd: str | None = None
    provider: str | None = None  # this and the rest are only in version 1
    model_id: str | None = None
    thinking_level: str | None = None


class Revision(_Plain, frozen=True):
    config: Config
    source: Source
    revision: Annotated[int, Meta(ge=0)]


class Own(_Plain, frozen=True):
    """midturn's additions to a record, which Pi ignores."""

    time: Seconds | None = None  # Pi's is cut to milliseconds
    change: Revision | None = None
    echo: bool = False  # it only repeats for Pi a part of the change that follows


class Link(_Plain, frozen=True):
    """A record's place in the tree, which can be read even if the rest cannot."""

    type: Any = None
    id: str | None = None
    parent_id: str | None = None


class _Record(_Object, frozen=True, kw_only=True):
    id: str | None = None  # version 1 has no tree
    parent_id: str | UnsetType | None = UNSET
    timestamp: datetime | None = None
    midturn: Own = Own()


class MessageRecord(_Record, frozen=True, kw_only=True, tag="message"):
    message: Message


class ModelChange(_Record, frozen=True, kw_only=True, tag="model_change"):
    provider: str
    model_id: str


class ThinkingChange(_Record, frozen=True, kw_only=True, tag="thinking_level_change"):
    thinking_level: str


class ToolsChange(_Record, frozen=True, kw_only=True, tag="active_tools_change"):
    active_tool_names: list[str]


class Compaction(_Record, frozen=True, kw_only=True, tag="compaction"):
    summary: str
    first_kept_entry_id: str | None = None
    first_kept_entry_index: int | None = None  # version 1
    tokens_before: Amount = None
    details: Any = None
    usage: Usage | None = None
    retained_tail: list[Message] | None = None


class BranchSummary(_Record, frozen=True, kw_only=True, tag="branch_summary"):
    summary: str
    from_id: str | None = None
    details: Any = None
    usage: Usage | None = None


class Custom(_Record, frozen=True, kw_only=True, tag="custom"):
    custom_type: str
    data: Any = None


class CustomMessage(_Record, frozen=True, kw_only=True, tag="custom_message"):
    custom_type: str
    content: Content = None
    display: bool | None = None
    details: Any = None


class Label(_Record, frozen=True, kw_only=True, tag="label"):
    target_id: str
    label: str | None = None


class SessionInfo(_Record, frozen=True, kw_only=True, tag="session_info"):
    name: str | None = None


class Leaf(_Record, frozen=True, kw_only=True, tag="leaf"):
    target_id: str | None


class UsageRecord(_Record, frozen=True, kw_only=True, tag="usage"):
    kind: str | None = None
    provider: str | None = None
    model: str | None = None
    usage: Usage | None = None
    note: str | None = None


class Replacement(_Plain, frozen=True):
    content: Content


class ContextEdit(_Record, frozen=True, kw_only=True, tag="context_edit"):
    target_id: str
    replacement: Replacement | None


Record = (
    MessageRecord
    | ModelChange
    | ThinkingChange
    | ToolsChange
    | Compaction
    | BranchSummary
    | Custom
    | CustomMessage
    | Label
    | SessionInfo
    | Leaf
    | UsageRecord
    | ContextEdit
)
