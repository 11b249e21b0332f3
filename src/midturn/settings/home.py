"""Where the user's files are."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

MAX_SOCKET_FOLDER = 80  # bytes; a Unix socket's whole path must fit in about 104


class Home(Struct, frozen=True):
    config: Path  # settings, extensions, skills and templates
    data: Path  # the database and the token
    cache: Path

    @classmethod
    def find(cls, environ: Mapping[str, str]) -> "Home":
        if folder := environ.get("MIDTURN_HOME"):
            return cls.at(Path(folder))
        from platformdirs import PlatformDirs

        usual = PlatformDirs("midturn")
        return cls(usual.user_config_path, usual.user_data_path, usual.user_cache_path)

    @classmethod
    def at(cls, folder: Path) -> "Home":
        folder = folder.expanduser().resolve()
        return cls(folder, folder, folder / "cache")

    @property
    def settings(self) -> Path:
        return self.config / "settings.toml"

    @property
    def database(self) -> Path:
        return self.data / "sessions.db"

    @property
    def token(self) -> Path:
        return self.data / "token"

    @property
    def sockets(self) -> Path:
        folder = self.data / "run"
        if len(os.fsencode(folder)) <= MAX_SOCKET_FOLDER:
            return folder
        return Path(f"/tmp/midturn-run-{os.getuid()}")

    @property
    def folders(self) -> tuple[Path, ...]:
        return tuple({self.config, self.data, self.cache, self.sockets})


def private_folder(folder: Path) -> Path:
    """Make `folder` if need be, for its owner only."""
    if not folder.parent.exists():
        private_folder(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() and os.getuid() != 0:
        raise PermissionError(f"{folder} belongs to another user")
    if status.st_mode & 0o077:
        folder.chmod(0o700)
    return folder
