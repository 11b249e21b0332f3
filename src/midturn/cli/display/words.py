"""How the command line names a session and a moment. The rest is in `core.wording`."""

import shlex
import time

from midturn.core.status import Status
from midturn.core.text import flat
from midturn.core.wording import duration

SHORT_ID = 8


def reference(status: Status) -> str:
    """What names this session in a shell command."""
    usable = status.name and not status.name.startswith("-")
    return flat(shlex.quote(str(status.name))) if usable else status.id[:SHORT_ID]


def ago(moment: float) -> str:
    return f"{duration(time.time() - moment)} ago"
