"""Where a session meets its agents: `Agent`, `Runner` and `Host`."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeVar

from msgspec import Struct

from midturn.core.config import Config
from midturn.core.events import ConfigDrifted, Notice, Retry
from midturn.core.hooks import Hook
from midturn.core.messages import (
    AssistantMessage,
    CustomMessage,
    Message,
    ToolCall,
    ToolResult,
    Usage,
    UserMessage,
)
from midturn.core.models import ModelInfo, ModelList
from midturn.core.permission import Action, Permission
from midturn.core.resources import Resources, StreamOptions
from midturn.tools.base import Tool
from midturn.tools.workspace import Workspace

H = TypeVar("H", bound=Hook)
Timing = Literal["now", "next_request", "next_turn"]


class Traits(Struct, frozen=True, kw_only=True):
    """What an agent can do."""

    protocol: str
    hooks: frozenset[str]  # those that it honours, beside the ones that the session runs itself
    handoff: Literal["history", "transcript"]  # how it takes a conversation that it has not seen
    # It holds no config or history of its own, and takes both from `Host.begin_step`. So there
    # is nothing to deliver, confirm or hand over, and it is the session that compacts.
    stateless: bool = False
    only_by_name: bool = False  # being installed does not make it the default


class Resolution(Struct, frozen=True, kw_only=True):
    """What a requested config comes to on one agent."""

    effective: Config  # with the model named, and the effort clamped or None
    model: ModelInfo | None = None
    reasons: dict[str, str] = {}  # why a key's effective value is not the requested one
    unsupported: dict[str, str] = {}  # keys that this agent does not have, each with why
    notices: tuple[str, ...] = ()


class Outcome(Struct, frozen=True):
    """What a live agent did with one key, as read back from it."""

    status: Literal["applied", "failed", "unsupported"]
    effective: Any = None
    reason: str | None = None  # for a refusal, with the choices


class Prompt(Struct, frozen=True):
    """What an agent that keeps its own history has not yet been told."""

    missed: Sequence[Message]  # exchanges that others served; all of them, for a new conversation
    new: Sequence[UserMessage | CustomMessage]  # what it must now answer; never empty


class Step(Struct, frozen=True, kw_only=True):
    """The one snapshot that a step uses."""

    config: Config  # effective
    baseline: Config  # requested, before the first config note of `messages`
    messages: Sequence[Message]  # the same list, longer, until a compaction or a navigation
    tools: Mapping[str, Tool]  # all of them; `config.tools` names the active ones
    resources: Resources
    options: StreamOptions


class Grant(Struct, frozen=True):
    """Leave to run a call, which is stored as started."""

    id: str  # the same after a crash
    call: ToolCall  # with the arguments that hooks gave it
    action: Action
    permission: Permission


class Host(Protocol):
    """What a runner may ask of its session.

    Its coroutines await the session's observers, which may take long and may reconfigure. So a
    runner never calls them from the task that reads its wire.
    """

    @property
    def session_id(self) -> str: ...

    @property
    def workspace(self) -> Workspace: ...

    @property
    def permission(self) -> Permission:
        """What the gate is set to at this moment."""

    async def begin_step(self, served: Config | None = None) -> Step:
        """A model request starts. An agent with a config of its own says what `served` it."""

    async def stream(self, kind: Literal["text", "thinking"], text: str) -> None:
        """More of the open reply. If the reply is never recorded, the session keeps this much."""

    async def progress(self, call_id: str, text: str) -> None:
        """More of a running call's output."""

    async def record(self, message: AssistantMessage | ToolResult) -> None:
        """Store a whole message. Results may come in any order, but each after its call."""

    async def charge(self, usage: Usage) -> None:
        """Count a request that has no reply to carry its usage, or whose reply is recorded."""

    async def authorize(
        self, call: ToolCall, assess: Callable[[ToolCall], Awaitable[Action]]
    ) -> Grant:
        """Run the `tool_call` hooks, judge the call, and ask if need be. Raises `Vetoed`.

        Start the call at once when this returns. Cancelling it withdraws its approval.
        """

    async def started(self, call: ToolCall, summary: str) -> None:
        """An agent began a call that its own mode allowed, without asking."""

    async def measured(self, tokens: int, window: int) -> None:
        """How full the context is, where a reply's usage does not show that."""

    def has_hook(self, name: str) -> bool: ...

    async def run_hook(self, hook: H) -> H: ...

    async def save_point(self) -> None:
        """The step is over, so what was pending can enter the conversation."""

    async def report(self, event: Notice | Retry | ConfigDrifted) -> None:
        """Store an event. After a drift, the session delivers that key again."""


class Runner(Protocol):
    """An agent at work for one session. It owns its wire and its retries."""

    @property
    def alive(self) -> bool: ...

    @property
    def conversation(self) -> str | None:
        """The agent's own id for its history: the one that it was started with, if that loaded."""

    @property
    def dropped(self) -> Message | None:
        """The first message of its last prompt, or of its steering, that an abort kept from it."""

    def timing(self, key: str, config: Config) -> Timing:
        """How soon `key` of `config` would be in force, if it were delivered to a running turn.

        The session holds back what is `next_turn`, or interrupts for it.
        """

    async def reconfigure(self, config: Config, keys: Collection[str]) -> Mapping[str, Outcome]:
        """Bring `keys` of the requested `config` into force, and read them back.

        The answer may add keys that moved with them, as effort does with the model. Raises
        `AgentError` when the agent dies or does not answer in time. Calls come one at a time,
        except that a tightening, alone in its call, waits for none. Every key is delivered
        once between `Agent.start` and the first prompt.
        """

    async def prompt(self, prompt: Prompt) -> None:
        """Work until the agent stops or is aborted. Raises `AgentError`.

        The session closes whatever reply or call is left open.
        """

    async def steer(self, message: UserMessage) -> bool:
        """Put a message into the running turn. False: it cannot, and the session keeps it."""

    async def abort(self) -> None:
        """Return once the agent has stopped acting, even while `prompt` waits on the host."""

    async def close(self) -> None:
        """End the agent and all that it started. Calls that are waiting fail."""


class Agent(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def traits(self) -> Traits: ...

    def problem(self) -> str | None:
        """Why it cannot be used (missing, disabled, no credentials), and how to mend that."""

    def cannot_hold(self, permission: Permission) -> str | None:
        """Why it cannot run under `permission`. It never waits: a tightening depends on it."""

    async def models(self, *, refresh: bool = False) -> ModelList: ...

    async def resolve(self, config: Config) -> Resolution:
        """Check `config` without a runner. Raises `InvalidInput`, with the choices."""

    async def start(self, host: Host, config: Config, conversation: str | None) -> Runner:
        """Start a runner, on its earlier `conversation` if that loads. Raises `AgentError`."""

    async def close(self) -> None: ...
