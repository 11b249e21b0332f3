"""Saving the user's defaults into their settings file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from midturn.core.config import KEYS, OPTION
from midturn.core.errors import InvalidInput, StoreError
from midturn.settings.files import write_private
from midturn.settings.home import Home, private_folder
from midturn.settings.parse import parse, read_text
from midturn.settings.schema import Defaults

LOCK_SECONDS = 30


def save_defaults(home: Home, values: Mapping[str, Any]) -> None:
    """Set these keys of `[defaults]`, and leave the rest of the file as it is. None removes one."""
    from filelock import FileLock

    from midturn.settings.faults import mend

    for key in values:
        if key not in KEYS and not (key.startswith(OPTION) and key != OPTION):
            raise InvalidInput.unknown("default", key, (*KEYS, f"{OPTION}KEY"))
    plain = {key: value for key, value in values.items() if key in KEYS and value is not None}
    values = {**values, **mend(plain, Defaults, ("defaults",))}
    try:
        lock = private_folder(home.config) / ".settings.lock"
        with FileLock(lock, timeout=LOCK_SECONDS, mode=0o600):
            text = read_text(home.settings)
            parse(text, home.settings)
            if (edited := _edited(text, values, home.settings)) != text:
                write_private(home.settings.resolve(), edited.encode())
    except OSError as error:
        raise StoreError(f"cannot save {home.settings}: {error.strerror or error}") from error


def _edited(text: str, values: Mapping[str, Any], path: Path) -> str:
    import tomlkit

    windows = "\r\n" in text
    document = tomlkit.parse(text.replace("\r\n", "\n"))
    for key, value in values.items():
        keys = ["options", key.removeprefix(OPTION)] if key.startswith(OPTION) else [key]
        try:
            _set(document, ["defaults", *keys], value)
        except tomlkit.exceptions.ConvertError as error:
            raise InvalidInput(f"{key} cannot be written as TOML: {error}") from error
    edited = tomlkit.dumps(document)
    parse(edited, path)  # what is saved must load
    return edited.replace("\n", "\r\n") if windows else edited


def _set(table: Any, keys: list[str], value: Any) -> None:
    key, *inner = keys
    if inner and key in table:
        _set(table[key], inner, value)
    elif value is not None:
        for name in reversed(inner):
            value = {name: value}
        table[key] = value
    elif key in table:
        del table[key]
