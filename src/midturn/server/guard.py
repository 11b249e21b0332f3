"""Who may ask: a holder of the token, and no web page but our own."""

import hmac
from collections.abc import Iterable

from aiohttp import web

from midturn.providers.http import LOOPBACK
from midturn.server.problems import Refusal


class Guard:
    def __init__(self, token: str, hosts: Iterable[str] = ()) -> None:
        self._token = token.encode()
        self._hosts = {host.lower().strip("[]") for host in (*LOOPBACK, *hosts)}

    def check_site(self, request: web.Request) -> None:
        """Refuse another site's page, also when its name has been pointed at this machine."""
        # A browser always names a host; a load balancer's health check may not.
        authority = request.headers.get("Host", "localhost").lower()
        host, _, port = authority.rpartition(":")
        if (host if port.isdigit() else authority).strip("[]") not in self._hosts:
            raise Refusal("forbidden", "this Host is not ours; `serve --allow-host` adds a name")
        origin = request.headers.get("Origin")
        if origin is not None and origin.lower() not in (
            f"http://{authority}",
            f"https://{authority}",
        ):
            raise Refusal("forbidden", "requests from another Origin are refused")

    def check_token(self, request: web.Request) -> None:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        given = token.strip().encode(errors="replace")
        if not (hmac.compare_digest(given, self._token) and scheme.lower() == "bearer"):
            raise Refusal(
                "unauthorized",
                "the token is missing or wrong; it is in the file `token` of the daemon's home",
            )
