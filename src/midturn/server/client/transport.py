"""HTTP/1.1 to one address, on httptools: importing aiohttp alone would double `midturn set`."""

import asyncio
import ssl
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from midturn.core.errors import InvalidInput, MidturnError
from midturn.server.patience import Unanswered, Undelivered
from midturn.session.tasks import spawn

QUIET_SECONDS = 1.0  # after this long without an answer, ask whether anyone is there
PROBE_SECONDS = 4.0
MAX_IDLE_CONNECTIONS = 64
GLANCE_SECONDS = 0.25
READ_SIZE = 2**18

Deposed = Callable[[], Awaitable[bool]]
"""Whether the lease of the process at the other end has run out."""


class Exchange:
    """One request on a connection, and as much of its answer as has come."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer
        self.status = 0
        self.body = bytearray()
        self.complete = self.reusable = False
        self._parser = HttpResponseParser(self)

    def on_headers_complete(self) -> None:
        self.status = self._parser.get_status_code()

    def on_body(self, chunk: bytes) -> None:
        self.body += chunk

    def on_message_complete(self) -> None:
        self.complete, self.reusable = True, self._parser.should_keep_alive()

    async def read(self, seconds: float) -> bool:
        """Take in what comes next. False if nothing came in time; OSError if nothing will."""
        try:
            async with asyncio.timeout(seconds) as wait:
                data = await self.reader.read(READ_SIZE)
        except TimeoutError:
            if wait.expired():
                return False
            raise
        if not data:
            raise ConnectionError("the connection closed")
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            raise ConnectionError("it does not speak HTTP") from None
        return True

    def hang_up(self) -> None:
        self.writer.transport.abort()


class Transport:
    def __init__(self, address: str, headers: Mapping[str, str], deposed: Deposed | None) -> None:
        self.address, self._deposed = address, deposed
        self._socket = address.removeprefix("unix:") if address.startswith("unix:") else None
        self._url = urlsplit("http://localhost" if self._socket else checked_url(address))
        self._headers = {"Host": self._url.netloc, **headers}
        self._tls = ssl.create_default_context() if self._url.scheme == "https" else None
        self._idle: list[Exchange] = []
        self._probe: asyncio.Task[bool] | None = None
        self._closed = False

    async def send(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes = b""
    ) -> Exchange:
        """Send a request, and wait until its answer begins. `finish` it, or hang up."""
        exchange = await self._start(method, target, headers, body)
        await self._wait(exchange, whole=False)
        return exchange

    async def finish(self, exchange: Exchange) -> bytearray:
        await self._wait(exchange, whole=True)
        if exchange.reusable and len(self._idle) < MAX_IDLE_CONNECTIONS and not self._closed:
            self._idle.append(exchange)
        else:
            exchange.hang_up()
        return exchange.body

    def close(self) -> None:
        self._closed = True
        if self._probe:
            self._probe.cancel()
        while self._idle:
            self._idle.pop().hang_up()

    async def _start(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes
    ) -> Exchange:
        fields = {**self._headers, **headers, "Content-Length": len(body)}
        lines = [f"{method} {self._url.path}{target} HTTP/1.1"]
        lines += (f"{name}: {value}" for name, value in fields.items())
        exchange = await self._connection()
        exchange.writer.write("\r\n".join([*lines, "\r\n"]).encode() + body)
        return exchange

    async def _connection(self) -> Exchange:
        while self._idle:
            old = self._idle.pop()
            if not (old.reader.at_eof() or old.writer.is_closing()):
                return Exchange(old.reader, old.writer)
            old.hang_up()
        host, port = self._url.hostname, self._url.port or (443 if self._tls else 80)
        try:
            async with asyncio.timeout(PROBE_SECONDS):
                if self._socket:
                    return Exchange(*await asyncio.open_unix_connection(self._socket))
                return Exchange(*await asyncio.open_connection(host, port, ssl=self._tls))
        except OSError as error:
            raise Undelivered(f"cannot reach {self.address} ({_cause(error)})") from error

    async def _wait(self, exchange: Exchange, *, whole: bool) -> None:
        """An answer may take any time, but only from a process that still shows signs of life."""
        try:
            while not (exchange.complete if whole else exchange.status):
                if not await exchange.read(QUIET_SECONDS):
                    await self._read_or_doubt(exchange)
        except BaseException as error:
            exchange.hang_up()
            if not isinstance(error, OSError):
                raise
            raise Unanswered(
                f"no answer from {self.address} ({_cause(error)}); "
                "a change may or may not have been made"
            ) from error

    async def _read_or_doubt(self, exchange: Exchange) -> None:
        if self._probe is None or self._probe.done():
            self._probe = spawn(self._alive())
        probe = self._probe
        while not await exchange.read(GLANCE_SECONDS):
            if probe.done():
                if probe.cancelled() or not probe.result():
                    raise TimeoutError("its process seems to be suspended, or cut off")
                return

    async def _alive(self) -> bool:
        with suppress(OSError, MidturnError):
            exchange = await self._start("GET", "/health", {}, b"")
            try:
                for _ in range(round(PROBE_SECONDS / GLANCE_SECONDS)):
                    if await exchange.read(GLANCE_SECONDS):
                        return True
                    if self._deposed and await self._deposed():
                        break
            finally:
                exchange.hang_up()
        return False


def checked_url(address: str) -> str:
    """A daemon's URL, without a final slash."""
    address = address.strip().rstrip("/")
    with suppress(ValueError):
        url = urlsplit(address)
        plain = address.isascii() and address.isprintable() and not set(address) & set(" @?#")
        if plain and url.scheme in ("http", "https") and url.hostname and url.port != 0:
            url.hostname.encode("idna")
            return address
    # Not quoted, as it may hold a password.
    raise InvalidInput("that is not a daemon's URL; it looks like http://127.0.0.1:7420")


def _cause(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"{error.verify_message.rstrip('.')}; SSL_CERT_FILE can name certificates to trust"
    if isinstance(error, ssl.SSLError) and error.reason == "WRONG_VERSION_NUMBER":
        return "it does not speak TLS; try http://"
    if isinstance(error, ConnectionRefusedError | FileNotFoundError):
        return "nothing listens there"
    return error.strerror or str(error) or "timed out"
