"""A session's folder, and how far the reading or writing of a path reaches from it."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from midturn.core.messages import well_formed
from midturn.core.permission import Action, Reach
from midturn.settings.home import Home, private_folder
from midturn.settings.schema import SandboxSettings
from midturn.tools import places
from midturn.tools.git import Repository, expanded, resolved
from midturn.tools.programs import trusted_path

PROCESS_MEMORY = r"/proc/(?:\d+|kcore)/"  # a process's environment holds the keys
_IN_NO_NAME = r"[\0\ud800-\udc7f\udd00-\udfff]"  # the system refuses even to look for these
_SECRET = "it is one of midturn's own files, or may hold credentials"


class Workspace:
    def __init__(
        self,
        root: Path,
        *,
        session_id: str,
        home: Home,
        environ: Mapping[str, str],
        settings: SandboxSettings,
        key_variables: frozenset[str],
    ) -> None:
        self.root = resolved(root)
        self.session_id = session_id
        self.home = home
        self.environ = environ
        self.settings = settings
        self.key_variables = key_variables

    @cached_property
    def own_secrets(self) -> tuple[Path, ...]:
        """What even a command that may leave the sandbox does not get."""
        keys = (f"~/{name}" for name in places.MODEL_KEYS)
        return self._resolve_all((*map(str, self.home.folders), *keys, *self.settings.secrets))

    @cached_property
    def secrets(self) -> tuple[Path, ...]:
        """What cannot be read below `full`, except for `skills`."""
        return self.own_secrets + self._resolve_all(f"~/{name}" for name in places.CREDENTIALS)

    @cached_property
    def folded_secrets(self) -> tuple[str, ...]:
        """Each ends in a slash. A file system may ignore letter case, so these do."""
        return tuple(f"{path}".casefold().rstrip("/") + "/" for path in self.secrets)

    @cached_property
    def skills(self) -> Path:
        return resolved(self.home.config) / "skills"

    @cached_property
    def writable(self) -> tuple[Path, ...]:
        """The folders that count as the workspace."""
        return self._resolve_all((".", *self.settings.writable))

    @cached_property
    def scratch(self) -> Path:
        """The same folder after a crash, so that a resumed session finds it and removes it."""
        from hashlib import sha256

        digest = sha256(os.fsencode(f"{self.home.data}\0{self.session_id}")).hexdigest()
        return resolved(Path(self.environ.get("TMPDIR") or "/tmp")) / f"midturn-{digest[:16]}"

    @property
    def temporary(self) -> Path:
        """What sandboxed commands have as /tmp."""
        return self.scratch / "tmp"

    @property
    def set_aside(self) -> Path:
        """Where things go that a command put at a protected path."""
        return self.home.cache / "set-aside"

    @cached_property
    def trusted_environ(self) -> dict[str, str]:
        """For finding and running midturn's own helpers."""
        path = trusted_path(self.environ.get("PATH", os.defpath), self.writable)
        return {**self.environ, "PATH": path}

    def scratch_folder(self, name: str) -> Path:
        return private_folder(private_folder(self.scratch) / name)

    def keyless_environ(self) -> dict[str, str]:
        """The environment without the providers' keys, under any name, or midturn's variables."""
        keys = {self.environ[name] for name in self.key_variables if self.environ.get(name)}
        return {
            name: value
            for name, value in self.environ.items()
            if name not in self.key_variables
            and not name.startswith("MIDTURN_")
            and not (value in keys and len(value) >= 8)
        }

    def locate(self, path: str) -> Path:
        """`path` made absolute, with its symlinks left as they are."""
        return expanded(path, self.root, self.environ)

    def is_secret(self, resolved_path: str) -> bool:
        folded = f"{resolved_path}/".casefold()
        if folded.startswith(self.folded_secrets):
            return not f"{resolved_path}/".startswith(f"{self.skills}/")
        return folded.startswith("/proc/") and bool(re.match(PROCESS_MEMORY, folded))

    def reading(self, path: str, verb: str = "read") -> Action:
        target = self._resolve(path)
        if self.is_secret(target):
            return self._action("secret", verb, target, _SECRET)
        return self._action("read", verb, target)

    def searching(self, path: str) -> Action:
        """For an agent's own search, which cannot be made to pass over the secrets in a folder."""
        action = self.reading(path, "search")
        if any(
            secret.is_relative_to(str(action.path)) and secret.exists() for secret in self.secrets
        ):
            return Action("secret", action.summary, "the folder holds credentials", action.path)
        return action

    def writing(self, path: str, verb: str = "write") -> Action:
        target = self._resolve(path)
        real = Path(target)
        foreign_skill = real.is_relative_to(self.skills) and not self.root.is_relative_to(
            self.skills
        )
        if foreign_skill or self.is_secret(target):
            return self._action("secret", verb, target, _SECRET)
        why = self._why_beyond(real)
        return self._action("beyond" if why else "edit", verb, target, why)

    def protected(self) -> dict[Path, str | None]:
        """The config of agents, of the user's shell and of git, as in `Repository.controls`."""
        found: dict[Path, str | None] = dict.fromkeys(
            [folder / name for folder in self.writable for name in places.AGENT_CONFIG]
        )
        # Without a repository, `.git` must not become one: neither a new one nor a damaged one.
        found |= {folder / ".git": None for folder in self.writable if not Repository.at(folder)}
        for repository in set(filter(None, map(Repository.around, self.writable))):
            found |= repository.controls(self.trusted_environ)
        return found

    def user_config(self) -> list[Path]:
        names = (*places.USER_CONFIG, *places.MODEL_KEYS, *places.CREDENTIALS)
        return [self.locate(f"~/{name}") for name in names]

    def shown(self, path: str) -> str:
        """A resolved path, as short as it can be said."""
        root = str(self.root)
        return "." if path == root else well_formed(path.removeprefix(f"{root}/"))

    def close(self) -> None:
        """Remove the session's scratch folder."""
        if not self.scratch.is_dir():
            return
        import shutil

        for _, folders, _, parent in os.fwalk(self.scratch):
            for name in folders:  # a command may have left folders that cannot be emptied
                if not os.access(name, os.R_OK | os.W_OK | os.X_OK, dir_fd=parent):
                    _open_up(name, parent)
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _why_beyond(self, target: Path) -> str:
        if target.is_relative_to(self.temporary):
            return ""
        inside = [folder for folder in self.writable if target.is_relative_to(folder)]
        if not inside:
            return "it is outside the workspace"
        names = {part.casefold() for part in target.relative_to(max(inside)).parts}
        if ".git" in names:
            return "it is one of git's own files"
        if names.intersection(places.AGENT_CONFIG):
            return "it configures a coding agent"
        protected = [*self.protected(), *self.user_config()]
        nested = Repository.around(target.parent)
        if nested and nested.top != self.root and nested.top.is_relative_to(self.root):
            protected += nested.controls(self.trusted_environ)
        folded = f"{target}/".casefold()
        if any(folded.startswith(f"{resolved(path)}/".casefold()) for path in protected):
            return "it configures git, a coding agent or the shell"
        return ""

    def _resolve(self, path: str) -> str:
        if not path.isprintable():
            path = re.sub(_IN_NO_NAME, "\ufffd", path)
        absolute = self.locate(path) if path.startswith("~") else os.path.join(self.root, path)  # noqa: PTH118
        real = os.path.realpath(absolute)
        # At a loop of symlinks `realpath` gives up, and a `..` can then lead to one more symlink.
        return os.path.realpath(real) if ".." in path else real

    def _resolve_all(self, paths: Iterable[str]) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(Path(self._resolve(path)) for path in paths))

    def _action(self, reach: Reach, verb: str, target: str, why: str = "") -> Action:
        return Action(reach, f"{verb} {self.shown(target)}", why, target)


def _open_up(name: str, parent: int) -> None:
    import stat

    if stat.S_ISDIR(os.lstat(name, dir_fd=parent).st_mode):
        os.chmod(name, 0o700, dir_fd=parent)
