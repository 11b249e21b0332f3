"""What every interface is written against, whether the session is in this process or not."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal

from msgspec import Struct

from midturn.core.config import NATIVE, At
from midturn.core.entries import Entry
from midturn.core.events import Event
from midturn.core.messages import AssistantMessage, Image, ToolResult
from midturn.core.models import AgentInfo, ModelList
from midturn.core.policy import Policy
from midturn.core.receipts import Receipt
from midturn.core.status import History, Page, Status
from midturn.settings.schema import McpSettings

Mode = Literal["steer", "follow_up", "next_turn"]
Observer = Callable[[Event], Awaitable[None] | None]


class Turn(Struct, frozen=True):
    """The turn that answers a prompt."""

    number: int
    after: int  # `session.events(after=turn.after)` begins where the prompt was stored
    result: Callable[[], Awaitable[AssistantMessage]]  # the last reply; raises if the turn failed


class Choices(Struct, frozen=True):
    """What else a session's user can name, beside agents and models."""

    tools: list[str]
    presets: dict[str, dict[str, Any]]
    commands: dict[str, str]  # extension commands and prompt templates, with their descriptions
    notices: list[str]  # from reading the settings, such as a project that is not trusted


class Session(ABC):
    id: str

    @abstractmethod
    async def status(self) -> Status: ...

    @abstractmethod
    async def choices(self) -> Choices: ...

    @abstractmethod
    async def prompt(
        self, text: str, *, images: Sequence[Image] = (), mode: Mode | None = None
    ) -> Turn:
        """Store a prompt and start a turn. During one, `mode` must say which queue it joins."""

    @abstractmethod
    async def append(
        self, text: str, *, kind: str = "note", details: dict[str, Any] | None = None
    ) -> str:
        """Store a message for the model, placed at the next save point. Gives its entry's id."""

    @abstractmethod
    async def annotate(self, kind: str, data: Any) -> str:
        """Store data that the model never sees, placed at the next save point."""

    @abstractmethod
    async def reconfigure(
        self,
        patch: Mapping[str, Any] | None = None,
        /,
        *,
        at: At | None = None,
        dry_run: bool = False,
        save_default: bool = False,
        strict: bool = False,
        **keys: Any,
    ) -> Receipt:
        """Change config keys, or apply a `preset`. `strict` refuses an effort that would clamp."""

    @abstractmethod
    async def cycle(
        self, key: Literal["model", "effort"] = "model", *, backward: bool = False
    ) -> Receipt | None:
        """Step to the next model or effort. None when there are fewer than two."""

    @abstractmethod
    async def set_policy(self, **values: Any) -> Policy:
        """Change fields of the session's `Policy`. None goes back to the settings' value."""

    @abstractmethod
    async def approve(
        self,
        approval: str,
        allow: bool = True,
        *,
        reason: str | None = None,
        prefix: str | None = None,
        preset: str | None = None,
    ) -> None:
        """Answer an approval. `prefix` also allows commands that start so, until a tightening."""

    @abstractmethod
    async def abort(self) -> list[str]:
        """Stop what is running. Gives back the steering and follow-ups that were still queued."""

    @abstractmethod
    async def shell(self, command: str) -> ToolResult:
        """Run the user's own command in the workspace, and tell the model of it."""

    @abstractmethod
    async def command(self, name: str, arguments: str = "") -> str | None:
        """Run an extension's command, or prompt with a template. Gives any text to show."""

    @abstractmethod
    async def compact(self, instructions: str | None = None) -> Entry: ...

    @abstractmethod
    async def navigate(self, entry: str, *, summarize: bool = False) -> Status:
        """Move the leaf to `entry`; for a user's message, to just before it."""

    @abstractmethod
    async def fork(self, entry: str | None = None, *, name: str | None = None) -> "Session":
        """Copy the path to `entry`, or to the leaf, into a new session."""

    @abstractmethod
    async def label(self, entry: str, label: str | None) -> None: ...

    @abstractmethod
    async def rename(self, name: str | None) -> None: ...

    @abstractmethod
    async def reload(self) -> list[str]:
        """Read settings, resources and extensions again. Gives the notices."""

    @abstractmethod
    async def set_mcp(self, name: str, server: McpSettings | None) -> list[str]:
        """Add a tool server, or remove it with None. Gives the names of its tools."""

    @abstractmethod
    async def entries(self, *, branch: bool = False) -> list[Entry]:
        """The whole tree in the order of storing, or only the path to the leaf."""

    @abstractmethod
    def events(self, *, after: int | None = None) -> AsyncGenerator[Event]:
        """Stored events past `after` (None: from now), the open reply so far, then all that come.

        It never slows a turn. It ends when the session closes, or the reader is too far behind.
        """

    @abstractmethod
    def subscribe(self, observer: Observer) -> Callable[[], None]:
        """Call `observer` with every event from now on. Gives the function that stops that."""

    @abstractmethod
    async def close(self) -> None:
        """Abort, end the agent, and let go of the session. It can be resumed."""


class Runtime(ABC):
    """Sessions are named by id, unique id prefix or name."""

    @abstractmethod
    async def create(
        self,
        cwd: str | PathLike[str] = ".",
        *,
        name: str | None = None,
        policy: Mapping[str, Any] | None = None,
        **config: Any,
    ) -> Session: ...

    @abstractmethod
    async def resume(self, session: str) -> Session:
        """Take the session, or reach it through the process that has it."""

    @abstractmethod
    async def restore(
        self, cwd: str, entries: Sequence[Entry], leaf: str | None, *, name: str | None = None
    ) -> Status:
        """Make a session of an imported tree, at no wider a permission than the default."""

    @abstractmethod
    async def status(self, session: str) -> Status: ...

    @abstractmethod
    async def sessions(
        self, *, cwd: str | None = None, after: str | None = None, limit: int = 100
    ) -> Page[Status]: ...

    @abstractmethod
    async def entries(
        self, session: str, *, after: str | None = None, limit: int = 1000
    ) -> Page[Entry]: ...

    @abstractmethod
    async def branch(self, session: str) -> list[Entry]:
        """The path to the leaf."""

    @abstractmethod
    async def history(
        self, session: str, *, before: str | None = None, limit: int = 300
    ) -> History:
        """The newest `limit` events along that path or a few more, or those before an entry."""

    @abstractmethod
    async def fork(
        self, session: str, entry: str | None = None, *, name: str | None = None
    ) -> Status:
        """Like `Session.fork`, but it opens neither session."""

    @abstractmethod
    async def delete(self, session: str) -> None: ...

    @abstractmethod
    async def agents(self) -> list[AgentInfo]: ...

    @abstractmethod
    async def models(self, agent: str = NATIVE, *, refresh: bool = False) -> ModelList: ...
