"""The programs that midturn runs outside the sandbox, where no command can have planted them."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

_PYTHON = os.path.realpath(sys.executable)  # not a link in the workspace's virtualenv
_SYSTEM_FOLDERS = ("/bin", "/usr/bin")


def script(file: str) -> list[str]:
    """The command line for a file of this package that needs only the standard library."""
    return [_PYTHON, "-I", "-S", "-Xutf8", "-Wignore", str(Path(__file__).parent / file)]


def trusted_path(path: str, writable: Sequence[Path]) -> str:
    """A search path without the folders that a sandboxed command can write to."""

    def trusted(folder: str) -> bool:
        forms = Path(folder), Path(os.path.realpath(folder))
        inside = any(form.is_relative_to(root) for form in forms for root in writable)
        return folder in _SYSTEM_FOLDERS or (folder.startswith("/") and not inside)

    return os.pathsep.join(filter(trusted, path.split(os.pathsep)))
