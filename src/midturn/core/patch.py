"""Checks what a caller typed, before any agent is asked about it."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import msgspec

from midturn.core.config import EFFORTS, KEYS, OPTION
from midturn.core.errors import InvalidInput
from midturn.core.permission import PERMISSIONS
from midturn.core.policy import Policy

MAX_ID_LENGTH = 256
MAX_LIST_LENGTH = 1024
MAX_OPTION_BYTES = 64 * 1024
PATCH_KEYS = (*KEYS, "options", "preset")
T = TypeVar("T", bound=str)
_PLAIN_WORDS = {
    "Expected": "expected",
    " | null": "",
    "`object`": "a table",
    "`array`": "a list",
    "`str`": "text",
    "`int`": "a whole number",
    "`float`": "a number",
    "`bool`": "true or false",
    "`bool | array`": "true, false or a list",
    "`bool | str`": "true, false or text",
}


def parse_patch(
    patch: Mapping[str, Any], presets: Mapping[str, Mapping[str, Any]], options: Mapping[str, Any]
) -> dict[str, Any]:
    """A patch as clean values by flat key, with its preset expanded. None resets a key.

    `options` are those that are set now, which `options=None` resets.
    """
    values: dict[str, Any] = {}
    for written, value in patch.items():
        head, dot, tail = str(written).strip().partition(".")
        key = head.lower() + dot + tail
        if key == "preset":
            name = one_of("preset", value, list(presets))
            values = parse_patch(presets[name], {}, options) | values
        elif key == "options":
            given = dict.fromkeys(options) if value is None else value
            if not isinstance(given, Mapping):
                raise InvalidInput("options must be a table of keys and values")
            values |= {_option_key(name): _option(name, item) for name, item in given.items()}
        elif key.startswith(OPTION):
            values[_option_key(tail)] = _option(tail, value)
        elif key in KEYS:
            values[key] = None if value is None else _value(key, value)
        else:
            raise InvalidInput.unknown("key", written, PATCH_KEYS)
    if len(values) > MAX_LIST_LENGTH:
        raise InvalidInput(f"a patch has at most {MAX_LIST_LENGTH} keys")
    return values


def parse_policy(current: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """A session's own policy fields after `values`, of which None removes one."""
    for name in values.keys() - set(Policy.__struct_fields__):
        raise InvalidInput.unknown("policy", name, Policy.__struct_fields__)
    merged = {name: value for name, value in {**current, **values}.items() if value is not None}
    try:
        policy = msgspec.convert(storable("the policy", merged), Policy, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidInput(in_plain_words(error)) from None
    return {name: getattr(policy, name) for name in merged}


def in_plain_words(error: msgspec.ValidationError) -> str:
    """Such as `cost_limit: expected a number, got text`."""
    cause, _, place = str(error).partition(" - at `$.")
    for python, plain in _PLAIN_WORDS.items():
        cause = cause.replace(python, plain)
    return f"{place.removesuffix('`')}: {cause}" if place else cause


def clean_id(what: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InvalidInput(f"{what} must be a text that is not empty")
    if len(value := value.strip()) > MAX_ID_LENGTH:
        raise InvalidInput(f"{what} is longer than {MAX_ID_LENGTH} characters")
    if not value.isprintable():
        raise InvalidInput(f"{what} {value!r} holds a control character")
    return value


def one_of(what: str, value: object, choices: Sequence[T]) -> T:
    """The choice that `value` spells, in any letter case and with `_` or `-`."""
    if value in choices:
        return choices[choices.index(value)]
    for choice in choices:
        if _folded(choice) == _folded(str(value)):
            return choice
    raise InvalidInput.unknown(what, value, choices)


def storable(what: str, value: Any, shape: Any = Any) -> Any:
    """`value` as it will read back from the store. One that would not must never get there."""
    try:
        return msgspec.json.decode(msgspec.json.encode(value), type=shape)
    except (TypeError, ValueError, OverflowError, RecursionError, msgspec.MsgspecError) as error:
        raise InvalidInput(f"{what} cannot be stored as JSON: {error}") from None


def _folded(text: str) -> str:
    return text.strip().casefold().replace("_", "-")


def _value(key: str, value: object) -> Any:
    match key:
        case "effort":
            return one_of(key, value, EFFORTS)
        case "permission":
            return one_of(key, value, PERMISSIONS)
        case "tools":
            return _tool_names(value)
    return clean_id(key, value)


def _tool_names(value: object) -> tuple[str, ...]:
    if isinstance(value, str):
        value = [name for name in value.split(",") if name.strip()]
    if not isinstance(value, list | tuple) or len(value) > MAX_LIST_LENGTH:
        raise InvalidInput(f"tools must be a list of at most {MAX_LIST_LENGTH} names")
    names = tuple(clean_id("a tool's name", name) for name in value)
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise InvalidInput(f"the tool {repeated!r} is named twice")
    return names


def _option_key(name: object) -> str:
    return OPTION + clean_id("an option's name", name)


def _option(name: object, value: Any) -> Any:
    value = storable(f"the option {name!r}", value)
    if len(msgspec.json.encode(value)) > MAX_OPTION_BYTES:
        raise InvalidInput(f"the option {name!r} is larger than {MAX_OPTION_BYTES} bytes")
    return value
