"""The providers that a user has: the built-in ones, and those of the settings."""

import hashlib
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from midturn.core.errors import InvalidInput, suggest
from midturn.core.models import ModelInfo
from midturn.providers.apis.registry import API_MODULES, load_api
from midturn.providers.builtin import BUILTIN, MODEL_QUIRKS, Builtin
from midturn.providers.catalogue import Catalogue, with_settings
from midturn.providers.quirks import Quirks
from midturn.providers.target import Target
from midturn.settings.home import Home
from midturn.settings.schema import ProviderSettings, Settings


class Provider(Struct, frozen=True, kw_only=True):
    name: str
    like: str | None  # the built-in provider that it is, or resembles
    api: str
    base_url: str
    key_envs: tuple[str, ...]
    settings: ProviderSettings

    @property
    def builtin(self) -> Builtin | None:
        return BUILTIN.get(self.like or "")

    @property
    def local(self) -> bool:
        """It is a server whose models only it can list."""
        return self.builtin is not None and not self.builtin.key_envs


class Directory:
    def __init__(self, settings: Settings, environ: Mapping[str, str], home: Home) -> None:
        self._settings = settings
        self._environ = environ
        self._catalogue = Catalogue(home)
        self._providers: dict[str, Provider] = {}
        self._targets: dict[tuple[str, str, str | None], Target] = {}
        self.discovered: dict[str, list[str]] = {}  # what local servers said that they have

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self._settings.providers, *BUILTIN]))

    def provider(self, name: str) -> Provider:
        if name not in self._providers:
            if name not in self.names:
                raise InvalidInput.unknown("provider", name, self.names)
            own = self._settings.providers.get(name, ProviderSettings())
            self._providers[name] = _define(name, own, self._environ)
        return self._providers[name]

    def usable(self) -> list[Provider]:
        """The providers with a key, and the keyless ones that are known to be there."""
        return [
            provider
            for provider in map(self.provider, self.names)
            if self.key(provider)
            or (not provider.key_envs and provider.name in self._settings.providers)
            or self.discovered.get(provider.name)
        ]

    def key(self, provider: Provider) -> str | None:
        keys = (self._environ.get(name, "").strip() for name in provider.key_envs)
        return next(filter(None, keys), None)

    def model_names(self, provider: Provider) -> list[str]:
        names = [*provider.settings.models, *self.discovered.get(provider.name, ())]
        if provider.like and (provider.like == provider.name or not names):
            names += (m.id.partition("/")[2] for m in self._catalogue.models(provider.like))
        return list(dict.fromkeys(names))

    def best_model(self, provider: Provider) -> str | None:
        names = self.model_names(provider)
        preferred = provider.builtin.preferred if provider.builtin else ()
        return next(
            (n for n in (*provider.settings.models, *preferred, *names) if n in names), None
        )

    def describe(self, model_id: str) -> ModelInfo:
        """What is known of a model. Its `efforts` are None when nothing is."""
        name, _, model = model_id.partition("/")
        provider = self.provider(name)
        listed = self._catalogue.lookup(provider.like, model) if provider.like else None
        # An image that a model cannot take would make it refuse the whole conversation.
        images = provider.builtin is not None and provider.builtin.images
        info = replace(listed or ModelInfo(id="", name=model, images=images), id=model_id)
        if own := provider.settings.models.get(model):
            info = with_settings(info, own)
        if (listed or own) and info.efforts is None:
            info = replace(info, efforts=())
        if not info.efforts:
            return info
        quirks = _quirks(provider, model)
        if not quirks.effort_with_tools:
            return replace(info, efforts=("off",))
        lacking = load_api(provider.api).lacks if quirks.thinking == "level" else ()
        return replace(info, efforts=tuple(e for e in info.efforts if e not in lacking))

    def target(self, model_id: str) -> Target:
        """Raises `InvalidInput` unless `provider/model` can be called."""
        name, _, model = model_id.partition("/")
        provider = self.provider(name)
        key = self.key(provider)
        if target := self._targets.get((name, model, key)):
            return target
        if provider.key_envs and not key:
            raise InvalidInput(f"{model_id} needs a key: set {' or '.join(provider.key_envs)}")
        if key and not (key.isascii() and key.isprintable()):
            raise InvalidInput(f"the key in {provider.key_envs[0]} has characters that no key has")
        headers = provider.settings.headers
        account = (provider.api, provider.base_url, key, sorted(headers.items()), model)
        target = self._targets[name, model, key] = Target(
            provider=name,
            model=model,
            info=self.describe(model_id),
            api=provider.api,
            base_url=provider.base_url,
            key=key,
            key_envs=provider.key_envs,
            headers=headers,
            quirks=_quirks(provider, model),
            origin=hashlib.sha256(repr(account).encode()).hexdigest()[:16],
        )
        return target


