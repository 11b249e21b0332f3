"""Errors as HTTP answers."""

from http import HTTPStatus

import msgspec
from aiohttp import web
from msgspec.structs import asdict

from midturn.core import errors
from midturn.core.errors import MidturnError, Problem
from midturn.server.shapes import ProblemDetails

MEDIA_TYPE = "application/problem+json"

STATUSES: dict[str, int] = {
    "malformed": 400,
    "unauthorized": 401,
    "forbidden": 403,
    errors.Vetoed.code: 403,
    errors.NotFound.code: 404,
    errors.Conflict.code: 409,
    errors.NotOwner.code: 421,
    errors.InvalidInput.code: 422,
    errors.HookError.code: 424,
    errors.LimitReached.code: 429,
    errors.AgentError.code: 502,
    errors.Unreachable.code: 503,
    errors.StoreError.code: 503,
}


class Refusal(Exception):
    """A fault of the HTTP request itself."""

    def __init__(self, code: str, detail: str, status: int | None = None) -> None:
        self.problem, self.status = Problem(code, detail), status


def answer_for(error: Exception) -> web.Response:
    match error:
        case MidturnError():
            return _answer(error.problem())
        case Refusal():
            return _answer(error.problem, error.status)
        case web.HTTPMethodNotAllowed():
            allowed = error.headers["Allow"]
            answer = _answer(Problem(errors.InvalidInput.code, f"use {allowed} here"), error.status)
            answer.headers["Allow"] = allowed
            return answer
        case web.HTTPNotFound():
            return _answer(Problem(errors.NotFound.code, "no such route; see /openapi.json"))
    return _answer(Problem("internal", f"midturn failed with {type(error).__name__}; see its log"))


def _answer(problem: Problem, status: int | None = None) -> web.Response:
    status = status or STATUSES.get(problem.code, 500)
    details = ProblemDetails(
        **asdict(problem), type="about:blank", title=HTTPStatus(status).phrase, status=status
    )
    headers = {"WWW-Authenticate": "Bearer"} if status == HTTPStatus.UNAUTHORIZED else None
    body = msgspec.json.encode(details)
    return web.Response(body=body, status=status, content_type=MEDIA_TYPE, headers=headers)
