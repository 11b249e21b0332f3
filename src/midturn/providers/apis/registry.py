"""The wire APIs by name. Each module has an `API`, and is imported when first used."""

from functools import cache
from importlib import import_module

from midturn.providers.apis.wire import Api

API_MODULES = {
    "anthropic": "anthropic",
    "openai-responses": "responses",
    "openai-chat": "chat",
    "gemini": "gemini",
}


@cache
def load_api(name: str) -> Api:
    api: Api = import_module(f"{__package__}.{API_MODULES[name]}").API
    return api
