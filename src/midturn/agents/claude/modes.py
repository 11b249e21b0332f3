"""What each permission comes to in Claude Code's own modes."""

from collections.abc import Iterator

from msgspec import Struct

from midturn.core.errors import InvalidInput
from midturn.core.events import ConfigDrifted, Notice
from midturn.core.permission import Permission
from midturn.process.connection import Connection
from midturn.tools.sandbox.walls import Confinement


class Mode(Struct, frozen=True):
    name: str  # Claude's own
    sandbox: Confinement | None
    asks_for_network: bool = False


# Our gate judges every call, so Claude's mode only has to be no wider. Its `plan` is not
# read-only, and its `auto` leaves the decision to a classifier.
MODES: dict[Permission, Mode] = {
    "read-only": Mode("default", "read-only"),
    "ask": Mode("default", "workspace", asks_for_network=True),
    "workspace": Mode("acceptEdits", "workspace", asks_for_network=True),
    "auto": Mode("acceptEdits", "workspace"),
    "full": Mode("bypassPermissions", None),
}
# What a mode that Claude enters by itself amounts to.
_MEANINGS: dict[str, Permission] = {
    "plan": "read-only",
    "dontAsk": "read-only",
    "default": "ask",
    "acceptEdits": "workspace",
    "bypassPermissions": "full",
}


class OwnMode:
    """The mode that Claude is in, which it may also change by itself."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.name = "default"  # as last set or reported
        self._setting = 0  # requests that are open

    async def set(self, permission: Permission) -> None:
        """Raises `InvalidInput` unless Claude reads it back."""
        wanted = MODES[permission].name
        self._setting += 1
        try:
            answer = await self._connection.request("set_permission_mode", {"mode": wanted})
        finally:
            self._setting -= 1
        self.name = answer["mode"]
        if self.name != wanted:
            raise InvalidInput(f"Claude Code is in its mode {self.name}, not {wanted}")

    def observe(self, name: str, expected: Permission) -> Iterator[Notice | ConfigDrifted]:
        """What is to be said of Claude's report that it is in the mode `name`."""
        if name != self.name and not self._setting:
            self.name = name
            yield Notice("agent_mode", f"Claude Code went into its mode {name} by itself")
            actual = _MEANINGS.get(name, name)
            if name != MODES[expected].name and actual != expected:
                yield ConfigDrifted("permission", expected, actual)
