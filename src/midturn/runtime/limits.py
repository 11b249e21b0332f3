"""How much one process takes on, unless it is told otherwise."""

MAX_SESSIONS = 20_000  # in memory
MAX_PROCESSES = 64  # live outside agents
IDLE_SECONDS = 60.0  # before a daemon lets a session go
