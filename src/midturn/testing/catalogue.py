"""The server's models: their rules, the vendors' model lists, and settings that point at them."""

import json
from collections.abc import Mapping

import msgspec

from midturn.testing.request import ApiName, Json
from midturn.testing.rules import EFFORTS, MODELS, WINDOW, Rules

PROVIDERS: dict[ApiName, str] = {
    "anthropic": "anthro",
    "openai-responses": "responses",
    "openai-chat": "chat",
    "gemini": "gem",
}


class Catalogue:
    """Listed models follow their own switches, then the server's; others follow the server's."""

    def __init__(self) -> None:
        self._common: dict[str, object] = {}
        self._own: dict[str, dict[str, object]] = {name: {} for name in MODELS}
        self.configure(None, {})

    def configure(self, model: str | None, switches: Mapping[str, object]) -> None:
        msgspec.convert(switches, Rules)  # a wrong switch fails here, before anything changes
        (self._common if model is None else self._own.setdefault(model, {})).update(switches)
        self._unlisted = msgspec.convert(self._common, Rules)
        self._listed = {
            name: msgspec.convert(
                {"context_window": WINDOW} | MODELS.get(name, {}) | self._common | own, Rules
            )
            for name, own in self._own.items()
        }

    def rules(self, model: str) -> Rules:
        return self._listed.get(model, self._unlisted)

    def settings(self, provider: str, fields: Mapping[str, str]) -> str:
        """The TOML tables of one provider."""
        tables = [_table(f"providers.{provider}", fields)]
        for name, rules in self._listed.items():
            efforts = EFFORTS if rules.efforts is None else rules.efforts
            model: Json = {"context_window": rules.context_window or WINDOW, "images": rules.images}
            if efforts:
                model["efforts"] = efforts
            key = name if name.isalnum() else json.dumps(name)
            tables.append(_table(f"providers.{provider}.models.{key}", model))
        return "".join(tables)

    def listing(self, api: ApiName) -> Json:
        """The answer to a vendor's `GET models`."""
        models = [self.describe(api, name) for name in self._listed]
        if api == "gemini":
            return {"models": models}
        return {"object": "list", "data": models, "has_more": False}

    def describe(self, api: ApiName, name: str) -> Json:
        if api == "gemini":
            return {
                "name": f"models/{name}",
                "displayName": name,
                "inputTokenLimit": self.rules(name).context_window or WINDOW,
                "supportedGenerationMethods": ["generateContent", "countTokens"],
            }
        if api == "anthropic":
            return {
                "type": "model",
                "id": name,
                "display_name": name,
                "created_at": "2026-01-01T00:00:00Z",
                "lifecycle": "active",
            }
        return {"object": "model", "id": name, "created": 0, "owned_by": "system"}


def _table(name: str, fields: Mapping[str, object]) -> str:
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in fields.items())
    return f"[{name}]\n{''.join(lines)}\n"
