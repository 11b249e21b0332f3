"""A session's present, which is stored beside its history in the same transactions."""

from typing import Any, Literal

from msgspec import Struct

from midturn.core.config import Config, Source
from midturn.core.entries import Entry
from midturn.core.events import ApprovalRequested
from midturn.core.messages import Usage
from midturn.core.permission import Reach

Phase = Literal["idle", "turn", "compacting", "navigating"]

Lane = Literal["pending", "steer", "follow_up", "next_turn", "step"]
"""Where an entry waits. `step` holds a step's own messages while an earlier call is open."""


class Waiting(Struct, frozen=True):
    """Something stored that is not in the tree: an entry on its way there, or an approval."""

    id: str
    seq: int
    lane: Lane | Literal["approval"]
    item: Entry | ApprovalRequested


class AgentMemory(Struct, frozen=True):
    """What it takes to go back to an agent."""

    config: Config | None = None  # as it was left
    conversation: str | None = None  # the agent's own id for its side of this session
    told: str | None = None  # the last entry that it was prompted with
    forgot: bool = False  # it has nothing after `told`, not even its own work


class Detour(Struct, frozen=True):
    """A fallback in force, and the way back."""

    agent: str
    model: str | None
    until: float


class State(Struct, frozen=True, kw_only=True):
    id: str
    name: str | None = None
    cwd: str
    created: float
    updated: float
    title: str = ""  # the start of the first prompt
    forked_from: str | None = None
    leaf: str | None = None
    seq: int = 0

    revision: int = 0
    source: Source = "create"  # of that revision
    awaited: dict[str, int] = {}  # keys that no step has run under yet, each with its revision
    config: Config  # as requested
    active: Config  # the same, less what is held until the next turn
    effective: Config  # what `active` comes to on its agent and model
    upcoming: Config  # what `config` comes to
    in_flight: Config | None = None
    confirmed: dict[str, Any] = {}  # the value to go back to, for each key not yet confirmed

    phase: Phase = "idle"
    turn: int = 0
    started: dict[str, str] = {}  # calls that began and have no result, each with its summary
    prefixes: tuple[tuple[Reach, str], ...] = ()  # commands allowed until the next tightening
    agents: dict[str, AgentMemory] = {}
    policy: dict[str, Any] = {}  # where this session's differs from the settings'
    detour: Detour | None = None
    economized_at: float | None = None  # the cost limit at which the cheaper preset was applied

    usage: dict[str, Usage] = {}  # by `agent:model`, over all branches
    retries: int = 0
    context_tokens: int | None = None
    context_window: int | None = None

    @property
    def cost(self) -> float:
        return sum(usage.cost for usage in self.usage.values())


class Record(Struct, frozen=True):
    """A session as the store has it."""

    state: State
    waiting: list[Waiting]
    owner: str | None  # of the lease; it may have died since
    fence: int
