"""Stepping through the permissions. Only the one that the user stops at is ever applied."""

import asyncio
from collections.abc import Callable

from midturn.cli.display.text import paint
from midturn.core.permission import PERMISSIONS, Permission, tightens

STOPS: tuple[Permission, ...] = tuple(each for each in PERMISSIONS if each != "full")
RESTING_SECONDS = 0.8


class Dial:
    """A tighter permission is applied when the dial rests on it; any other waits for Enter."""

    def __init__(self, apply: Callable[[Permission], None]) -> None:
        self.choice: Permission | None = None
        self._apply = apply
        self._resting: asyncio.TimerHandle | None = None

    def step(self, current: Permission) -> None:
        last = self.choice or current
        self.cancel()
        self.choice = STOPS[(STOPS.index(last) + 1) % len(STOPS)] if last in STOPS else STOPS[0]
        if tightens(current, self.choice):
            self._resting = asyncio.get_running_loop().call_later(RESTING_SECONDS, self.confirm)

    def confirm(self) -> None:
        if choice := self.choice:
            self.cancel()
            self._apply(choice)

    def leave(self) -> None:
        """The user went on to something else."""
        self.confirm() if self._resting else self.cancel()

    def cancel(self) -> None:
        if self._resting:
            self._resting.cancel()
        self.choice = self._resting = None

    def lines(self) -> list[str]:
        if self.choice is None:
            return []
        stops = (
            paint(f"[{p}]", "cyan") if p == self.choice else paint(f" {p} ", "dim") for p in STOPS
        )
        hint = "applying…" if self._resting else "Enter applies it, Esc leaves it"
        return [" " + "".join(stops), f"  {paint(hint, 'dim')}"]
