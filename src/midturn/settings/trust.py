"""Where a project's own files are, and whether the user trusts them."""

import os
from pathlib import Path

from midturn.core.errors import InvalidInput
from midturn.settings.files import write_private
from midturn.settings.home import Home

PROJECT_FOLDER = ".midturn"


def up_to_root(cwd: Path) -> list[Path]:
    """From `cwd` up to its repository's root. Outside a repository, `cwd` alone."""
    folders = [os.path.realpath(cwd)]  # as text: `Path` would double the cost of a new session
    while not os.path.lexists(f"{folders[-1]}/.git"):
        if folders[-1] == "/":
            return [Path(folders[0])]
        folders.append(folders[-1].rpartition("/")[0] or "/")
    return [*map(Path, folders)]


def project_folder(cwd: Path, home: Home) -> Path | None:
    """The nearest `.midturn` that is a project's, and not the user's own."""
    for folder in up_to_root(cwd):
        found = folder / PROJECT_FOLDER
        if (
            os.path.isdir(found)  # noqa: PTH112 (never raises)
            and folder != Path.home().resolve()
            and found.resolve() != home.config.resolve()
        ):
            return found
    return None


def project_root(home: Home, folder: Path) -> Path:
    """What trusting `folder` trusts: the holder of its `.midturn`, else its repository."""
    if folder.name == PROJECT_FOLDER:
        folder = folder.parent
    found = project_folder(folder, home)
    return found.parent if found else up_to_root(folder)[-1]


def is_trusted(home: Home, folder: Path) -> bool:
    return _mark(home, project_root(home, folder)).exists()


def set_trust(home: Home, folder: Path, trusted: bool) -> None:
    """Trust covers one project, and not the repositories that are cloned inside it."""
    if trusted and not folder.is_dir():
        raise InvalidInput(f"{folder} is not a folder")
    root = project_root(home, folder)
    mark = _mark(home, root)
    try:
        if trusted:
            write_private(mark, os.fsencode(root) + b"\n")
        else:
            mark.unlink(missing_ok=True)
    except OSError as error:
        raise InvalidInput(f"{mark}: {error.strerror or error}") from error


def _mark(home: Home, root: Path) -> Path:
    """One file a project, so that changes need no lock."""
    from hashlib import sha256

    return home.data / "trusted" / sha256(os.fsencode(root)).hexdigest()
