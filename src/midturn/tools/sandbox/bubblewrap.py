"""Walls as the arguments of bubblewrap, on Linux."""

import os
from pathlib import Path
from typing import Literal

from midturn.tools.git import resolved
from midturn.tools.sandbox.guard import is_free
from midturn.tools.sandbox.walls import Walls
from midturn.tools.workspace import Workspace

Layer = Literal["writable", "readable", "protected", "hidden", "replaced"]

# Root would otherwise keep the capability to take the mounts away.
COMMON = ("--die-with-parent", "--unshare-user-try", "--unshare-pid", "--cap-drop", "ALL")
ENCLOSED = ("--unshare-net", "--unshare-ipc", "--ro-bind", "/", "/")
OWN_KERNEL_FILES = ("--dev", "/dev", "--proc", "/proc")

_ROOT, _TMP, _RUN = Path("/"), Path("/tmp"), Path("/run")
_PROGRAMS_IN_RUN = (_RUN / "current-system", _RUN / "opengl-driver")  # on NixOS
_NEEDED_WITHIN: dict[Layer, tuple[Layer, ...]] = {
    "readable": ("replaced",),
    "writable": ("replaced", "readable", "writable"),
    "protected": ("writable",),
    "hidden": ("readable", "writable", "protected"),
}


def arguments(walls: Walls, workspace: Workspace) -> list[str]:
    mounts = _Mounts(workspace)
    wanted: dict[Path, Layer] = dict.fromkeys(walls.readable, "readable")
    wanted |= dict.fromkeys(walls.writable, "writable")
    hidden = walls.hidden
    if walls.open:
        mounts.add(_ROOT, "writable", "--dev-bind", "/", "/", "--proc", "/proc")
    else:
        # A workspace in /tmp is seen among its real neighbours, where a stray write fails.
        tops = [Path(*path.parts[:3]) for path in wanted if _TMP in path.parents]
        for path in (*tops, *_PROGRAMS_IN_RUN):
            wanted.setdefault(path, "readable")
        hidden = [*hidden, *_bound_sockets()]
        mounts.add(_ROOT, "readable", *ENCLOSED)
        if wanted.pop(_ROOT, None) == "writable":
            mounts.add(_ROOT, "writable", "--bind", "/", "/")
        mounts.add(Path("/dev"), "replaced", *OWN_KERNEL_FILES)
        mounts.add(_TMP, "replaced", "--bind", workspace.temporary, _TMP)
        if _RUN.is_dir():
            mounts.add(_RUN, "replaced", "--tmpfs", _RUN)
    for path in walls.watched:  # the way to it must stay as it is
        wanted.setdefault(next(filter(Path.is_dir, path.parents)), "writable")
    wanted |= dict.fromkeys(walls.protected, "protected")
    wanted |= dict.fromkeys(hidden, "hidden")
    for path in sorted(filter(os.path.exists, wanted), key=lambda path: len(path.parts)):
        mounts.mount(path, wanted[path])
    return [*COMMON, *mounts.arguments, *mounts.last, "--chdir", str(workspace.root), "--"]


class _Mounts:
    """Takes outer paths before inner ones."""

    def __init__(self, workspace: Workspace) -> None:
        self.arguments: list[str] = []
        self.last: list[str] = []
        self._layers: dict[Path, Layer] = {}
        self._always = (workspace.skills, workspace.scratch)
        self._blank = workspace.scratch_folder("blank")
        self._empty = workspace.scratch / "empty"
        self._empty.touch()
        ignore = self._blank / ".gitignore"  # or `git clean` and `git stash -u` fail on it
        if not ignore.exists():
            ignore.write_text("*\n")

    def add(self, path: Path, layer: Layer, *arguments: str | Path) -> None:
        self._layers[path] = layer
        self.arguments += map(str, arguments)

    def mount(self, path: Path, layer: Layer) -> None:
        outer = next(above for above in (path, *path.parents) if above in self._layers)
        around = self._layers[outer]
        if around not in _NEEDED_WITHIN[layer] and path not in self._always:
            return
        if around == "writable":
            # A mount point cannot be renamed, but a folder above it can, unless it is one too.
            for above in reversed(path.parents):
                if outer in above.parents:
                    self.add(above, "writable", "--bind", above, above)
        if layer == "writable":
            self.add(path, layer, "--bind", path, path)
        elif layer != "hidden":
            blank = is_free(path) and path.is_dir() and not any(path.iterdir())
            self.add(path, layer, "--ro-bind", self._blank if blank else path, path)
        elif path.is_dir():
            self.add(path, layer, "--tmpfs", path)
            self.last += ["--remount-ro", str(path)]
        else:
            self.add(path, layer, "--ro-bind", self._empty, path)


def _bound_sockets() -> set[Path]:
    """The machine's Unix sockets. A read-only mount would not keep a command from using one."""
    table = os.fsdecode(Path("/proc/net/unix").read_bytes())
    names = {row.partition(" /")[2] for row in table.split("\n")}
    paths = {resolved(Path("/", name)) for name in names if name and os.path.exists(f"/{name}")}  # noqa: PTH110
    return set(filter(Path.is_socket, paths))
