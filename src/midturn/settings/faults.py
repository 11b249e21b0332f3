"""A close look at settings that did not load: mend the letter case, or name the fault."""

import re
import tomllib
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import msgspec

from midturn.core.errors import InvalidInput
from midturn.core.patch import in_plain_words
from midturn.settings.schema import Defaults

Keys = tuple[str, ...]


class Fault(InvalidInput):
    keys: Keys = ()


def mend(value: Any, kind: Any, keys: Keys = ()) -> Any:
    """`value` with its enumerated words in lower case. Raises `Fault` if it is no `kind`."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType) and arguments[1:] == (NoneType,):
        return mend(value, arguments[0], keys)
    if origin is Literal:
        if (word := str(value).strip().lower()) not in arguments:
            raise _at(keys, Fault.unknown(".".join(keys), value, arguments))
        return word
    if origin is tuple and isinstance(value, list | tuple):
        return [mend(item, arguments[0], keys) for item in value]
    if origin is dict and isinstance(value, dict):
        return {
            mend(key, arguments[0], keys): mend(item, arguments[1], (*keys, key))
            for key, item in value.items()
        }
    if isinstance(value, dict) and hasattr(kind, "__struct_fields__"):
        fields = {field.name: field.type for field in msgspec.structs.fields(kind)}
        for key in (key for key in value if key not in fields):
            raise _at((*keys, key), _stray(keys, key, value[key], fields))
        return {key: mend(item, fields[key], (*keys, key)) for key, item in value.items()}
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise _at(keys, Fault(f"{'.'.join(keys)}: {in_plain_words(error)}")) from None
    return value


def _stray(table: Keys, key: str, value: Any, known: Iterable[str]) -> Fault:
    if not table and key in Defaults.__struct_fields__:
        return Fault(f"{key} belongs under a line that says [defaults]")
    if table[2:-1] == ("models",) and key[:1].isdigit() and isinstance(value, dict):
        quoted = f'{".".join(table[:-1])}."{table[-1]}.{key}"'
        return Fault(f"a model's name with a dot needs quotes: [{quoted}]")
    return Fault.unknown(f"[{'.'.join(table)}] key" if table else "table", key, known)


def _at(keys: Keys, fault: Fault) -> Fault:
    fault.keys = keys
    return fault


def syntax_fault(error: tomllib.TOMLDecodeError, text: str) -> str:
    """Its place and cause. It quotes nothing of the line, which may hold a key."""
    cause, _, place = str(error).removesuffix(")").rpartition(" (at ")
    if not (at := re.fullmatch(r"line (\d+), column (\d+)", place)):
        return f"line {text.rstrip().count(chr(10)) + 1}: not valid TOML: {cause}"
    found = text.split("\n")[int(at[1]) - 1][int(at[2]) - 1 :][:1]
    if not found.isascii():  # pasted from a page, and hard to see
        cause += f", at a {unicodedata.name(found, 'special character').lower()}"
    elif found.isalpha() and cause == "Invalid value":
        cause += "; text needs quotes"
    return f"{place}: not valid TOML: {cause}"


def line_of(keys: Keys, text: str) -> int:
    """The line that sets `keys`. tomllib keeps no positions, so find the shortest start with it."""
    lines = [line + "\n" for line in text.split("\n")]

    def is_set_within(count: int) -> bool:
        for end in range(count, len(lines) + 1):  # on to the end of a value of several lines
            with suppress(tomllib.TOMLDecodeError):
                return _has(tomllib.loads("".join(lines[:end])), keys)
        return True

    return bisect_left(range(len(lines)), True, key=is_set_within)


def _has(table: Any, keys: Keys) -> bool:
    return not keys or (keys[0] in table and _has(table[keys[0]], keys[1:]))
