"""Every error that midturn raises on purpose, and the form in which one is stored or sent."""

from collections.abc import Iterable
from typing import Any, ClassVar, Literal, Self

from msgspec import Struct

MAX_LISTED_CHOICES = 20
LEAST_LIKENESS = 0.65  # two swapped letters of three still match
LEAST_FRAGMENT = 3  # fewer letters are part of too many words

FailureKind = Literal["quota", "outage", "overflow", "auth", "invalid", "agent"]
"""Why a turn could not go on. Only `quota` and `outage` lead to a fallback."""


class Problem(Struct, frozen=True, omit_defaults=True):
    """An error as data."""

    code: str
    detail: str
    choices: tuple[str, ...] = ()
    kind: FailureKind | None = None
    resets_at: float | None = None


class MidturnError(Exception):
    """The base of midturn's errors. Its text is one line that a user can act on."""

    code: ClassVar[str] = "error"

    def problem(self) -> Problem:
        return Problem(self.code, str(self))

    @classmethod
    def from_problem(cls, problem: Problem) -> Self:
        return cls(problem.detail)


class InvalidInput(MidturnError):
    """The caller's input is wrong, and nothing changed."""

    code = "invalid_input"

    def __init__(self, message: str, choices: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.choices = tuple(choices)

    @classmethod
    def unknown(cls, what: str, value: object, choices: Iterable[str]) -> Self:
        """Say that `value` is not a known `what`, with the near matches and the choices."""
        choices = tuple(choices)
        return cls(f"unknown {what} {str(value)[:80]!r}{suggest(str(value), choices)}", choices)

    def problem(self) -> Problem:
        return Problem(self.code, str(self), self.choices)

    @classmethod
    def from_problem(cls, problem: Problem) -> Self:
        return cls(problem.detail, problem.choices)


class NotFound(InvalidInput):
    """There is no such session, entry or approval."""

    code = "not_found"


class Conflict(MidturnError):
    """The session's present state rules the request out: it is busy, or the name is taken."""

    code = "conflict"


class LimitReached(MidturnError):
    """A stated limit on size, sessions, processes or cost was reached."""

    code = "limit_reached"


class NotOwner(MidturnError):
    """This object no longer writes the session. Nothing changed; resume it to go on."""

    code = "not_owner"


class Unreachable(MidturnError):
    """The daemon, or the session's owner, does not answer."""

    code = "unreachable"


class StoreError(MidturnError):
    """The store could not be read or written."""

    code = "store_error"


class AgentError(MidturnError):
    """An agent or its model API failed, after any retries that could have helped."""

    code = "agent_error"

    def __init__(
        self, message: str, kind: FailureKind = "agent", resets_at: float | None = None
    ) -> None:
        super().__init__(message)
        self.kind: FailureKind = kind
        self.resets_at = resets_at

    def problem(self) -> Problem:
        return Problem(self.code, str(self), kind=self.kind, resets_at=self.resets_at)

    @classmethod
    def from_problem(cls, problem: Problem) -> Self:
        return cls(problem.detail, problem.kind or "agent", problem.resets_at)


class Vetoed(MidturnError):
    """A hook, the permission or the user said no."""

    code = "vetoed"


class HookError(MidturnError):
    """An observer or a hook raised. What it was told of is stored, and stays so."""

    code = "hook_error"
    receipt: Any = None


def error_from(problem: Problem) -> MidturnError:
    """Rebuild the error that `problem` was made from."""
    kinds: list[type[MidturnError]] = [NotFound, *MidturnError.__subclasses__()]
    return next((k for k in kinds if k.code == problem.code), MidturnError).from_problem(problem)


def near_matches(value: str, choices: Iterable[str]) -> list[str]:
    import difflib

    by_folded = {choice.casefold(): choice for choice in choices}
    wanted = value[:200].casefold()
    close = difflib.get_close_matches(wanted, by_folded, n=3, cutoff=LEAST_LIKENESS)
    containing = [
        folded for folded in by_folded if len(wanted) >= LEAST_FRAGMENT and wanted in folded
    ]
    return [by_folded[folded] for folded in dict.fromkeys(containing[:2] + close)][:3]


def suggest(value: str, choices: tuple[str, ...]) -> str:
    """The tail of an error message: near matches, then the choices."""
    if not choices:
        return ""
    listed = ", ".join(choices[:MAX_LISTED_CHOICES])
    if len(choices) > MAX_LISTED_CHOICES:
        listed += f" and {len(choices) - MAX_LISTED_CHOICES} more"
    if near := near_matches(value, choices):
        return f"; did you mean {' or '.join(near)}? Choices: {listed}"
    return f"; choices: {listed}"
