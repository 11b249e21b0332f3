"""`midturn.open()`."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from midturn.core.arguments import checked
from midturn.runtime.limits import MAX_PROCESSES, MAX_SESSIONS, Limits
from midturn.runtime.local import LocalRuntime
from midturn.session.tasks import uninterrupted
from midturn.settings.home import Home
from midturn.store.open import open_store


@asynccontextmanager
@checked
async def open_runtime(
    *,
    home: str | os.PathLike[str] | None = None,
    store: str | os.PathLike[str] | None = None,
    environ: Mapping[str, str] | None = None,
    brief: bool = False,
    max_sessions: int = MAX_SESSIONS,
    max_processes: int = MAX_PROCESSES,
) -> AsyncIterator[LocalRuntime]:
    """Run sessions in this process. Leaving the block stores everything and ends every agent.

    `environ` is where keys and programs are looked for. A `brief` runtime only makes a change
    and leaves: others wait for it, rather than send it their prompts.
    """
    environ = dict(os.environ if environ is None else environ)
    folders = Home.find(environ) if home is None else Home.at(Path(home))
    opened = await open_store(os.fspath(store) if store else environ.get("MIDTURN_STORE"), folders)
    runtime = LocalRuntime(opened, folders, environ, Limits(max_sessions, max_processes, brief))
    try:
        yield runtime
    finally:
        await uninterrupted(runtime.close())
