"""Where a repository keeps its data, and which of its files can make git run a program."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import Struct

MAX_POINTER = 4096  # bytes
CONFIG_TIMEOUT = 5  # seconds

# What git reads in each of its folders, with content that means the same as no such file.
_OWN_FILES = {"commondir": ".\n", "config.worktree": ""}


class Repository(Struct, frozen=True):
    top: Path  # the working tree
    folder: Path  # this working tree's HEAD and index
    common: Path  # objects, refs, config and hooks

    @classmethod
    def at(cls, top: Path) -> "Repository | None":
        marker = top / ".git"
        folder = _follow(marker, "gitdir:") or resolved(marker)
        if not os.path.lexists(folder / "HEAD"):
            return None
        return cls(top, folder, _follow(folder / "commondir") or folder)

    @classmethod
    def around(cls, folder: Path) -> "Repository | None":
        return next(filter(None, map(cls.at, (folder, *folder.parents))), None)

    def data(self, environ: Mapping[str, str]) -> tuple[Path, ...]:
        """What a commit writes to. A `.git` file can name any folder, which must point back."""
        marker = self.top / ".git"
        if self.folder.parent == self.common / "worktrees":
            return (self.common,) if _follow(self.folder / "gitdir") == marker else ()
        own = self.folder == marker or _working_tree(self.folder, environ) == self.top
        return (self.folder,) if own else ()

    def controls(self, environ: Mapping[str, str]) -> dict[Path, str | None]:
        """Its hooks and config, each with harmless content for a file, or None for a folder."""
        found: dict[Path, str | None] = {}
        if self.folder != self.top / ".git":
            found[self.top / ".git"] = None
        for common in (self.common, *_submodules(self.common)):
            top = self.top if common == self.common else _working_tree(common, environ)
            found |= {common / "config": "", common / "hooks": None}
            linked = _folders(common / "worktrees")
            for folder in (common, *linked):
                found |= {folder / name: content for name, content in _OWN_FILES.items()}
            markers = [_follow(folder / "gitdir") for folder in linked]
            markers.append(top / ".git" if top else None)
            found |= {marker: None for marker in markers if marker and marker.is_file()}
            hooks = [common / "hooks"]
            own = self.folder if common == self.common else common
            for origin, key, value in _config(own, environ):
                if key == "core.hookspath" and top and value:
                    hooks.append(expanded(value, top, environ))
                elif key.startswith("include") and key.endswith(".path"):
                    found[expanded(value, origin.parent, environ)] = ""
            for folder in hooks:
                found[folder] = None
                found |= {hook: None for hook in _entries(folder) if hook.is_symlink()}
        return found


def resolved(path: Path) -> Path:
    """Unlike `Path.resolve`, this takes a loop of symlinks as it is."""
    return Path(os.path.realpath(path))


def expanded(path: str, base: Path, environ: Mapping[str, str]) -> Path:
    """`path` from `base`, with `~` for the home folder that `environ` names."""
    if path == "~" or path.startswith("~/"):
        return Path(environ.get("HOME") or Path.home(), path[2:].lstrip("/"))
    return base / path


def _follow(pointer: Path, prefix: str = "") -> Path | None:
    if not (os.access(pointer, os.R_OK) and pointer.is_file()):
        return None
    with pointer.open("rb") as file:
        text = os.fsdecode(file.read(MAX_POINTER))
    if not text.startswith(prefix) or "\0" in text:
        return None
    return resolved(pointer.parent / text.removeprefix(prefix).strip())


def _entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def _folders(folder: Path) -> list[Path]:
    return [entry for entry in _entries(folder) if entry.is_dir() and not entry.is_symlink()]


def _submodules(common: Path) -> Iterator[Path]:
    waiting = _folders(common / "modules")
    while waiting:
        folder = waiting.pop()
        if (folder / "config").is_file():
            yield folder
            folder /= "modules"
        waiting += _folders(folder)


def _working_tree(folder: Path, environ: Mapping[str, str]) -> Path | None:
    trees = [value for _, key, value in _config(folder, environ) if key == "core.worktree"]
    return resolved(folder / trees[-1]) if trees else None


def _config(folder: Path, environ: Mapping[str, str]) -> list[tuple[Path, str, str]]:
    """The origin, key and value of each setting. `git config` itself runs no other program."""
    import subprocess

    kept = ("HOME", "PATH", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL")
    try:
        listing = subprocess.run(
            ["git", f"--git-dir={folder}", "--work-tree=/", "config", "-lz", "--show-origin"],
            env={name: environ[name] for name in kept if name in environ},
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=CONFIG_TIMEOUT,
        ).stdout
    except (FileNotFoundError, subprocess.TimeoutExpired):
        return []  # a git that is missing or stuck runs no hooks either
    fields = os.fsdecode(listing).split("\0")
    return [
        (Path(origin.removeprefix("file:")), *setting.partition("\n")[::2])
        for origin, setting in zip(fields[::2], fields[1::2], strict=False)
    ]
