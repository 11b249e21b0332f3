"""The events that `run` and the chat tell of in the same words."""

from midturn.cli.output import columns
from midturn.cli.render import remark
from midturn.cli.text import one_line, paint
from midturn.cli.words import change_text, config_text
from midturn.core import events
from midturn.core.entries import CompactionEntry
from midturn.core.events import Event

CUT_SHORT = {"length": "the reply reached the model's limit", "refusal": "the model refused"}


def news(event: Event) -> list[str]:
    match event:
        case events.ConfigChanged():
            changes = ", ".join(change_text(key, change) for key, change in event.changes.items())
            because = f" ({event.reason})" if event.reason else ""
            return remark(event.source, changes + because, "magenta")
        case events.ConfigEffective():
            return remark("now", config_text(event.config), "magenta")
        case events.ConfigDrifted():
            return remark("drift", f"{event.key} is {event.actual}, not {event.expected}")
        case events.Notice():
            return remark("note", event.text)
        case events.Queued():
            return [paint(one_line(f"queued: {event.preview}", columns()), "dim")]
        case events.EntryAdded(entry=CompactionEntry(tokens_before=tokens)):
            return remark("note", f"the history of {tokens:,} tokens was compacted")
    return []
