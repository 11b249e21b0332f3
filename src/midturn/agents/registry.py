"""The agents that a runtime offers. Each is imported and made when it is first used."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import TYPE_CHECKING

from midturn.core.config import NATIVE
from midturn.core.errors import InvalidInput
from midturn.settings.home import Home
from midturn.settings.schema import Settings

if TYPE_CHECKING:
    from midturn.agents.protocol import Agent
    from midturn.providers.http import Http

# For each protocol, its class in `midturn.agents.PROTOCOL.agent`.
ADAPTERS = {
    "acp": "AcpAgent",
    "claude": "ClaudeAgent",
    "codex": "CodexAgent",
}
# The agents that need no settings, with their protocols, in the order of preference.
WELL_KNOWN = {
    "claude": "claude",
    "codex": "codex",
    "opencode": "acp",
    "gemini": "acp",
    "qwen": "acp",
}


class Agents(Mapping[str, "Agent"]):
    def __init__(
        self,
        settings: Settings,
        environ: Mapping[str, str],
        home: Home,
        http: "Http",
        trusted: bool,
    ) -> None:
        self._settings, self._environ, self._home = settings, environ, home
        self._http, self._trusted = http, trusted
        self._made: dict[str, Agent] = {}
        self._protocols = {NATIVE: NATIVE} | WELL_KNOWN
        for name, own in settings.agents.items():
            if name == NATIVE:
                raise InvalidInput("[agents.native] is built in; set it up under [providers]")
            if not (protocol := own.protocol or WELL_KNOWN.get(name)):
                raise InvalidInput(f"[agents.{name}] needs a `protocol`: {', '.join(ADAPTERS)}")
            self._protocols[name] = protocol

    def __getitem__(self, name: str) -> "Agent":
        if name not in self._made:
            protocol = self._protocols[name]
            module = import_module(f"midturn.agents.{protocol}.agent")
            shared = (self._settings, self._environ, self._home)
            self._made[name] = (
                module.NativeAgent(*shared, self._http)
                if protocol == NATIVE
                else getattr(module, ADAPTERS[protocol])(name, *shared, self._trusted)
            )
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._protocols

    def __iter__(self) -> Iterator[str]:
        return iter(self._protocols)

    def __len__(self) -> int:
        return len(self._protocols)

    async def close(self) -> None:
        """Close those that were used."""
        for agent in self._made.values():
            await agent.close()


def build_agents(
    settings: Settings, environ: Mapping[str, str], home: Home, http: "Http", *, trusted: bool
) -> Agents:
    """`trusted` says whether the project's own agent hooks and tool servers may load."""
    return Agents(settings, environ, home, http, trusted)
