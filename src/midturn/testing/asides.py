"""What clients ask beside their model requests: token counts, model lists and greetings."""

import re
from collections.abc import Container

from aiohttp import web

from midturn.testing.catalogue import Catalogue
from midturn.testing.request import ApiName, Json, count_tokens

_MODELS = re.compile(r"/v1\w*/models(?:/(.+))?")
_COUNTS = {
    "/count_tokens": "input_tokens",
    "/input_tokens": "input_tokens",
    ":countTokens": "totalTokens",
}


def answer_aside(
    http: web.Request, raw: bytes, catalogue: Catalogue, unknown_models: Container[str]
) -> web.Response:
    for ending, field in _COUNTS.items():
        if http.path.endswith(ending):
            return web.json_response({field: count_tokens(raw)})
    if http.path == "/api/hello":
        return web.json_response({"message": "hello"})
    if (found := _MODELS.fullmatch(http.path)) and found[1] not in unknown_models:
        api = _vendor(http)
        body = catalogue.describe(api, found[1]) if found[1] else catalogue.listing(api)
        return web.json_response(body)
    error: Json = {"type": "not_found_error", "message": f"No route {http.method} {http.path}"}
    return web.json_response({"type": "error", "error": error}, status=404)


def _vendor(http: web.Request) -> ApiName:
    """All three list their models at /v1/models."""
    if "anthropic-version" in http.headers:
        return "anthropic"
    google = "x-goog-api-key" in http.headers or not http.path.startswith("/v1/")
    return "gemini" if google else "openai-chat"
