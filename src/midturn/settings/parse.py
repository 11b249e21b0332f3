"""One settings file, from its bytes to a checked table."""

from pathlib import Path
from typing import Any

import msgspec

from midturn.core.errors import InvalidInput
from midturn.settings.files import read_start
from midturn.settings.schema import Settings

MAX_BYTES = 1 << 20

Table = dict[str, Any]


def read_text(path: Path) -> str:
    """The file's text, with its line endings as they are. A missing file is empty."""
    try:
        content = read_start(path, MAX_BYTES + 1) or b""
        if len(content) > MAX_BYTES:
            raise InvalidInput(f"{path}: a settings file can be at most 1 MiB")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"{path}, line {line}: this is not UTF-8; save it as UTF-8") from error


def parse(text: str, path: Path) -> Table:
    """What the text says, as a table that converts to `Settings`."""
    if not text:
        return {}
    import tomllib

    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        from midturn.settings.faults import syntax_fault

        raise InvalidInput(f"{path}, {syntax_fault(error, text)}") from error
    except (RecursionError, ValueError) as error:
        raise InvalidInput(f"{path}: a value is too long, or nested too deeply") from error
    try:
        msgspec.convert(table, Settings)
    except msgspec.ValidationError:
        from midturn.settings.faults import Fault, line_of, mend

        try:
            table = mend(table, Settings)
        except Fault as fault:
            where = f"{path}, line {line_of(fault.keys, text)}"
            raise InvalidInput(f"{where}: {fault}", fault.choices) from None
    return table