def _define(name: str, own: ProviderSettings, environ: Mapping[str, str]) -> Provider:
    table = f"providers.{name}"
    like = own.like.lower() if own.like else name if name in BUILTIN else None
    if like and like not in BUILTIN:
        raise InvalidInput.unknown(f"{table}.like", own.like, BUILTIN)
    api, base_url = own.api, own.base_url
    key_envs: tuple[str, ...] = (own.api_key_env,) if own.api_key_env else ()
    if like:
        builtin = BUILTIN[like]
        api = api or builtin.api
        base_url = base_url or environ.get(builtin.base_url_env or "") or builtin.base_url
        # A vendor's key does not go to a server that merely resembles that vendor's.
        if not key_envs and (like == name or not own.base_url):
            key_envs = builtin.key_envs
    if api and api.lower() not in API_MODULES:
        raise InvalidInput.unknown(f"{table}.api", api, API_MODULES)
    if not api or not base_url:
        raise InvalidInput(f"{table} needs `api` and `base_url`, or `like`", API_MODULES)
    if own.api_key_env and not own.api_key_env.isidentifier():  # not quoted, as it may be the key
        raise InvalidInput(f"{table}.api_key_env takes the name of a variable that holds the key")
    if not _is_address(base_url.strip()):
        raise InvalidInput(f"the base_url of {table} must be an http:// or https:// address")
    provider = Provider(
        name=name,
        like=like,
        api=api.lower(),
        base_url=base_url.strip().rstrip("/"),
        key_envs=key_envs,
        settings=own,
    )
    _check_quirks(table, own.quirks)
    for model, settings in own.models.items():
        _check_quirks(f"{table}.models.{model}", settings.quirks)
    return provider


def _is_address(text: str) -> bool:
    try:
        address = urlsplit(text)
        return address.scheme in ("http", "https") and bool(address.hostname) and address.port != 0
    except ValueError:
        return False


def _check_quirks(table: str, quirks: Mapping[str, Any]) -> None:
    known = Quirks.__struct_fields__
    for name in quirks:
        if name not in known:
            raise InvalidInput(f"unknown quirk {name!r} in {table}{suggest(name, known)}", known)
    try:
        msgspec.convert(quirks, Quirks)
        if "call_id" in quirks:
            re.compile(quirks["call_id"])
    except (msgspec.ValidationError, re.error) as error:
        raise InvalidInput(f"{table}.quirks: {error}") from None


def _quirks(provider: Provider, model: str) -> Quirks:
    """The API's, the vendor's, the model's, and then what the settings say of both."""
    api = load_api(provider.api)
    quirks = api.quirks | (provider.builtin.quirks if provider.builtin else {})
    for api_name, pattern, more in MODEL_QUIRKS:
        if api_name == provider.api and re.match(pattern, model):
            quirks |= more
    quirks |= provider.settings.quirks
    if own := provider.settings.models.get(model):
        quirks |= own.quirks
    merged, table = msgspec.convert(quirks, Quirks), f"providers.{provider.name}"
    if merged.tool_changes not in (ways := ("narrow", "keep", api.tool_changes)):
        raise InvalidInput.unknown(
            f"tool_changes for {provider.api} in {table}:", merged.tool_changes, ways
        )
    if merged.append_effort and not api.appends_effort:
        raise InvalidInput(f"{table}: the {provider.api} API has no append_effort")
    return merged
