"""The page's files, and the code that signs a browser in."""

import hmac
import secrets
import time
from functools import partial
from pathlib import Path

from aiohttp import web

from midturn.server.problems import Refusal

CODE_SECONDS = 3600
FILES = Path(__file__).with_name("static")

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self'",
    "img-src 'self' data:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cache-Control": "no-cache",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class WebPage:
    """Its link may end up in a log or a browser's history, so it holds a code and not the token."""

    def __init__(self, token: str) -> None:
        self._token, self._code = token, secrets.token_urlsafe(18)
        self._expires = time.time() + CODE_SECONDS

    def link(self, address: str) -> str:
        return f"{address}/#code={self._code}"

    def routes(self) -> list[web.RouteDef]:
        files = {f"/web/{file.name}": file for file in FILES.iterdir() if file.suffix in _TYPES}
        files["/"] = files.pop("/web/index.html")
        served = [web.get(path, partial(_serve, file)) for path, file in files.items()]
        return [*served, web.post("/web/sign-in", self._sign_in)]

    async def _sign_in(self, request: web.Request) -> web.Response:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        right = hmac.compare_digest(given, f"Bearer {self._code}".encode())
        if not right or time.time() > self._expires:
            raise Refusal("unauthorized", "that link has been used, or has expired")
        self._expires = 0
        return web.json_response({"token": self._token}, headers={"Cache-Control": "no-store"})


async def _serve(file: Path, _: web.Request) -> web.FileResponse:
    content_type = f"{_TYPES[file.suffix]}; charset=utf-8"
    return web.FileResponse(file, headers=_HEADERS | {"Content-Type": content_type})
