"""Making sense of what any agent says of its costs, its models and its calls."""

import re
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from midturn.core.messages import Content, content_of
from midturn.core.permission import Action, Reach
from midturn.tools.output import ending_notes, with_notes

MAX_DIFFED = 2 * 1024 * 1024  # bytes
_NARROWEST_FIRST: tuple[Reach, ...] = ("read", "edit", "beyond", "secret")


class RunningCost:
    """An agent gives its conversation's cost as one total, which a resume does not reset."""

    def __init__(self, total: float | None = 0.0) -> None:
        self._total = total  # None: not known, so the next total only sets the mark

    def rise_to(self, total: float) -> float:
        """What is new in `total`."""
        before, self._total = self._total, total
        return 0 if before is None else max(total - before, 0)


class Ending(Struct, frozen=True):
    """What came of a command."""

    output: str
    code: int | None  # None, with no signal: it was cut short, and `output` says why
    signal: int | str | None = None

    @property
    def failed(self) -> bool:
        return self.code != 0 or bool(self.signal)

    def content(self) -> Content:
        return content_of(with_notes(self.output, ending_notes(self.code, self.signal)))


def same_model(one: str, other: str) -> bool:
    """A reply names its model without `[1m]` or a cloud's prefix, and perhaps with a date."""
    one, other = (re.sub(r"\[\w+\]$", "", name) for name in (one, other))
    return one in other or other in one


def text_before(writing: Action) -> str | None:
    """What the file holds now, for a diff. None if that is secret, too long, or no file's text."""
    file = Path(str(writing.path))
    if writing.reach == "secret":
        return None
    try:
        if file.is_file() and file.stat().st_size <= MAX_DIFFED:
            return file.read_text(errors="replace")
        return None if file.exists() else ""
    except OSError:
        return None


def widest(actions: Iterable[Action]) -> Action:
    """Of the paths that one call touches, the one that it is judged by."""
    return max(actions, key=lambda action: _NARROWEST_FIRST.index(action.reach))
