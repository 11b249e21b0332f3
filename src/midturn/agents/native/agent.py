"""The native agent: which models it can use, and what a config comes to on them."""

import asyncio
from collections.abc import Mapping

from msgspec.structs import replace

from midturn.agents.protocol import Host, Resolution, Runner, Traits
from midturn.core.config import NATIVE, OPTION, Config, Effort, clamp_effort, clamp_reason
from midturn.core.errors import InvalidInput, near_matches
from midturn.core.models import ModelInfo, ModelList
from midturn.core.permission import Permission
from midturn.providers.builtin import BUILTIN
from midturn.providers.directory import Directory, Provider
from midturn.providers.http import Http
from midturn.settings.home import Home
from midturn.settings.schema import Settings


class NativeAgent:
    name = NATIVE
    traits = Traits(
        protocol=NATIVE,
        hooks=frozenset(
            {"context", "provider_request", "provider_payload", "tool_call", "tool_result"}
        ),
        handoff="history",
        stateless=True,
    )

    def __init__(
        self, settings: Settings, environ: Mapping[str, str], home: Home, http: Http
    ) -> None:
        self._settings, self._home, self._http = settings, home, http
        self._directory = Directory(settings, environ, home)

    def problem(self) -> str | None:
        try:
            return None if self._directory.usable() else self._advice()
        except InvalidInput as error:
            return str(error)

    def cannot_hold(self, permission: Permission) -> str | None:
        return None

    async def models(self, *, refresh: bool = False) -> ModelList:
        directory = self._directory
        await self._discover(everywhere=refresh)
        default, notice = self._default()
        ids = dict.fromkeys([*self._ids(), *filter(None, [default])])
        models = (replace(directory.describe(each), default=each == default) for each in ids)
        return ModelList(NATIVE, tuple(models), "catalogue", notice if ids else self._advice())

    async def resolve(self, config: Config) -> Resolution:
        model, notice = (config.model, None) if config.model else await self._chosen()
        info = self._directory.target(self._full_id(model)).info
        effort, reason = _effort(config.effort, info)
        return Resolution(
            effective=replace(config, model=info.id, effort=effort, options={}),
            model=info,
            reasons={"effort": reason} if reason else {},
            unsupported={OPTION + key: "the native agent has no options" for key in config.options},
            notices=tuple(filter(None, (notice, self._unlisted(info)))),
        )

    async def start(self, host: Host, config: Config, conversation: str | None) -> Runner:
        from midturn.agents.native.runner import NativeRunner  # it brings aiohttp

        return NativeRunner(host, self._directory, self._http)

    async def close(self) -> None:
        """The connections are the runtime's."""

    async def _discover(self, *, everywhere: bool) -> None:
        """Ask the local servers that the settings name for their models, or else all of them."""
        directory = self._directory
        names = directory.names if everywhere else self._settings.providers
        if servers := [provider for provider in map(directory.provider, names) if provider.local]:
            from midturn.providers.client import list_models

            asks = (list_models(self._http, each.base_url, directory.key(each)) for each in servers)
            for server, models in zip(servers, await asyncio.gather(*asks), strict=True):
                directory.discovered[server.name] = models

    def _ids(self, *providers: Provider) -> list[str]:
        directory = self._directory
        return [
            f"{provider.name}/{model}"
            for provider in providers or directory.usable()
            for model in directory.model_names(provider)
        ]

    def _full_id(self, model: str) -> str:
        """A name without its provider will do, when only one usable provider has it."""
        directory = self._directory
        name, slash, rest = model.partition("/")
        if name.lower() in directory.names and name not in directory.names:
            name = name.lower()
        if name in directory.names:
            if rest:
                return f"{name}/{rest}"
            choices = self._ids(directory.provider(name))
            raise InvalidInput.unknown(f"model (name one as {name}/MODEL)", model, choices)
        ids = self._ids()
        matches = [each for each in ids if each.partition("/")[2] == model]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise InvalidInput(f"{model} is ambiguous; choose {' or '.join(matches)}", matches)
        if slash:
            raise InvalidInput.unknown("provider", name, directory.names)
        for provider in map(directory.provider, directory.names):
            if model in directory.model_names(provider):
                return f"{provider.name}/{model}"  # which lacks its key, as the target will say
        if not ids:
            raise InvalidInput(f"unknown model {model[:80]!r}; {self._advice()}")
        raise InvalidInput.unknown("model", model, ids)

    async def _chosen(self) -> tuple[str, str | None]:
        model, notice = self._default()
        if model is None:
            await self._discover(everywhere=False)
            model, notice = self._default()
        if model is None:
            raise InvalidInput(self._advice())
        return model, notice

    def _default(self) -> tuple[str | None, str | None]:
        """The model to use when none is named, and why that is not the settings' default."""
        directory, defaults, why = self._directory, self._settings.defaults, None
        if defaults.model and defaults.agent in (None, NATIVE):
            try:
                return directory.target(self._full_id(defaults.model)).info.id, None
            except InvalidInput as error:
                why = error
        usable = directory.usable()
        marked = (
            f"{provider.name}/{name}"
            for provider in usable
            for name, own in provider.settings.models.items()
            if own.default
        )
        best = (f"{each.name}/{name}" for each in usable if (name := directory.best_model(each)))
        model = next(marked, None) or next(best, None)
        return model, f"Using {model} in place of the default model: {why}" if why else None

    def _unlisted(self, info: ModelInfo) -> str | None:
        if info.efforts is not None:
            return None
        provider = self._directory.provider(info.id.partition("/")[0])
        names, model = self._directory.model_names(provider), info.id.partition("/")[2]
        if model in names:
            return None
        near = " or ".join(f"{provider.name}/{name}" for name in near_matches(model, names))
        hint = f" Did you mean {near}?" if near else ""
        return f"{info.id} is not in the catalogue or the settings, and is tried as it is.{hint}"

    def _advice(self) -> str:
        directory = self._directory
        if bare := directory.usable():
            name = bare[0].name
            return f"{name} lists no models: start it, or name one with --model {name}/MODEL"
        providers = map(directory.provider, directory.names)
        keys = dict.fromkeys(provider.key_envs[0] for provider in providers if provider.key_envs)
        local = " or ".join(f"{name}/MODEL" for name, each in BUILTIN.items() if not each.key_envs)
        return (
            f"no model provider has a key: set one of {', '.join(keys)}; or use a local server "
            f"with --model {local}; or add a [providers.NAME] table to {self._home.settings}"
        )


def _effort(wanted: Effort | None, info: ModelInfo) -> tuple[Effort | None, str | None]:
    """The effort that requests will have, and why that is not the wanted one."""
    if wanted is None:
        return None, None
    if info.efforts is None:
        return None, f"the efforts of {info.id} are not known; list them in the settings"
    effort = clamp_effort(wanted, info.efforts)
    return effort, None if effort == wanted else clamp_reason(info.id, info.efforts)
