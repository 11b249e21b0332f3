"""How much one process takes on, unless it is told otherwise."""

from typing import NamedTuple

MAX_SESSIONS = 20_000
MAX_PROCESSES = 64
IDLE_SECONDS = 60.0  # before a daemon lets a session go


class Limits(NamedTuple):
    sessions: int  # in memory
    processes: int  # live outside agents
    brief: bool  # it only makes a change and leaves
