"""An agent's models: asked of its program once, and kept on disk."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from midturn.core.errors import AgentError, InvalidInput
from midturn.core.models import ModelInfo, ModelList
from midturn.providers.catalogue import with_settings
from midturn.settings.files import write_private
from midturn.settings.schema import ModelSettings

DEADLINE = 30.0  # seconds for a probe
MAX_AGE = 86400.0  # after which a listing probes again; checking a config does not
RETRY_AFTER = 60.0  # for which checking a config does not repeat a probe that failed


class Offer(Struct, frozen=True):
    """What a probe found. The agent's current model is marked as the default."""

    models: tuple[ModelInfo, ...]
    aliases: dict[str, str] = {}  # further ids that it takes, each with the model that it is like
    unsupported: dict[str, str] = {}  # config keys that it turned out not to have, each with why
    options: dict[str, tuple[str | bool, ...]] = {}  # its own keys, each with its values
    modes: tuple[str, ...] = ()  # its own permission modes
    mode: str | None = None  # the one that a new conversation starts in


class _Record(Struct, frozen=True):
    build: str
    time: float
    offer: Offer


class Discovery:
    def __init__(
        self,
        agent: str,
        file: Path,
        own: Mapping[str, ModelSettings],
        build: Callable[[], str],
        probe: Callable[[], Awaitable[Offer]],
    ) -> None:
        self._agent, self._file, self._own = agent, file, own
        self._build, self._probe = build, probe
        self._record: _Record | None = None
        self._failure: AgentError | None = None
        self._probing: asyncio.Task[None] | None = None
        self._probed_at = float("-inf")  # by the monotonic clock
        with contextlib.suppress(OSError, ValueError):
            self._record = msgspec.json.decode(file.read_bytes(), type=_Record)

    @property
    def offer(self) -> Offer:
        return self._record.offer if self._record else Offer(())

    @property
    def probed(self) -> bool:
        return self._record is not None

    async def models(self, *, refresh: bool = False) -> ModelList:
        """The list for a person to choose from. Raises `AgentError` when there is none."""
        if refresh or not self._is_current(MAX_AGE):
            await self._probe_once()
        return self._listing()

    async def choose(self, id: str | None) -> tuple[ModelInfo | None, str | None]:
        """The model `id`, or the default, and any caveat. Raises `InvalidInput`, `AgentError`."""
        asked_at = time.monotonic()
        listing = await self._known()
        if self._find(id, listing) is None and id and self._probed_at < asked_at:
            listing = await self.models(refresh=True)  # it may be newer than our list
        model = self._find(id, listing)
        if model is None and id and listing.models:
            raise InvalidInput.unknown(f"{self._agent} model", id, (m.id for m in listing.models))
        return model, listing.notice

    async def close(self) -> None:
        if self._probing:
            self._probing.cancel()
            await asyncio.wait([self._probing])

    async def _known(self) -> ModelList:
        """The list, without a wait wherever this build of the program was ever asked."""
        failed_lately = self._failure and time.monotonic() - self._probed_at < RETRY_AFTER
        if not self._is_current(float("inf")) and not failed_lately:
            await self._probe_once()
        return self._listing()

    def _find(self, id: str | None, listing: ModelList) -> ModelInfo | None:
        if id is None:
            return next((model for model in listing.models if model.default), None)
        models = {model.id: model for model in listing.models}
        for alias, like in self.offer.aliases.items():
            models.setdefault(alias, replace(models[like], id=alias))
        folded = {name.casefold(): model for name, model in models.items()}
        return models.get(id) or folded.get(id.casefold())

    def _is_current(self, max_age: float) -> bool:
        record = self._record
        return bool(
            record and record.build == self._build() and time.time() - record.time < max_age
        )

    async def _probe_once(self) -> None:
        if self._probing is None or self._probing.done():
            self._probing = asyncio.create_task(self._run_probe())
        probing = self._probing
        await asyncio.wait([probing])  # a caller that gives up leaves it to the others
        if probing.cancelled():
            raise AgentError(f"{self._agent} was closed while it listed its models")
        probing.result()

    async def _run_probe(self) -> None:
        try:
            async with asyncio.timeout(DEADLINE):
                self._record = _Record(self._build(), time.time(), await self._probe())
        except TimeoutError:
            self._failure = AgentError(f"{self._agent} did not list its models in {DEADLINE:g} s")
        except AgentError as error:
            self._failure = error
        else:
            self._failure = None
            with contextlib.suppress(OSError):  # without a cache, the next process probes again
                write_private(self._file, msgspec.json.encode(self._record))
        self._probed_at = time.monotonic()

    def _listing(self) -> ModelList:
        source: Literal["agent", "last_known", "settings"] = "agent"
        notice = None
        if failure := self._failure:
            if self._record:
                source, notice = "last_known", f"{failure}; this is the last known list"
            elif self._own:
                source, notice = "settings", f"{failure}; this list is from the settings"
            else:
                raise AgentError(str(failure), failure.kind)
        return ModelList(self._agent, _merged(self.offer.models, self._own), source, notice)


def _merged(
    offered: tuple[ModelInfo, ...], own: Mapping[str, ModelSettings]
) -> tuple[ModelInfo, ...]:
    """The agent's models under the user's labels, then the user's additions, with one default."""
    models: dict[str, ModelInfo] = {}
    for model in offered:
        models.setdefault(model.id, model)
    for id, settings in own.items():
        models[id] = with_settings(models.get(id) or ModelInfo(id=id, name=id), settings)
    defaults = [id for id in own if own[id].default] + [m.id for m in offered if m.default]
    default = next(iter([*defaults, *models]), None)
    return tuple(replace(model, default=model.id == default) for model in models.values())
