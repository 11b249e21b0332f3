"""The settings in force: the user's, under a trusted project's."""

from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from midturn.settings.home import Home
from midturn.settings.parse import Table, parse, read_text
from midturn.settings.schema import Settings
from midturn.settings.tighten import only_tightening
from midturn.settings.trust import is_trusted, project_folder


class Loaded(Struct, frozen=True):
    settings: Settings
    notices: list[str]
    trusted: bool  # the project's own files may be loaded: its `.midturn`, and its agents' too


def load_settings(home: Home, project: Path | None) -> Loaded:
    """`project` is the working folder. Raises `InvalidInput` for a broken file."""
    table, user = _parsed(read_text(path := home.settings), path)
    folder = project_folder(project, home) if project else None
    if folder is None:
        return Loaded(user, [], trusted=project is not None and is_trusted(home, project))
    if not is_trusted(home, folder):
        notice = (
            f"{folder} is not trusted, so its settings, skills and code are not loaded; "
            f"to load them, run `midturn trust` in {folder.parent}"
        )
        return Loaded(user, [notice], trusted=False)
    file = folder / "settings.toml"
    own = parse(read_text(file), file)
    notices = [
        f"{file}: {key} is ignored, since a project can only tighten the permission"
        for key in only_tightening(own, user)
    ]
    return Loaded(msgspec.convert(merged(table, own), Settings), notices, trusted=True)


@lru_cache(maxsize=1)
def _parsed(text: str, path: Path) -> tuple[Table, Settings]:
    """Each new session reads the user's file, which has seldom changed."""
    table = parse(text, path)
    return table, msgspec.convert(table, Settings) if table else Settings()


def merged(under: Table, over: Table) -> Table:
    """Tables merge; any other value replaces."""
    return under | {
        key: merged(under[key], value)
        if isinstance(value, dict) and isinstance(under.get(key), dict)
        else value
        for key, value in over.items()
    }
