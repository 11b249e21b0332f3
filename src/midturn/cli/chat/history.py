"""What was typed before, in a file that only its owner can read."""

import os
from collections.abc import Iterable
from contextlib import suppress

import msgspec
from prompt_toolkit.history import History

from midturn.core.messages import well_formed
from midturn.settings.home import Home, private_folder

READ_BYTES = 2**20  # of the file's end
LONGEST = 2**16  # characters; more is a paste, and the session has it


class InputHistory(History):
    """One JSON string a line. A history that cannot be kept is no reason to stop."""

    def __init__(self) -> None:
        super().__init__()
        self._path = Home.find(os.environ).data / "history"

    def load_history_strings(self) -> Iterable[str]:
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - READ_BYTES, 0))
            for line in reversed(file.read().splitlines()):
                with suppress(ValueError):
                    yield msgspec.json.decode(line, type=str)

    def store_string(self, string: str) -> None:
        if len(string) > LONGEST:
            return
        with suppress(OSError):
            private_folder(self._path.parent)
            self._path.touch(mode=0o600)
            with self._path.open("ab") as file:
                file.write(msgspec.json.encode(well_formed(string)) + b"\n")
