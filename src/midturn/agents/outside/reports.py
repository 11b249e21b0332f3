"""Making sense of what any agent says of its costs, its models and its calls."""

import re
from collections.abc import Iterable

from midturn.core.permission import Action, Reach

_NARROWEST_FIRST: tuple[Reach, ...] = ("read", "edit", "beyond", "secret")


class RunningCost:
    """An agent gives its conversation's cost as one total, which a resume does not reset."""

    def __init__(self, total: float | None = 0.0) -> None:
        self._total = total  # None: not known, so the next total only sets the mark

    def rise_to(self, total: float) -> float:
        """What is new in `total`."""
        before, self._total = self._total, total
        return 0 if before is None else max(total - before, 0)


def same_model(one: str, other: str) -> bool:
    """A reply names its model without `[1m]` or a cloud's prefix, and perhaps with a date."""
    one, other = (re.sub(r"\[\w+\]$", "", name) for name in (one, other))
    return one in other or other in one


def widest(actions: Iterable[Action]) -> Action:
    """Of the paths that one call touches, the one that it is judged by."""
    return max(actions, key=lambda action: _NARROWEST_FIRST.index(action.reach))
