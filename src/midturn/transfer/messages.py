"""Pi's messages as midturn's. No signature comes along, so none can be sent as genuine."""

from typing import Any

from midturn.core.config import EFFORTS, NATIVE, Effort
from midturn.core.context import CONFIG_NOTE
from midturn.core.errors import InvalidInput
from midturn.core.messages import (
    AssistantMessage,
    Content,
    CustomMessage,
    Image,
    Message,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    Usage,
    UserMessage,
    content_of,
    shell_message,
)
from midturn.core.patch import clean_id
from midturn.transfer import records as pi


def message_from(message: pi.Message, effort: Effort | None) -> Message | None:
    """None if the model never sees it. `effort` is the level in force on the branch."""
    match message:
        case pi.User():
            return UserMessage(content_from(message.content))
        case pi.Assistant():
            return _reply(message, effort)
        case pi.ToolResult():
            return ToolResult(
                message.tool_call_id,
                message.tool_name,
                content_from(message.content),
                bool(message.is_error),
                details_from(message.details),
                usage_from(message.usage) if message.usage else None,
                message.terminate,
            )
        case pi.Note():
            return note_from(message)
        case pi.Summary():
            return CustomMessage(content_of(message.summary), "summary")
        case pi.Shell() if not message.exclude_from_context:
            return shell_message(message.command, _output(message))
    return None


def note_from(note: pi.Note | pi.CustomMessage) -> CustomMessage:
    kind = clean_id("customType", note.custom_type)
    if kind == CONFIG_NOTE:  # only a real change of config may speak as one
        kind = f"pi.{kind}"
    return CustomMessage(content_from(note.content), kind, details_from(note.details))


def content_from(content: pi.Content) -> Content:
    blocks: list[Text | Image] = []
    for block in _blocks(content):
        match block:
            case pi.Text():
                blocks.append(Text(block.text))
            case pi.Image():
                blocks.append(Image(block.data, block.mime_type))
            case _:
                raise InvalidInput("only a reply can hold thinking or a tool call")
    return tuple(blocks)


def reply_content_from(content: pi.Content) -> tuple[Text | Thinking | ToolCall, ...]:
    blocks: list[Text | Thinking | ToolCall] = []
    for block in _blocks(content):
        match block:
            case pi.Text():
                blocks.append(Text(block.text))
            case pi.Thinking():
                blocks.append(Thinking(block.thinking))
            case pi.ToolCall():
                blocks.append(ToolCall(block.id, block.name, block.arguments or {}, block.broken))
            case _:
                raise InvalidInput("a reply cannot hold an image")
    return tuple(blocks)


def usage_from(usage: pi.Usage | None) -> Usage:
    if usage is None:
        return Usage()
    return Usage(
        int(usage.input or 0),
        int(usage.output or 0),
        int(usage.cache_read or 0),
        int(usage.cache_write or 0),
        int(usage.reasoning or 0),
        (usage.cost and usage.cost.total) or 0,
    )


def details_from(details: Any) -> dict[str, Any] | None:
    return details if details is None or isinstance(details, dict) else {"value": details}


def _blocks(content: pi.Content) -> list[pi.Block]:
    return [pi.Text(content)] if isinstance(content, str) else content or []


def _reply(reply: pi.Assistant, effort: Effort | None) -> AssistantMessage:
    served = reply.midturn or pi.Served(
        NATIVE,
        "/".join(filter(None, (reply.provider, reply.model))) or None,
        next((level for level in EFFORTS if level == reply.thinking_level), effort),
        pi.STOPS.get(reply.stop_reason or "", "stop"),
    )
    return AssistantMessage(
        reply_content_from(reply.content),
        clean_id("agent", served.agent),
        served.model and clean_id("model", served.model),
        served.effort,
        served.stop,
        usage_from(reply.usage),
        reply.error_message,
    )


def _output(shell: pi.Shell) -> str:
    remarks = []
    if shell.cancelled:
        remarks.append("[It was cancelled.]")
    elif shell.exit_code:
        remarks.append(f"[Exit code {shell.exit_code}.]")
    if shell.truncated:
        whole = f"; all of it is in {shell.full_output_path}" if shell.full_output_path else ""
        remarks.append(f"[The output was cut{whole}.]")
    return "\n".join([shell.output or "(no output)", *remarks])
