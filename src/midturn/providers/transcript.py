"""A conversation as one target is sent it. Each round is encoded once, and then only joined."""

import hashlib
from collections.abc import Collection, Sequence
from typing import Any

from msgspec import Raw, Struct
from msgspec.structs import replace

from midturn.core.config import Effort
from midturn.core.messages import AssistantMessage, Message, Thinking
from midturn.core.resources import ToolSpec, legal_name
from midturn.providers.apis.registry import load_api
from midturn.providers.apis.wire import Change, Request, encode
from midturn.providers.conversation import Conversation, Names, Rendered, noted_tools
from midturn.providers.history import CONTINUE, Round, make_round, starts_round
from midturn.providers.target import Target

# Ends the `prefix` of a reply that was asked for without any earlier signature, as those had been
# refused. Being stored, it keeps them out after a restart too.
_CLEAN_START = "!"
_NO_CHANGE = Change()


class _Head(Struct, frozen=True):
    """What every round depends on."""

    system: str = ""
    declared: dict[str, ToolSpec] = {}
    append_effort: bool = False
    trusted_from: int = 0  # the first message whose signatures may be sent


class _State(Struct, frozen=True):
    """What holds after some rounds."""

    digest: str
    offered: tuple[str, ...]  # the tools, as the API has been told
    noted: Names  # the tools, as the config notes have it
    defined: frozenset[str]
    end: int = 0  # the next message
    ids: int = 0
    opening_effort: Effort | None = None
    effort: Effort | None = None
    changes: frozenset[str] = frozenset()
    turn_thinks: bool | None = None  # None: the next reply opens a turn
    signed: int = 0
    stale: bool = False  # some signatures are left out for their prefix
    diverged: bool = False  # the last reply of this target had another prefix


