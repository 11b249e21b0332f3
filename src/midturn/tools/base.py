"""What a tool is."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from msgspec import Struct

from midturn.core.messages import Content, Usage
from midturn.core.permission import Action, Permission
from midturn.core.resources import ToolSpec
from midturn.tools.workspace import Workspace


class ToolError(Exception):
    """A failure that the model should read, and can act on."""


class ToolOutput(Struct, frozen=True):
    content: Content
    is_error: bool = False
    details: dict[str, Any] | None = None
    usage: Usage | None = None
    terminate: bool = False


class ToolContext(Struct, frozen=True):
    """What one authorised call runs with."""

    id: str  # the same after a crash, so that an outside effect can be made idempotent
    workspace: Workspace
    permission: Permission  # under which it was authorised
    action: Action  # as it was authorised
    progress: Callable[[str], Awaitable[None]]


class Tool(Protocol):
    @property
    def spec(self) -> ToolSpec: ...

    @property
    def group(self) -> str | None:
        """Neighbouring calls of one group run at the same time. None: this tool runs alone."""

    async def assess(self, arguments: dict[str, Any], workspace: Workspace) -> Action:
        """Check the arguments and say what the call would do, without doing it."""

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolOutput:
        """Do it. When cancelled, end everything that it started."""
