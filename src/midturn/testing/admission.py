"""The checks that a request must pass on any API."""

from collections.abc import Container

from aiohttp import web

from midturn.testing.apis.wire import Api, Refused, require
from midturn.testing.cache import prompt_tokens
from midturn.testing.request import Request
from midturn.testing.signing import Signer


def check_access(
    http: web.Request, request: Request, key: str | None, unknown_models: Container[str]
) -> None:
    """Refuse a wrong key, or a model that does not exist."""
    bearer = http.headers.get("authorization", "").removeprefix("Bearer ")
    offered = {
        "anthropic": (http.headers.get("x-api-key"), bearer),
        "gemini": (http.headers.get("x-goog-api-key"), http.query.get("key")),
    }.get(request.api, (bearer,))
    require(key is None or key in offered, "API key not valid.", kind="auth")
    require(
        request.model not in unknown_models,
        f"model: {request.model} does not exist",
        kind="not_found",
    )


def check_request(api: Api, request: Request, signer: Signer) -> None:
    """Refuse a body that the real API would refuse."""
    rules = request.rules
    limit = rules.max_request_bytes
    require(not limit or len(request.raw) <= limit, "Request too large.", kind="too_large")
    try:
        require(request.body and request.model, "model: Field required")
        api.check(request, signer)
        require(rules.images or not request.images, "This model does not support image input.")
        tokens = prompt_tokens(api.pieces(request))
    except ValueError as error:
        raise Refused(f"The request body is not valid JSON: {error}") from None
    except KeyError as error:
        raise Refused(f"{error}: Field required") from None
    except (TypeError, AttributeError, IndexError) as error:
        raise Refused(f"A field has the wrong type: {error}") from None
    # Ollama cuts an oversized prompt without a word.
    if (window := rules.context_window) and tokens > window and rules.dialect != "ollama":
        raise Refused(api.overflow(request, tokens, window), "overflow")
