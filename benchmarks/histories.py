"""Long stored conversations, for the groups that need one."""

from msgspec.structs import replace

import midturn
from benchmarks.corpus import snippet
from midturn.core.config import Config
from midturn.core.entries import CompactionEntry, ConfigEntry, MessageEntry
from midturn.core.messages import AssistantMessage, ToolCall, ToolResult, UserMessage, content_of

CONFIG = Config(model="chat/large")


def exchange(number):
    call = ToolCall(f"call_{number}", "read", {"path": f"src/module_{number}.py"})
    return [
        UserMessage(content_of(f"Question {number}: what does this module do?")),
        AssistantMessage((call,), model=CONFIG.model, stop="tool_calls"),
        ToolResult(call.id, call.name, content_of(snippet(number))),
        AssistantMessage(content_of(f"Answer {number}: it does little."), model=CONFIG.model),
    ]


def history(size, kept=None):
    """`size` messages on one branch, compacted to the last `kept` if that is given."""
    messages = (message for number in range(size // 4) for message in exchange(number))
    entries = [ConfigEntry(CONFIG, source="create"), *map(MessageEntry, messages)]
    if kept:
        entries.append(CompactionEntry("Many modules were read.", entries[-kept].id, CONFIG))
    parents = [None, *(entry.id for entry in entries)]
    return [replace(entry, parent=parent) for entry, parent in zip(entries, parents, strict=False)]


async def store(bench, name, entries):
    """Make a session in the database that the measured commands use."""
    async with midturn.open() as runtime:
        await runtime.restore(str(bench.project), entries, entries[-1].id, name=name)


def last_answer(size):
    return f"Answer {size // 4 - 1}:"
