"""An answer to an approval, as it is typed."""

import re
from contextlib import suppress

from msgspec import Struct

from midturn.core.errors import Conflict, NotFound
from midturn.core.events import ApprovalRequested
from midturn.session.interface import Session
from midturn.tools.commands import prefix_of, starts_with

_WORD_AND_REST = re.compile(r"(\w+)(?:[\s,:]+(.*))?", re.DOTALL)


class Answer(Struct, frozen=True):
    allow: bool
    reason: str | None = None
    prefix: str | None = None

    @classmethod
    def denial(cls, said: str | None) -> "Answer":
        return cls(False, reason=f"The user denied it: {said}" if said else None)

    async def give(self, session: Session, approval: ApprovalRequested) -> bool:
        """False if another answer came first."""
        with suppress(Conflict, NotFound):
            await session.approve(approval.id, self.allow, reason=self.reason, prefix=self.prefix)
            return True
        return False


def read_answer(typed: str, approval: ApprovalRequested) -> Answer | None:
    """None for any other text."""
    if not (found := _WORD_AND_REST.fullmatch(typed.strip())):
        return None
    command = approval.action.command or ""
    match found[1].lower(), found[2]:
        case "y" | "yes", None:
            return Answer(True)
        case "n" | "no", why:
            return Answer.denial(why if found[1].lower() == "n" else why and found[0])
        case "a" | "always", words if prefix := words or prefix_of(command):
            return Answer(True, prefix=prefix) if starts_with(command, prefix) else None
    return None
