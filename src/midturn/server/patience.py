"""Trying again while a session changes hands, or its daemon restarts."""

import asyncio
import time

from midturn.core.errors import MidturnError, NotOwner, Unreachable

PATIENCE_SECONDS = 10.0  # well over the time in which a dead owner's lease runs out
FIRST_PAUSE, LONGEST_PAUSE = 0.005, 0.25


class Undelivered(Unreachable):
    """The request never left."""


class Unanswered(Unreachable):
    """The request left, and no answer came: it may or may not have been carried out."""


class Patience:
    def __init__(self, seconds: float = PATIENCE_SECONDS) -> None:
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        self._owner: object = None
        self._pause = FIRST_PAUSE
        self._doubt: Unanswered | None = None

    async def bear(self, error: MidturnError, *, repeatable: bool, owner: object = None) -> None:
        """Pause before the next attempt, or raise if there must be none."""
        if isinstance(error, Unanswered) and repeatable:
            self._doubt = error
        elif not isinstance(error, NotOwner | Undelivered):
            raise error
        if owner is not None and owner is not self._owner:  # the session is moving, not stuck
            self._owner, self._deadline = owner, time.monotonic() + self._seconds
        elif time.monotonic() > self._deadline:
            raise Unreachable(str(self._doubt or error)) from error
        await asyncio.sleep(self._pause)
        self._pause = min(2 * self._pause, LONGEST_PAUSE)
