"""Writes a session as JSONL that Pi resumes, and that `reading` turns back into the same tree."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from midturn.core.config import NATIVE
from midturn.core.entries import (
    BranchSummaryEntry,
    CompactionEntry,
    ConfigEntry,
    CustomEntry,
    Entry,
    LabelEntry,
    MessageEntry,
    new_id,
)
from midturn.core.messages import (
    AssistantMessage,
    CustomMessage,
    Image,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    Usage,
    UserMessage,
)
from midturn.core.status import Status
from midturn.core.text import json_of
from midturn.transfer import records as pi

# Pi knows no such API, so it treats each reply as another model's and expects no signatures.
API = "midturn"

_STOP_REASONS = {ours: theirs for theirs, ours in pi.STOPS.items()}


def first_line(status: Status) -> str:
    created = _stamp(status.created).isoformat()
    return f"{json_of(pi.Header('session', pi.VERSION, status.id, created, status.cwd))}\n"


def to_jsonl(entries: Iterable[Entry]) -> str:
    return "".join([f"{json_of(record)}\n" for entry in entries for record in _records(entry)])


def last_line(status: Status) -> str:
    """Pi goes on from the last record, so this one hangs on the leaf, with or without a name."""
    place = _place(new_id(), status.leaf, status.updated)
    return f"{json_of(pi.SessionInfo(name=status.name, **place))}\n"


def _records(entry: Entry) -> Iterator[pi.Record]:
    place = _place(entry.id, entry.parent, entry.time)
    match entry:
        case MessageEntry(message=CustomMessage() as note):
            yield pi.CustomMessage(
                custom_type=note.kind,
                content=_blocks(note.content),
                display=True,
                details=note.details,
                **place,
            )
        case MessageEntry(message=UserMessage() | AssistantMessage() | ToolResult() as message):
            yield pi.MessageRecord(message=_message(message, int(entry.time * 1000)), **place)
        case ConfigEntry():
            yield from _changes(entry)
        case CompactionEntry():
            yield pi.Compaction(
                summary=entry.summary,
                first_kept_entry_id=entry.first_kept or entry.id,
                tokens_before=entry.tokens_before,
                details=entry.details,
                usage=_usage(entry.usage),
                **place,
            )
        case BranchSummaryEntry():
            yield pi.BranchSummary(
                summary=entry.summary,
                from_id=entry.abandoned or "root",
                details=entry.details,
                usage=_usage(entry.usage),
                **place,
            )
        case CustomEntry():
            yield pi.Custom(custom_type=entry.kind, data=entry.data, **place)
        case LabelEntry():
            yield pi.Label(target_id=entry.target, label=entry.label, **place)


def _changes(entry: ConfigEntry) -> Iterator[pi.Record]:
    """Pi's own records for the keys that it has, then one with the whole config."""
    config, parent = entry.config, entry.parent
    changed = entry.changes or config.all_keys()
    if config.model and ("model" in changed or "agent" in changed):
        provider, model = _provider_and_model(config.agent, config.model)
        place = _place(new_id(), parent, entry.time, echo=True)
        yield pi.ModelChange(provider=provider, model_id=model, **place)
        parent = place["id"]
    if config.effort and "effort" in changed:
        place = _place(new_id(), parent, entry.time, echo=True)
        yield pi.ThinkingChange(thinking_level=config.effort, **place)
        parent = place["id"]
    change = pi.Revision(config, entry.source, entry.revision)
    yield pi.Custom(
        custom_type="midturn.config", **_place(entry.id, parent, entry.time, change=change)
    )


def _message(message: UserMessage | AssistantMessage | ToolResult, timestamp: int) -> pi.Message:
    content = _blocks(message.content)
    if isinstance(message, UserMessage):
        return pi.User(content, timestamp=timestamp)
    if isinstance(message, ToolResult):
        return pi.ToolResult(
            message.call_id,
            message.name,
            content,
            message.is_error,
            message.details,
            _usage(message.usage) if message.usage else None,
            message.terminate,
            timestamp=timestamp,
        )
    # Pi drops a failed reply but not its results, and no API takes a result without its call.
    stop = "tool_calls" if message.calls else message.stop
    return pi.Assistant(
        content,
        API,
        *_provider_and_model(message.agent, message.model or "unknown"),
        _usage(message.usage),
        _STOP_REASONS.get(stop, "stop"),
        message.error,
        message.effort,
        pi.Served(message.agent, message.model, message.effort, message.stop),
        timestamp=timestamp,
    )


def _blocks(content: Iterable[Text | Image | Thinking | ToolCall]) -> list[pi.Block]:
    blocks: list[pi.Block] = []
    for block in content:
        match block:
            case Text():
                blocks.append(pi.Text(block.text))
            case Image():
                blocks.append(pi.Image(block.data, block.media_type))
            case Thinking():
                blocks.append(pi.Thinking(block.text))
            case ToolCall():
                blocks.append(pi.ToolCall(block.id, block.name, block.arguments, block.broken))
    return blocks


def _usage(usage: Usage) -> pi.Usage:
    counts = (usage.input, usage.output, usage.cache_read, usage.cache_write, usage.reasoning)
    return pi.Usage(*counts, usage.tokens, pi.Cost(0, 0, 0, 0, usage.cost))


def _provider_and_model(agent: str, model: str) -> tuple[str, str]:
    provider, slash, name = model.partition("/")
    return (provider, name) if agent == NATIVE and slash else (agent, model)


def _place(own_id: str, parent: str | None, time: float, **own: Any) -> dict[str, Any]:
    own_part = pi.Own(time, **own)
    return {"id": own_id, "parent_id": parent, "timestamp": _stamp(time), "midturn": own_part}


def _stamp(time: float) -> datetime:
    return datetime.fromtimestamp(time, UTC)
