"""The one pool of connections that all of a runtime's model requests share."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aiohttp import ClientSession

KEEP_ALIVE = 60  # seconds: most tool calls end in time for the next step to reuse the connection


class Http:
    def __init__(self) -> None:
        self._session: ClientSession | None = None

    @property
    def session(self) -> "ClientSession":
        if self._session is None:
            import aiohttp

            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"user-agent": "midturn"},
                trust_env=True,
            )
        return self._session

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()
