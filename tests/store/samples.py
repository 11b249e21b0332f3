"""Sessions to store."""

from midturn.core.config import Config
from midturn.core.entries import MessageEntry
from midturn.core.messages import UserMessage, content_of
from midturn.core.state import State


def state(id="s1", **fields):
    configs = dict.fromkeys(("config", "active", "effective", "upcoming"), Config())
    return State(**{"id": id, "cwd": "/project", "created": 1.0, "updated": 1.0} | configs | fields)


def said(seq, parent=None, text="hello", id=None):
    return MessageEntry(UserMessage(content_of(text)), id=id or f"e{seq}", parent=parent, seq=seq)


def chain(first, last):
    return [said(n, f"e{n - 1}" if n > 1 else None) for n in range(first, last + 1)]
