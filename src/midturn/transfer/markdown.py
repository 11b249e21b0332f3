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
from midturn.core.text import safe

# HTML, images and link definitions reach beyond a quotation.
_REACHES_OUT = re.compile(r"<|!\[|\]:")
_BACKTICKS = re.compile("`+")
_ENDINGS = {
    "length": "Cut off at the output limit.",
    "refusal": "The model refused.",
    "aborted": "Aborted.",
    "error": "Failed.",
}


def to_markdown(status: Status, branch: Iterable[Entry]) -> str:
    created = datetime.fromtimestamp(status.created, UTC)
    parts = [
        f"# Session {_code(status.name or status.id)}",
        f"In {_code(status.cwd)}, {created:%Y-%m-%d %H:%M} UTC.",
        *(part for entry in branch for part in _entry(entry)),
    ]
    return safe("\n\n".join(parts)) + "\n"


def _entry(entry: Entry) -> Iterator[str]:
    match entry:
        case MessageEntry():
            yield from _message(entry.message)
        case ConfigEntry():
            values = entry.config.pick(entry.changes or entry.config.all_keys())
            shown = (
                f"{_code(key)} = {_value(value)}"
                for key, value in values.items()
                if entry.changes or value is not None
            )
            yield f"**{'Changed' if entry.changes else 'Config'}:** {', '.join(shown)}"
        case CompactionEntry():
            yield from ("## Compaction", _prose(entry.summary))
        case BranchSummaryEntry():
            yield from ("## Summary of another branch", _prose(entry.summary))
        case LabelEntry(label=str() as label):
            yield f"**Label:** {_code(label)} on entry {_code(entry.target)}"


def _message(message: Message) -> Iterator[str]:
    match message:
        case UserMessage():
            yield "## User"
        case AssistantMessage():
            agent = None if message.agent == NATIVE else message.agent
            served = map(_code, filter(None, (agent, message.model, message.effort)))
            yield " · ".join(["## Assistant", *served])
        case ToolResult():
            yield f"**{'Error from' if message.is_error else 'Result of'}** {_code(message.name)}"
        case CustomMessage():
            yield f"## Note · {_code(message.kind)}"
    for block in message.content:
        match block:
            case Text():
                is_output = isinstance(message, ToolResult | CustomMessage)
                yield _fenced(block.text) if is_output else _prose(block.text)
            case Thinking() if block.text:
                yield from ("**Thinking**", _fenced(block.text))
            case Image():
                yield f"An image ({_code(block.media_type)})."
            case ToolCall():
                arguments = msgspec.json.format(msgspec.json.encode(block.arguments)).decode()
                yield f"**Call of** {_code(block.name)}"
                yield _fenced(block.broken or arguments, "json")
    if isinstance(message, AssistantMessage) and message.stop in _ENDINGS:
        yield f"**{_ENDINGS[message.stop]}** {_code(message.error or '')}".rstrip()


def _value(value: object) -> str:
    if value is None:
        return "default"
    return _code(value if isinstance(value, str) else msgspec.json.encode(value).decode())


def _prose(text: str) -> str:
    """A quotation, so that its own Markdown shows; a code block if that would not hold it."""
    if _REACHES_OUT.search(text):
        return _fenced(text)
    return "\n".join(f"> {line}" for line in text.split("\n"))


def _fenced(text: str, language: str = "text") -> str:
    fence, text = _fence(text, 3), text.removesuffix("\n")
    return f"{fence}{language}\n{text}\n{fence}"


def _code(text: str) -> str:
    text = " ".join(text.split())
    fence, padding = _fence(text, 1), " " * ("`" in text)
    return text and f"{fence}{padding}{text}{padding}{fence}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in _BACKTICKS.findall(text))])