class Transcript:
    def __init__(self, target: Target) -> None:
        self.target = target
        self._api = load_api(target.api)
        self._source: Sequence[Message] = ()
        self._seen: list[Message] = []
        self._head = _Head()
        self._tools: Raw | None = None
        self._states: list[_State] = []  # before the first round, and after each
        self._encoded: list[Raw] = []
        self._memo: dict[int, tuple[Round, Change, Raw]] = {}  # by the round's place
        self._ids: dict[str, None] = {}
        self._clean_start = 0
        quirks = target.quirks
        self._budgeted = self._api.budgets_by_turn and quirks.thinking == "budget"
        self._has_settings_in_rounds = (
            self._budgeted or quirks.append_effort or quirks.tool_changes == "append"
        )

    def backlog(self, messages: Sequence[Message]) -> int:
        """How many of `messages` the next `render` may have to encode."""
        return len(messages) - (len(self._seen) if messages is self._source else 0)

    def render(self, conversation: Conversation) -> Rendered:
        self._follow(conversation.messages)
        active = conversation.select(conversation.active)
        declared = self._declare(conversation, active)
        head = _Head(
            conversation.system,
            declared,
            # With thinking off, a message that sets an effort is refused.
            self.target.quirks.append_effort and conversation.effort != "off",
            len(self._seen) if conversation.unsigned else self._clean_start,
        )
        if not self._encoded or head != self._head:
            self._restart(head, conversation.initial)
        while not self._encoded or self._states[-1].end < len(self._seen):
            self._add_round(conversation)

        state, quirks = self._states[-1], self.target.quirks
        narrowed = quirks.tool_changes == "allow" and len(active) < len(declared)
        request = Request(
            target=self.target,
            system=conversation.system,
            tools=self._tools,
            allowed=[legal_name(name) for name in active] if narrowed else None,
            rounds=self._encoded.copy(),
            effort=conversation.effort if self.target.info.efforts else None,
            opening_effort=state.opening_effort,
            changes=state.changes,
            options=conversation.options,
            cache_key=conversation.cache_key,
        )
        prefix = state.digest + (_CLEAN_START if conversation.unsigned else "")
        return Rendered(request, prefix or None, state.signed, state.stale and state.diverged)

    def _follow(self, messages: Sequence[Message]) -> None:
        """Take the new messages, and forget the rounds that they may change."""
        seen, same = self._seen, len(self._seen)
        if messages is not self._source:
            pairs = enumerate(zip(seen, messages, strict=False))
            differing = (i for i, (old, new) in pairs if old is not new and old != new)
            same = next(differing, min(same, len(messages)))
        self._source = messages
        seen[same:] = messages[same:]
        unread = same
        if self._clean_start >= same:
            unread = self._clean_start = 0
        for index in range(unread, len(seen)):
            if (reply := self._own(seen[index])) and (reply.prefix or "").endswith(_CLEAN_START):
                self._clean_start = index
        kept = len(self._encoded)
        while kept and not self._stands(self._states[kept].end, same):
            kept -= 1
        self._rewind(kept)

    def _stands(self, end: int, same: int) -> bool:
        """Whether the round before `end` stays as it is, when `same` messages are unchanged."""
        if end == same < len(self._seen):  # it was the open round, and may have got its reply
            return bool(self._own(self._seen[end])) and starts_round(self._seen, end)
        return end < same

    def _rewind(self, rounds: int) -> None:
        del self._encoded[rounds:], self._states[rounds + 1 :]
        while len(self._ids) > (self._states[-1].ids if rounds else 0):
            self._ids.popitem()

    def _declare(self, conversation: Conversation, active: Collection[str]) -> dict[str, ToolSpec]:
        """The tools that head the request. Where the API allows, they stay as they first were."""
        tools, style = conversation.tools, self.target.quirks.tool_changes
        if style == "narrow":
            return {name: tools[name] for name in active}
        names = set(
            self._head.declared if self._encoded else conversation.select(conversation.initial)
        )
        if style != "append":
            names.update(active)
            for message in () if self._encoded else self._seen:
                names.update(conversation.select(noted_tools(message, ())))
        if names == self._head.declared.keys():  # so keep their order, and those that are gone
            return {name: tools.get(name, spec) for name, spec in self._head.declared.items()}
        return {name: spec for name, spec in tools.items() if name in names}

    def _restart(self, head: _Head, initial: Names) -> None:
        self._head, declared = head, head.declared
        specs = [self._api.tool(_on_wire(spec)) for spec in declared.values()]
        self._tools = Raw(encode(specs)) if specs else None
        self._rewind(0)
        digest = self._chain("", encode([head.system, specs]))
        self._states = [_State(digest, tuple(declared), initial, frozenset(declared))]

    def _add_round(self, conversation: Conversation) -> None:
        seen, state, place = self._seen, self._states[-1], len(self._encoded)
        target, start = self.target, state.end
        end = start + 1 if place else 0  # the first round is what precedes the first reply
        while end < len(seen) and not starts_round(seen, end):
            end += 1
        messages = seen[start:end]

        reply = self._own(messages[0]) if place and start >= self._head.trusted_from else None
        signed = bool(reply and any(block.opaque for block in reply.content))
        if reply and target.quirks.prefix_binding:
            diverged = (reply.prefix or "").rstrip(_CLEAN_START) != state.digest
            state = replace(state, diverged=diverged, stale=state.stale or (signed and diverged))
        stale = signed and state.diverged
        round_ = make_round(messages, target, self._ids, own=bool(reply) and not stale)
        change = _NO_CHANGE
        if self._has_settings_in_rounds:
            last = end == len(seen)
            effort = conversation.effort if last else self._effort_of(seen[end])
            state, change = self._change(state, conversation, messages, last, effort)
            state, round_ = self._turn(state, round_, change, effort)

        memo = self._memo.get(place)
        if not memo or memo[:2] != (round_, change):
            items = encode(self._api.round(round_, change, target))
            memo = self._memo[place] = (round_, change, Raw(items[1:-1]))
        self._encoded.append(memo[2])
        self._states.append(
            replace(
                state,
                digest=self._chain(state.digest, memo[2]),
                end=end,
                ids=len(self._ids),
                signed=state.signed + (signed and not stale),
            )
        )

    def _turn(
        self, state: _State, round_: Round, change: Change, effort: Effort | None
    ) -> tuple[_State, Round]:
        """Start a new turn if `effort` needs one, since results alone do not.

        An appended effort waits for one, and so does a budget in a turn that began unthinking.
        """
        thinks = state.turn_thinks
        if thinks is None:
            thinks = bool(round_.reply) and isinstance(round_.reply[0], Thinking)
        if not round_.said and (
            change.effort or (self._budgeted and effort and effort != "off" and not thinks)
        ):
            round_ = replace(round_, said=(CONTINUE,))
        return replace(state, turn_thinks=None if round_.said else thinks), round_

    def _change(
        self,
        state: _State,
        conversation: Conversation,
        messages: Sequence[Message],
        last: bool,
        effort: Effort | None,
    ) -> tuple[_State, Change]:
        """What to append to a round so that the reply after it gets its effort and its tools."""
        quirks = self.target.quirks
        fields: dict[str, Any] = {}
        offered = self.target.info.efforts or ()
        if self._head.append_effort and effort in offered and effort not in (state.effort, "off"):
            fields["effort"] = effort if state.effort else None
            state = replace(state, effort=effort, opening_effort=state.opening_effort or effort)
        if quirks.tool_changes == "append":
            tools, noted = conversation.tools, state.noted
            for message in messages:
                noted = noted_tools(message, noted)
            wanted = conversation.select(conversation.active if last else noted)
            added = [name for name in wanted if name not in state.offered]
            fields["removed"] = tuple(legal_name(n) for n in state.offered if n not in wanted)
            fields["restored"] = tuple(legal_name(n) for n in added if n in state.defined)
            fields["defined"] = tuple(_on_wire(tools[n]) for n in added if n not in state.defined)
            state = replace(state, offered=wanted, noted=noted, defined=state.defined.union(added))
        if made := [name for name, value in fields.items() if value]:
            state = replace(state, changes=state.changes.union(made))
        return state, Change(**fields)

    def _own(self, message: Message) -> AssistantMessage | None:
        """The message, if it is a whole reply of this very target."""
        if isinstance(message, AssistantMessage) and message.origin == self.target.origin:
            return None if message.stop in ("aborted", "error") else message
        return None

    def _effort_of(self, message: Message) -> Effort | None:
        if not isinstance(message, AssistantMessage):
            return None
        ours = message.origin == self.target.origin or message.model == self.target.info.id
        return message.effort if ours else None

    def _chain(self, digest: str, encoded: bytes | Raw) -> str:
        if not self.target.quirks.prefix_binding:
            return ""
        chained = hashlib.sha256(digest.encode())
        chained.update(encoded)
        return chained.hexdigest()[:16]


def _on_wire(spec: ToolSpec) -> ToolSpec:
    return replace(spec, name=legal_name(spec.name))
