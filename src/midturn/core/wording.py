"""Values, receipts and events in the words of every interface. Each is one line of safe text."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from msgspec import Struct

from midturn.core import events
from midturn.core.config import NATIVE, Change, Config
from midturn.core.entries import CompactionEntry
from midturn.core.messages import AssistantMessage, ToolCall
from midturn.core.receipts import Bucket, Receipt, Setting
from midturn.core.status import Status
from midturn.core.text import flat, json_of

READ_AT_EACH_CALL = ("permission", "tools")
LONGEST_SUBJECT = 1000
_SUBJECTS = ("command", "cmd", "pattern", "path", "file_path", "filePath", "url", "query")
_CUT_SHORT = {"length": "the reply reached the model's limit", "refusal": "the model refused"}
_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


class Remark(Struct, frozen=True):
    """Something that midturn says itself, under a label such as `note` or `fallback`."""

    label: str
    text: str

    def __str__(self) -> str:
        return flat(f"{self.label}: {self.text}")


class Outcome(Struct, frozen=True):
    """What became of one key of a change."""

    key: str
    value: str  # such as `max (runs as high)`
    bucket: Bucket
    fate: str  # such as `applied, next request`
    reason: str | None

    def __str__(self) -> str:
        reason = f" ({flat(self.reason)})" if self.reason else ""
        return f"{self.key} {self.value}: {self.fate}{reason}"


def outcomes(receipt: Receipt) -> Iterator[Outcome]:
    for key, setting in receipt.settings.items():
        bucket = receipt.bucket_of(key)
        fate = f"{bucket}, {spaced(setting.when)}" if setting.when else bucket
        yield Outcome(flat(key), _setting_text(key, bucket, setting), bucket, fate, setting.reason)


def receipt_remarks(receipt: Receipt, *, at_now: str) -> Iterator[Remark]:
    """What a receipt says beside its `outcomes`. `at_now` is how this user would ask for that."""
    if receipt.interrupted:
        was = "would be" if receipt.preview else "was"
        yield Remark("note", f"the step {was} interrupted, to go on under the new config")
    for summary in receipt.running:
        yield Remark("still running", f"{summary} ({at_now} ends it)")
    for notice in receipt.notices:
        yield Remark("note", notice)


def remark_on(event: events.Event) -> Remark | None:
    """What a user should be told of `event`, beside the conversation itself."""
    match event:
        case events.ConfigChanged():
            changes = ", ".join(change_text(*change) for change in event.changes.items())
            return Remark(event.source, changes + (f" ({event.reason})" if event.reason else ""))
        case events.ConfigDrifted():
            return Remark("drift", f"{event.key} is {event.actual}, not {event.expected}")
        case events.Retry():
            return Remark(f"retry {event.attempt}", f"in {event.delay:.1f} s: {event.reason}")
        case events.Notice():
            return Remark("note", event.text)
        case events.MessageEnd(message=AssistantMessage(stop=stop)) if stop in _CUT_SHORT:
            return Remark("note", _CUT_SHORT[stop])
        case events.EntryAdded(entry=CompactionEntry(tokens_before=tokens)):
            return Remark("note", f"the history of {tokens:,} tokens was compacted")
    return None


def subject_of(call: ToolCall) -> str:
    """What a call is about, by the names that every agent's tools give their arguments."""
    for name in _SUBJECTS:
        if isinstance(value := call.arguments.get(name), str):
            return flat(value[:LONGEST_SUBJECT])
    return ""


def value_text(key: str, value: Any) -> str:
    if value is None:
        return {"tools": "all", "model": "default"}.get(key, "none")
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return flat(",".join(value)) or "none"
    return flat(value) if isinstance(value, str) else flat(json_of(value).removesuffix(".0"))


def spaced(name: str) -> str:
    """`next_request` as `next request`."""
    return name.replace("_", " ")


def transition(status: Status, key: str) -> str:
    """What runs now, and what it gives way to: `opus -> sonnet (next request)`."""
    requested, effective = status.config.get(key), status.effective.get(key)
    in_flight = None if key in READ_AT_EACH_CALL else status.in_flight
    running = in_flight.get(key) if in_flight else effective
    now = value_text(key, running)
    if status.is_held(key):
        return f"{now} -> {value_text(key, requested)} (next turn)"
    if running != effective:
        return f"{now} -> {value_text(key, effective)} (next request)"
    if requested not in (None, effective):
        return f"{now} ({value_text(key, requested)} requested)"
    return now


def change_text(key: str, change: Change) -> str:
    return f"{flat(key)} {value_text(key, change.previous)} -> {value_text(key, change.value)}"


@lru_cache
def server_text(agent: str, model: str | None, effort: str | None) -> str:
    """Who serves a reply: `claude · opus · high`."""
    return flat(" · ".join(filter(None, (None if agent == NATIVE else agent, model, effort))))


def config_text(config: Config) -> str:
    return f"{server_text(config.agent, config.model, config.effort)} · {config.permission}"


def dollars(cost: float) -> str:
    return f"${cost:.4f}" if 0 < cost < 0.01 else f"${cost:,.2f}"


def amount(count: int) -> str:
    for size, unit in ((10**6, "M"), (10**3, "k")):
        if count >= size * 0.9995:
            return f"{float(f'{count / size:.3g}'):g}{unit}"
    return str(count)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    unit, size = next((each for each in _UNITS if seconds >= each[1]), _UNITS[-1])
    return f"{max(seconds, 0) // size:.0f}{unit}"


def _setting_text(key: str, bucket: Bucket, setting: Setting) -> str:
    requested, effective = value_text(key, setting.requested), value_text(key, setting.effective)
    if setting.when is None:
        return requested if bucket == "unsupported" else f"{requested} (stays {effective})"
    if setting.requested in (None, setting.effective):
        return effective
    if key == "effort" and setting.effective is None:
        return f"{requested} (not sent)"
    return f"{requested} (runs as {effective})"
