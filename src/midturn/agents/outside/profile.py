"""What is known of an agent's program before it runs."""

from msgspec import Struct

from midturn.agents.protocol import Timing, Traits
from midturn.core.errors import AgentError, FailureKind


class Profile(Struct, frozen=True, kw_only=True):
    title: str  # as its makers write it
    traits: Traits
    command: tuple[str, ...] = ()  # unless the settings give another
    install: str = ""  # the command that installs it
    login: str = ""  # what a logged-out user should do, such as "run `codex login`"
    tested: tuple[str, str] | None = None  # the oldest and the newest version that the tests ran
    keys: tuple[str, ...] = ()  # globs of the API key variables that are its to use
    tokens: tuple[str, ...] = ()  # variables that hold a login, and are for it alone
    timing: dict[str, Timing] = {}  # of each key in a running turn; `next_turn` if left out
    dropped: tuple[str, ...] = ()  # variables that would override what midturn sets

    def failure(self, said: str, kind: FailureKind, resets_at: float | None = None) -> AgentError:
        """What the agent `said` of a request that failed."""
        hint = f"; {self.login}" if kind == "auth" else ""
        return AgentError(
            f"{self.title}: {said}{hint}", kind, resets_at if kind == "quota" else None
        )
