"""From a branch of entries to the messages that a model sees."""

from collections.abc import Iterable, Sequence

import msgspec

from midturn.core.config import NATIVE, Config
from midturn.core.entries import (
    BranchSummaryEntry,
    CompactionEntry,
    ConfigEntry,
    Entry,
    MessageEntry,
)
from midturn.core.messages import (
    AssistantMessage,
    CustomMessage,
    Image,
    Message,
    ToolCall,
    content_of,
)
from midturn.core.permission import MEANINGS

CONFIG_NOTE = "config"
CHARACTERS_A_TOKEN = 4
TOKENS_AN_IMAGE = 1200


class Context:
    """The live end of a branch: from what its newest compaction kept, to its leaf.

    `messages` only grows, so that a renderer can keep what it has already encoded. A change of
    config is a message too, a *config note*, and never an edit of what came before it.
    """

    def __init__(self, entries: Sequence[Entry] = ()) -> None:
        self.entries: list[Entry] = []
        self.messages: list[Message] = []
        self.ids: list[str] = []  # the entry behind each message
        self.config: Config | None = None  # at the leaf
        self.baseline: Config | None = None  # before the first config note
        self.compaction = next((e for e in entries[::-1] if isinstance(e, CompactionEntry)), None)
        self.fresh_from = 0  # the first message that is newer than the compaction
        self._counted = (0, 0)  # how many messages, and their tokens
        kept = 0
        if compaction := self.compaction:
            kept = entries.index(compaction) + 1
            self._say(compaction, _note("compaction", _COMPACTED + compaction.summary))
            for entry in entries[:kept]:
                self.entries.append(entry)
                if message := message_of(entry):
                    self._say(entry, message)
            self.config = self.baseline = compaction.config
            self.fresh_from = len(self.messages)
        for entry in entries[kept:]:
            self.add(entry)

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)
        if isinstance(entry, ConfigEntry):
            self.config = entry.config
            if not self.messages or self.baseline is None:
                self.baseline = entry.config
            elif entry.changes:
                self._say(entry, _config_note(entry))
        elif message := message_of(entry):
            self._say(entry, message)

    def tokens(self) -> int:
        """The size of the next request: the last that an API reported, and estimates after it."""
        start, tokens = self._counted
        for index in range(len(self.messages) - 1, max(start, self.fresh_from) - 1, -1):
            reply = self.messages[index]
            if isinstance(reply, AssistantMessage) and reply.agent == NATIVE and reply.usage.tokens:
                start, tokens = index + 1, reply.usage.tokens
                break
        self._counted = (len(self.messages), tokens + estimate_tokens(self.messages[start:]))
        return self._counted[1]

    def _say(self, entry: Entry, message: Message) -> None:
        self.messages.append(message)
        self.ids.append(entry.id)


_COMPACTED = "The earlier part of this conversation was replaced by this summary:\n\n"
_BRANCHED = "The user tried another branch of this conversation and came back. Its summary:\n\n"


def message_of(entry: Entry) -> Message | None:
    if isinstance(entry, MessageEntry):
        return entry.message
    if isinstance(entry, BranchSummaryEntry):
        return _note("branch_summary", _BRANCHED + entry.summary)
    return None


def is_config_note(message: Message) -> bool:
    return isinstance(message, CustomMessage) and message.kind == CONFIG_NOTE


def _note(kind: str, text: str) -> CustomMessage:
    return CustomMessage(content_of(text), kind)


def _config_note(entry: ConfigEntry) -> CustomMessage:
    """`details` has each changed key's new value. A change of effort alone has no text."""
    config, changed = entry.config, entry.changes
    facts = []
    if "agent" in changed or "model" in changed:
        facts.append(f"The model changed; replies from here on are by {config.model}.")
    if "permission" in changed:
        facts.append(f"The permission is now {config.permission}: {MEANINGS[config.permission]}.")
    if "tools" in changed:
        names = "all tools" if config.tools is None else ", ".join(config.tools) or "none"
        facts.append(f"The tools that can be called are now: {names}.")
    text = f"<session-change>{' '.join(facts)}</session-change>" if facts else ""
    return CustomMessage(content_of(text), CONFIG_NOTE, config.pick(changed))


def estimate_tokens(messages: Iterable[Message]) -> int:
    characters = 0
    for message in messages:
        for block in message.content:
            if isinstance(block, Image):
                characters += TOKENS_AN_IMAGE * CHARACTERS_A_TOKEN
            elif isinstance(block, ToolCall):
                characters += len(block.name) + len(msgspec.json.encode(block.arguments))
            else:
                characters += len(block.text)
    return -(-characters // CHARACTERS_A_TOKEN)
