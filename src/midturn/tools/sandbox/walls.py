"""What one command may touch, whichever program enforces it."""

import os
from collections import deque
from itertools import islice
from pathlib import Path
from typing import Literal

from msgspec import Struct

from midturn.tools import places
from midturn.tools.git import Repository, resolved
from midturn.tools.workspace import Workspace

Confinement = Literal["read-only", "workspace", "open"]

# The search for config below the top of the workspace, which precedes each command.
MAX_DEPTH = 3
MAX_ENTRIES = 4000
MAX_NESTED = 64
_NOT_SEARCHED = frozenset(("node_modules", "__pycache__", "site-packages", "target"))


class Walls(Struct, kw_only=True):
    """Every path is resolved. Where one is within another, the inner one decides."""

    open: bool  # the network, and the disk apart from what is named here
    writable: list[Path] = []
    readable: list[Path] = []  # though it may be in a folder that the sandbox replaces
    protected: dict[Path, str | None] = {}  # as in `Repository.controls`; they may not exist
    hidden: list[Path] = []
    watched: dict[Path, str | None] = {}  # symlinks with their targets; None for a missing path


def walls_for(workspace: Workspace, confinement: Confinement) -> Walls:
    if confinement == "open":
        return Walls(open=True, readable=[workspace.skills], hidden=[*workspace.own_secrets])
    folders = [*workspace.writable]
    for repository in filter(None, map(Repository.around, workspace.writable)):
        folders += repository.data(workspace.trusted_environ)
    walls = Walls(
        open=False,
        writable=[workspace.temporary],
        readable=[workspace.skills, workspace.scratch],
        hidden=[*workspace.secrets],
    )
    if (user := resolved(workspace.locate("~"))) != Path("/tmp"):  # as it is in some containers
        walls.readable.append(user)
    if active := workspace.environ.get("VIRTUAL_ENV"):  # it may be in /tmp
        walls.readable.append(resolved(workspace.locate(active)))
    if confinement == "read-only":
        walls.readable += folders
        return walls
    walls.writable += folders
    for path, content in (workspace.protected() | _nested(workspace)).items():
        # A placeholder with a plain name would show in every `ls`, and be caught by every `*`.
        conspicuous = path.parent in workspace.writable and not path.name.startswith(".")
        _protect(walls, path, content, may_hold=not conspicuous)
    for path in workspace.user_config():
        _protect(walls, path, None, may_hold=False)
    return walls


def _protect(walls: Walls, path: Path, content: str | None, *, may_hold: bool) -> None:
    def writable(path: Path) -> bool:
        return any(
            f"{path}/".startswith(f"{folder}".rstrip("/") + "/") for folder in walls.writable
        )

    real = resolved(path)
    if real != path:
        for link in filter(os.path.islink, (path, *path.parents)):
            if writable(place := resolved(link.parent) / link.name):
                walls.watched[place] = os.readlink(place)  # noqa: PTH115
    if not writable(real) or os.path.islink(real):  # noqa: PTH114
        return
    if may_hold or os.path.lexists(real):
        while not os.path.lexists(real.parent):
            real, content = real.parent, None
        walls.protected[real if real.parent.is_dir() else real.parent] = content
    else:
        walls.watched[real] = None


def _nested(workspace: Workspace) -> dict[Path, str | None]:
    """The config and the repositories that exist near the top of the workspace's subfolders."""
    found: list[Path] = []
    waiting = deque((str(folder), 0) for folder in workspace.writable)
    budget = MAX_ENTRIES
    while waiting and budget > 0:
        folder, depth = waiting.popleft()
        try:
            with os.scandir(folder) as listing:
                entries = list(islice(listing, MAX_ENTRIES // 4))
        except OSError:
            continue
        budget -= len(entries) + 5
        for entry in entries:
            if entry.name == ".git" or entry.name in places.AGENT_CONFIG:
                found += [Path(entry.path)] if depth else []
            elif depth < MAX_DEPTH and entry.is_dir(follow_symlinks=False):
                plain = not entry.name.startswith(".") and entry.name not in _NOT_SEARCHED
                waiting += [(entry.path, depth + 1)] if plain else []
    protected: dict[Path, str | None] = {}
    for path in found[:MAX_NESTED]:
        repository = path.name == ".git" and Repository.at(path.parent)
        protected |= repository.controls(workspace.trusted_environ) if repository else {path: None}
    return protected
