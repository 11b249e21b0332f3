"""The one pool of connections that all of a runtime's model requests share."""

import asyncio
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from aiohttp import ClientResponse, ClientSession

LOOPBACK = ("localhost", "127.0.0.1", "::1")
KEEP_ALIVE = 60  # seconds: most tool calls end in time for the next step to reuse the connection
READS_A_SECOND = 5000  # over all replies; a read costs far more than the deltas in it
MIN_PAUSE, MAX_PAUSE = 0.01, 0.5  # seconds


class Http:
    def __init__(self) -> None:
        self._session: ClientSession | None = None
        self.streams = 0  # replies that are being read
        self._proxies: dict[str, str | None] = {}

    @property
    def session(self) -> "ClientSession":
        if self._session is None:
            import aiohttp

            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"user-agent": "midturn"},
            )
        return self._session

    def proxy(self, base_url: str) -> str | None:
        """The proxy that the environment names for this address.

        aiohttp's `trust_env` would look it up again in a thread for every request, and would
        also apply ~/.netrc, which clashes with a key.
        """
        if base_url not in self._proxies:
            from urllib.request import getproxies, proxy_bypass

            address, proxy = urlsplit(base_url), None
            if address.hostname not in LOOPBACK and not proxy_bypass(address.netloc):
                proxy = getproxies().get(address.scheme)
            self._proxies[base_url] = f"http://{proxy}" if proxy and "://" not in proxy else proxy
        return self._proxies[base_url]

    async def give_way(self, response: "ClientResponse") -> None:
        """With many replies open, let this one's deltas gather in its socket for a moment."""
        pause = min(self.streams / READS_A_SECOND, MAX_PAUSE)
        transport = response.connection and response.connection.transport
        if pause < MIN_PAUSE or not transport or not transport.is_reading():
            return
        transport.pause_reading()
        try:
            await asyncio.sleep(pause)
        finally:
            if not transport.is_closing():
                transport.resume_reading()

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()
