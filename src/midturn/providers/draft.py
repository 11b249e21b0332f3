"""A reply while it streams in."""

from collections.abc import Hashable
from typing import Any, Literal

import msgspec
from msgspec import Struct

from midturn.core.messages import Stop, Text, Thinking, ToolCall, Usage

Shown = Literal["text", "thinking"]
Block = Text | Thinking | ToolCall


class Part(Struct):
    kind: Literal["text", "thinking", "call"]
    pieces: list[str] = []  # of its text, or of a call's arguments
    id: str = ""
    name: str = ""
    opaque: dict[str, Any] = {}


class Draft:
    """An API's reader fills this in. The reply is whole once `stop` is set."""

    def __init__(self) -> None:
        self.parts: dict[Hashable, Part] = {}
        self.calls: dict[Hashable, Part] = {}  # the open call at each of the stream's indexes
        self.usage = Usage()
        self.counts: dict[str, Any] | None = None  # as an API gives them with every event
        self.model: str | None = None
        self.stop: Stop | None = None
        self.refused = False  # OpenAI puts that into the content, and gives an ordinary stop
        self.why: str | None = None  # of a refusal, where the API explains one
        self.ended = False  # the stream's last event has come
        self.paused = False  # it stopped only for the request's limit
        self.sequel: dict[str, Any] | None = None  # the fields of a request that goes on with it
        self._asked: dict[str, Any] | None = None
        self._unshown: list[tuple[Shown, list[str]]] = []

    def say(self, key: Hashable, kind: Shown, text: str | None) -> Part:
        """Add to the part `key`, and to what the user is shown."""
        part = self.parts.get(key) or self.parts.setdefault(key, Part(kind))
        if text:
            part.pieces.append(text)
            if self._unshown and self._unshown[-1][0] == kind:
                self._unshown[-1][1].append(text)
            else:
                self._unshown.append((kind, [text]))
        return part

    def go_on(self) -> dict[str, Any] | None:
        """The `sequel`, which opens the reply again. The same one twice would only repeat it."""
        if not self.paused or self.sequel in (None, self._asked):
            return None
        self._asked, self.paused, self.stop = self.sequel, False, None
        self.usage, self.counts = Usage(), None
        return self.sequel

    def take_deltas(self) -> list[tuple[Shown, str]]:
        """What was said since the last call, with neighbours of one kind joined."""
        unshown, self._unshown = self._unshown, []
        return [(kind, "".join(pieces)) for kind, pieces in unshown]

    def content(self) -> tuple[Block, ...]:
        blocks: list[Block] = []
        ids: set[str] = set()
        for part in self.parts.values():
            text, opaque = "".join(part.pieces), part.opaque or None
            if part.kind == "call":
                # Some servers give no ids, or the same one to every call.
                call_id = str(part.id or f"call_{len(ids)}")
                while call_id in ids:
                    call_id += f"_{len(ids)}"
                ids.add(call_id)
                blocks.append(_call(call_id, str(part.name), text, opaque))
            elif text or opaque:
                blocks.append((Text if part.kind == "text" else Thinking)(text, opaque=opaque))
        return tuple(blocks)


def _call(call_id: str, name: str, arguments: str, opaque: dict[str, Any] | None) -> ToolCall:
    try:
        parsed = msgspec.json.decode(arguments.strip() or "{}", type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return ToolCall(call_id, name, {}, broken=arguments, opaque=opaque)
    return ToolCall(call_id, name, parsed, opaque=opaque)
