"""`midturn.connect()`."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

from midturn.core.arguments import checked
from midturn.core.errors import InvalidInput
from midturn.providers.http import LOOPBACK
from midturn.server.client.runtime import RemoteRuntime
from midturn.server.client.transport import checked_url
from midturn.session.tasks import uninterrupted
from midturn.settings.home import Home
from midturn.settings.token import read_token


@asynccontextmanager
@checked
async def connect(url: str, token: str | None = None) -> AsyncIterator[RemoteRuntime]:
    """Use the sessions of a daemon. Leaving the block leaves them running.

    The token defaults to MIDTURN_TOKEN, and then, for this machine only, to the user's own.
    """
    token = token or os.environ.get("MIDTURN_TOKEN")
    if not token:
        if not url.startswith("unix:") and urlsplit(checked_url(url)).hostname not in LOOPBACK:
            raise InvalidInput(f"{url} needs its token: put that in MIDTURN_TOKEN")
        token = read_token(Home.find(os.environ))
    runtime = RemoteRuntime(url, token.strip())
    try:
        yield runtime
    finally:
        await uninterrupted(runtime.close())
