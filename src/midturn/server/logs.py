"""The daemon's log: one JSON object a line, on stderr."""

import logging
import traceback
from typing import Any

import msgspec
from aiohttp import web

_log = logging.getLogger("midturn.server")


def log(
    event: str, level: int = logging.INFO, error: Exception | None = None, **fields: Any
) -> None:
    _log.log(level, event, exc_info=error, extra={"fields": fields})


def route_name(request: web.Request) -> str:
    return request.match_info.route.name or "other"


def log_request(request: web.Request, status: int, seconds: float) -> None:
    level = logging.DEBUG if status < 400 else logging.WARNING if status < 500 else logging.ERROR
    if _log.isEnabledFor(level):
        session = request.match_info.get("id", "")[:64] or None
        took = round(seconds * 1000, 2)
        log("request", level, route=route_name(request), session=session, status=status, ms=took)


def log_to_stderr(*, every_request: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines())
    logging.basicConfig(handlers=[handler], force=True)
    _log.setLevel(logging.DEBUG if every_request else logging.INFO)


class _Lines(logging.Formatter):
    """The text of an exception, or of a library's message, may quote a request: it is left out."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": round(record.created, 3),
            "level": record.levelname.lower(),
            "event": record.msg if record.name == _log.name else record.name,
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.extract_tb(error.__traceback__)
            line["error"] = type(error).__name__
            line["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return msgspec.json.encode(line).decode()
