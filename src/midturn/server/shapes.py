"""What requests and answers hold, where the library has no type of its own for it."""

from typing import Annotated, Any, get_args

from msgspec import Meta, Struct

from midturn.core.config import NATIVE, At
from midturn.core.entries import Entry
from midturn.core.errors import Problem
from midturn.core.messages import Image, Tagged
from midturn.core.receipts import Receipt
from midturn.session.interface import Mode

MAX_SEQ = 2**53

# The session checks these itself: it takes any letter case, and its error lists the choices.
_Mode = Annotated[str, Meta(extra_json_schema={"enum": list(get_args(Mode))})]
_At = Annotated[str, Meta(extra_json_schema={"enum": list(get_args(At))})]
_Cycled = Annotated[str, Meta(extra_json_schema={"enum": ["model", "effort"]})]
_Limit = Annotated[int, Meta(ge=1)]

Patch = Annotated[
    dict[str, Any],
    Meta(
        description="Any of agent, model, effort, permission, tools, options and preset. "
        "null resets a key.",
        examples=[{"effort": "high", "permission": "read-only"}],
    ),
]
PolicyPatch = Annotated[
    dict[str, Any],
    Meta(description="Fields of Policy. null resets one.", examples=[{"steering": "all"}]),
]


class _Asked(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class NewSession(_Asked, frozen=True):
    cwd: str
    name: str | None = None
    config: Patch = {}
    policy: PolicyPatch = {}


class Import(_Asked, frozen=True):
    cwd: str
    entries: list[Entry]
    leaf: str | None
    name: str | None = None


class Prompt(_Asked, frozen=True):
    text: str
    mode: _Mode | None = None
    images: tuple[Image, ...] = ()


class Note(_Asked, frozen=True):
    text: str
    kind: str = "note"
    details: dict[str, Any] | None = None


class Annotation(_Asked, frozen=True):
    kind: str
    data: Any = None


class Cycle(_Asked, frozen=True):
    key: _Cycled = "model"
    backward: bool = False


class Approval(_Asked, frozen=True):
    allow: bool
    reason: str | None = None
    prefix: str | None = None
    preset: str | None = None


class Shell(_Asked, frozen=True):
    command: str


class Command(_Asked, frozen=True):
    name: str
    arguments: str = ""


class Compact(_Asked, frozen=True):
    instructions: str | None = None


class Navigate(_Asked, frozen=True):
    entry: str
    summarize: bool = False


class Fork(_Asked, frozen=True):
    entry: str | None = None
    name: str | None = None


class Label(_Asked, frozen=True):
    label: str | None


class Name(_Asked, frozen=True):
    name: str | None


class SessionsQuery(_Asked, frozen=True):
    cwd: str | None = None
    after: str | None = None
    limit: _Limit = 100


class EntriesQuery(_Asked, frozen=True):
    after: str | None = None
    limit: _Limit = 1000


class HistoryQuery(_Asked, frozen=True):
    before: str | None = None
    limit: _Limit = 300


class EventsQuery(_Asked, frozen=True):
    after: Annotated[int, Meta(ge=0, le=MAX_SEQ)] | None = None


class ConfigQuery(_Asked, frozen=True):
    at: _At | None = None
    dry_run: bool = False
    save_default: bool = False
    strict: bool = False


class ModelsQuery(_Asked, frozen=True):
    agent: str = NATIVE
    refresh: bool = False


class Accepted(Struct, frozen=True):
    """The turn that will answer, and the `Last-Event-ID` from which to watch it."""

    turn: int
    after: int


class Stored(Struct, frozen=True):
    id: str


class Cycled(Struct, frozen=True):
    receipt: Receipt | None


class Aborted(Struct, frozen=True):
    dropped: list[str]


class Shown(Struct, frozen=True):
    text: str | None


class Reloaded(Struct, frozen=True):
    notices: list[str]


class Tools(Struct, frozen=True):
    tools: list[str]


class Health(Struct, frozen=True):
    status: str


class Closed(Tagged, frozen=True, tag="closed"):
    """The last of a stream whose session was closed on request. Do not reconnect."""


class ProblemDetails(Problem, frozen=True, kw_only=True):
    """An error, as RFC 9457 has it."""

    type: str
    title: str
    status: int
