"""What the sessions of one process share."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Protocol

from midturn.agents.registry import Agents, build_agents
from midturn.providers.http import Http
from midturn.session.equipment.extensions import installed_extensions
from midturn.settings.home import Home
from midturn.settings.schema import Settings
from midturn.store.protocol import Store

MAX_AGENT_SETS = 32


class Process(Protocol):
    """A session's outside agent."""

    def yield_if_idle(self) -> bool: ...


class Services:
    def __init__(
        self, store: Store, home: Home, environ: Mapping[str, str], brief: bool, max_processes: int
    ) -> None:
        self.store, self.home, self.environ = store, home, environ
        self.brief = brief  # this process only makes a change and leaves; it runs no turn
        self.max_processes = max_processes
        self.processes: list[Process] = []
        self._http = Http()
        self._agents: list[tuple[Settings, bool, Agents]] = []

    @cached_property
    def installed_extensions(self) -> list[Any]:
        return installed_extensions()

    def look_for_extensions_again(self) -> None:
        self.__dict__.pop("installed_extensions", None)

    def agents(self, settings: Settings, *, trusted: bool) -> Agents:
        """Sessions with equal settings share their agents, and so each probe for models."""
        for known, known_trusted, agents in self._agents:
            if known_trusted == trusted and known == settings:
                return agents
        agents = build_agents(settings, self.environ, self.home, self._http, trusted=trusted)
        self._agents = [(settings, trusted, agents), *self._agents[:MAX_AGENT_SETS]]
        return agents

    async def close(self) -> None:
        for _, _, agents in self._agents:
            await agents.close()
        await self._http.close()
