"""A branch as Markdown. Text from users, models and tools cannot leave the block that it is in."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

import msgspec

from midturn.core.config import NATIVE
from midturn.core.entries import (
    BranchSummaryEntry,
    CompactionEntry,
    ConfigEntry,
    Entry,
    LabelEntry,
    MessageEntry,
)
from midturn.core.messages import (
    AssistantMessage,
    CustomMessage,
    Image,
    Message,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    UserMessage,
)
from midturn.core.status import Status
from midturn.core.text import code_block, code_span, safe

# HTML, images and link definitions reach beyond a quotation.
_REACHES_OUT = re.compile(r"<|!\[|\]:")
_ENDINGS = {
    "length": "Cut off at the output limit.",
    "refusal": "The model refused.",
    "aborted": "Aborted.",
    "error": "Failed.",
}


def heading(status: Status) -> str:
    created = datetime.fromtimestamp(status.created, UTC)
    return safe(
        f"# Session {code_span(status.name or status.id)}\n\n"
        f"In {code_span(status.cwd)}, {created:%Y-%m-%d %H:%M} UTC.\n"
    )


def to_markdown(entries: Iterable[Entry]) -> str:
    return safe("".join([f"\n{block}\n" for entry in entries for block in _entry(entry)]))


def _entry(entry: Entry) -> Iterator[str]:
    match entry:
        case MessageEntry():
            yield from _message(entry.message)
        case ConfigEntry():
            values = entry.config.pick(entry.changes or entry.config.all_keys())
            shown = (
                f"{code_span(key)} = {_value(value)}"
                for key, value in values.items()
                if entry.changes or value is not None
            )
            yield f"**{'Changed' if entry.changes else 'Config'}:** {', '.join(shown)}"
        case CompactionEntry():
            yield from ("## Compaction", _prose(entry.summary))
        case BranchSummaryEntry():
            yield from ("## Summary of another branch", _prose(entry.summary))
        case LabelEntry(label=str() as label):
            yield f"**Label:** {code_span(label)} on entry {code_span(entry.target)}"


def _message(message: Message) -> Iterator[str]:
    match message:
        case UserMessage():
            yield "## User"
        case AssistantMessage():
            agent = None if message.agent == NATIVE else message.agent
            served = map(code_span, filter(None, (agent, message.model, message.effort)))
            yield " · ".join(["## Assistant", *served])
        case ToolResult():
            heading = "Error from" if message.is_error else "Result of"
            yield f"**{heading}** {code_span(message.name)}"
        case CustomMessage():
            yield f"## Note · {code_span(message.kind)}"
    for block in message.content:
        match block:
            case Text():
                is_output = isinstance(message, ToolResult | CustomMessage)
                yield code_block(block.text, "text") if is_output else _prose(block.text)
            case Thinking() if block.text:
                yield from ("**Thinking**", code_block(block.text, "text"))
            case Image():
                yield f"An image ({code_span(block.media_type)})."
            case ToolCall():
                arguments = msgspec.json.format(msgspec.json.encode(block.arguments)).decode()
                yield f"**Call of** {code_span(block.name)}"
                yield code_block(block.broken or arguments, "json")
    if isinstance(message, AssistantMessage) and message.stop in _ENDINGS:
        yield f"**{_ENDINGS[message.stop]}** {code_span(message.error or '')}".rstrip()


def _value(value: object) -> str:
    if value is None:
        return "default"
    return code_span(value if isinstance(value, str) else msgspec.json.encode(value).decode())


def _prose(text: str) -> str:
    """A quotation, so that its own Markdown shows; a code block if that would not hold it."""
    if _REACHES_OUT.search(text):
        return code_block(text, "text")
    return "\n".join(f"> {line}" for line in text.split("\n"))
