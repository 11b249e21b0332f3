"""What is known of the built-in providers' models: a snapshot of models.dev, or a fresher copy."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from midturn.core.errors import StoreError, Unreachable
from midturn.core.models import ModelInfo
from midturn.settings.files import write_private
from midturn.settings.home import Home, private_folder
from midturn.settings.schema import ModelSettings

PROVIDERS = ("anthropic", "openai", "google", "openrouter", "deepseek", "mistral")
MODELS_DEV = "https://models.dev/api.json"
SHIPPED = Path(__file__).with_name("snapshot")


class _Listing(Struct, frozen=True):
    """One provider's file."""

    date: str
    models: list[ModelInfo]


class Catalogue:
    def __init__(self, home: Home) -> None:
        self._fetched = _fetched(home)
        self._loaded: dict[str, dict[str, ModelInfo]] = {}

    def models(self, provider: str) -> list[ModelInfo]:
        """Roughly the newest first. Empty for a provider that the catalogue lacks."""
        return list(self._of(provider).values())

    def lookup(self, provider: str, model: str) -> ModelInfo | None:
        """`model` is the provider's own id for it."""
        return self._of(provider).get(f"{provider}/{model}")

    def _of(self, provider: str) -> dict[str, ModelInfo]:
        if provider not in PROVIDERS:
            return {}
        if provider not in self._loaded:
            listing = _read(SHIPPED, provider)
            with suppress(OSError, ValueError):  # it is only a cache
                listing = max(_read(self._fetched, provider), listing, key=lambda it: it.date)
            self._loaded[provider] = {model.id: model for model in listing.models}
        return self._loaded[provider]


def with_settings(info: ModelInfo, settings: ModelSettings) -> ModelInfo:
    """`info`, with whatever the user's settings say of that model in its place."""
    given = {
        name: value
        for name, value in asdict(settings).items()
        if value is not None and name in ModelInfo.__struct_fields__
    }
    return replace(info, **given | {"default": settings.default or info.default})


async def refresh(home: Home, url: str = MODELS_DEV) -> int:
    """Fetch today's catalogue into the user's cache, and say how many models it has."""
    import asyncio
    import time

    from midturn.providers.models_dev import fetch

    document = await fetch(url)
    try:
        folder, today = private_folder(_fetched(home)), time.strftime("%Y-%m-%d", time.gmtime())
        return await asyncio.to_thread(write_snapshot, document, folder, today)
    except ValueError as error:
        raise Unreachable(f"{url} did not give a model catalogue: {error}") from error
    except OSError as error:
        raise StoreError(f"cannot save the model catalogue: {error}") from error


def write_snapshot(document: bytes, folder: Path, date: str) -> int:
    """Trim models.dev's api.json into a file a provider. The shipped snapshot is made so too."""
    from midturn.providers.models_dev import trim

    listings = trim(document, PROVIDERS)
    for provider, models in listings.items():
        lines = b",\n".join(map(msgspec.json.encode, models))  # a model a line, for small diffs
        content = b'{"date":"%b","models":[\n%b\n]}\n' % (date.encode(), lines)
        write_private(folder / f"{provider}.json", content)
    return sum(map(len, listings.values()))


def _fetched(home: Home) -> Path:
    return home.cache / "catalogue"


def _read(folder: Path, provider: str) -> _Listing:
    return msgspec.json.decode((folder / f"{provider}.json").read_bytes(), type=_Listing)
