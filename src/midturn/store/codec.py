"""Stored values as JSON, with each decoder built when it is first needed."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import msgspec

from midturn.core.errors import StoreError

_encoder = msgspec.json.Encoder()
_decoder = cache(msgspec.json.Decoder)


def encode(value: object) -> bytes:
    try:
        return _encoder.encode(value)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise StoreError(f"cannot store a value that is not JSON: {error}") from error


def decode(rows: Sequence[Any], kind: Any) -> list[Any]:
    """The first column of each row."""
    read = _decoder(kind).decode
    try:
        return [read(row[0]) for row in rows]
    except (msgspec.DecodeError, UnicodeError, TypeError) as error:
        raise StoreError(f"the store is damaged: a record cannot be read ({error})") from error
