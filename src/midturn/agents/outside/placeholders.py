"""Standing in for missing protected paths while an agent's own sandbox has mounts on them."""

from collections.abc import Mapping
from pathlib import Path

from midturn.process.connection import Connection
from midturn.tools.programs import script
from midturn.tools.sandbox.guard import Guard, is_free
from midturn.tools.workspace import Workspace


class Placeholders:
    """An agent makes its own otherwise, which git trips over, or which it leaves behind."""

    def __init__(self, connection: Connection, workspace: Workspace) -> None:
        self._connection, self._workspace = connection, workspace
        self._guards: dict[str, Guard] = {}
        connection.ended.add_done_callback(lambda _: self._finish(*self._guards))

    def put(self, purpose: str, paths: Mapping[Path, str | None]) -> None:
        """Each of `paths` with its text, or None for a folder."""
        if purpose not in self._guards:
            missing = {str(path): text for path, text in paths.items() if is_free(path)}
            self._guards[purpose] = Guard(missing, {}, str(self._workspace.set_aside))
            self._guards[purpose].start(script("sandbox/guard.py"))

    def remove(self, *purposes: str) -> None:
        """All, if none is named. A mount goes with its placeholder, so no command may be left."""
        if not self._connection.closed.done():  # else they go once its commands have
            self._finish(*(purposes or self._guards))

    def _finish(self, *purposes: str) -> None:
        for purpose in purposes:
            if guard := self._guards.pop(purpose, None):
                guard.finish()
