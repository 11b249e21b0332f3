"""Turns the lines of a Pi session into records, saving what can be saved of a damaged one."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

import msgspec
from msgspec import Struct

from midturn.core.errors import InvalidInput
from midturn.transfer import records as pi

MAX_DEPTH = 200
MAX_GLUE_POINTS = 8

_TYPES = [kind.__struct_config__.tag for kind in get_args(pi.Record)]
_RECORD_START = re.compile(rb'\{"type":"(?:%s)"' % "|".join(_TYPES).encode())
_LINK = re.compile(rb'"id": ?"([\w-]+)", ?"parentId": ?(?:null|"([\w-]+)")')
_ESCAPE = re.compile(rb"\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\\\", re.IGNORECASE)
_NO_HEADER = 'not a session file: the first line must be {"type":"session",...}, in UTF-8'
_UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)

_record = msgspec.json.Decoder(pi.Record).decode
_link = msgspec.json.Decoder(pi.Link).decode


class Lost(Struct, frozen=True):
    """A record that cannot be used, with its place in the tree if that could be read."""

    why: str
    link: pi.Link
    torn: bool = False


def read_header(line: bytes) -> pi.Header:
    if not line:
        raise InvalidInput("not a session file: it is empty")
    try:
        if _link(line).type != "session":
            raise InvalidInput(_NO_HEADER)
        header = msgspec.json.decode(line, type=pi.Header)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"{_NO_HEADER} ({error})") from None
    except _UNREADABLE:
        raise InvalidInput(_NO_HEADER) from None
    if not 1 <= header.version <= pi.VERSION:
        raise InvalidInput(f"version {header.version} cannot be read; 1 to {pi.VERSION} can")
    return header


def read_line(line: bytes) -> Iterator[pi.Record | Lost]:
    """Its record; or two, as Pi 0.83 writes on at the end of a line that a crash left open."""
    whole = _read(line)
    if isinstance(whole, Lost) and whole.torn:
        for start in deque(_RECORD_START.finditer(line, 1), MAX_GLUE_POINTS):
            if not isinstance(glued := _read(line[start.start() :]), Lost):
                yield from (_read(line[: start.start()]), glued)
                return
    yield whole


def _read(text: bytes) -> pi.Record | Lost:
    try:
        record = _record(text)
    except _UNREADABLE as error:
        # JavaScript leaves half a surrogate pair wherever it cuts a text inside an emoji.
        mended = _ESCAPE.sub(lambda found: rb"\ufffd" if found[1] else found[0], text)
        return _lost(text, error) if mended == text else _read(mended)
    if text.count(b"[") + text.count(b"{") > MAX_DEPTH and _too_deep(msgspec.to_builtins(record)):
        return Lost(f"it is nested more than {MAX_DEPTH} deep", _link(text))
    return record


def _lost(text: bytes, error: Exception) -> Lost:
    with suppress(*_UNREADABLE):
        link = _link(text)
        if link.type not in _TYPES:
            return Lost(f"unknown type {str(link.type)[:40]!r}", link)
        return Lost(str(error)[:200], link)
    link = pi.Link()
    if found := _LINK.search(text):
        link = pi.Link(id=found[1].decode(), parent_id=found[2].decode() if found[2] else None)
    return Lost("it is cut short, or not a JSON record", link, torn=True)


def _too_deep(value: object) -> bool:
    """What only just parses here might not when the store reads it back."""
    level = [value]
    for _ in range(MAX_DEPTH):
        nested = (
            v.values() if isinstance(v, dict) else v for v in level if type(v) in (dict, list)
        )
        level = [item for items in nested for item in items]  # type: ignore[attr-defined]
    return bool(level)
