"""The tools that a session can offer the native agent, from wherever they come."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from midturn.core.errors import InvalidInput, MidturnError, NotFound
from midturn.session.equipment.environment import Environment
from midturn.settings.schema import McpSettings
from midturn.tools.base import Tool
from midturn.tools.builtin.registry import BUILTIN

if TYPE_CHECKING:
    from midturn.tools.mcp import McpServer


class Toolbox:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self.own: list[Tool] = list(BUILTIN.values())
        self._wanted: dict[str, McpSettings | None] = {}  # what the host changed of the settings'
        self._servers: dict[str, McpServer] = {}
        self._connected = False
        self._missing: list[str] = []
        self._lock = asyncio.Lock()
        self.tools = self._gather(self.own, environment, {})

    def replace(self, tools: Iterable[Tool]) -> None:
        own = list(tools)
        self.tools = self._gather(own, self._environment, self._servers)
        self.own = own

    def check(self, environment: Environment) -> None:
        self._gather(self.own, environment, {})

    def newly_missing(self, active: Iterable[str] | None) -> list[str]:
        """A notice, once, for each active tool that is not there."""
        before, self._missing = self._missing, [n for n in active or () if n not in self.tools]
        return [f"the active tool {n} is no longer there" for n in self._missing if n not in before]

    async def connect(self) -> list[str]:
        """Start the tool servers, when their tools are first needed. Gives the notices."""
        notices = []
        async with self._lock:
            if not self._connected:
                for name, settings in (self._environment.settings.mcp | self._wanted).items():
                    try:
                        if settings and name not in self._servers:
                            await self._add(name, settings)
                    except MidturnError as error:
                        notices.append(f"the tool server {name} is left out: {error}")
                self._connected = True
        return notices

    async def set_server(self, name: str, settings: McpSettings | None) -> list[str]:
        server: McpServer | None
        async with self._lock:
            if settings:
                server = await self._add(name, settings)
            else:
                known = self._environment.settings.mcp | self._wanted
                if not known.get(name):
                    raise NotFound.unknown("tool server", name, filter(known.get, known))
                server = self._servers.get(name)
                await self._swap({key: s for key, s in self._servers.items() if key != name})
            self._wanted[name] = settings
        return [tool.spec.name for tool in server.tools] if server else []

    async def rebuild(self, environment: Environment) -> None:
        async with self._lock:
            self._environment, self._connected = environment, False
            await self._swap({})

    async def close(self) -> None:
        async with self._lock:
            await self._swap({})

    async def _add(self, name: str, settings: McpSettings) -> "McpServer":
        from midturn.tools.mcp import McpServer

        server = await McpServer.connect(name, settings, self._environment.workspace)
        try:
            await self._swap(self._servers | {name: server})
        except InvalidInput:
            await server.close()
            raise
        return server

    async def _swap(self, servers: "dict[str, McpServer]") -> None:
        self.tools = self._gather(self.own, self._environment, servers)
        gone = [server for server in self._servers.values() if server not in servers.values()]
        self._servers = servers
        await asyncio.gather(*(server.close() for server in gone))

    @staticmethod
    def _gather(
        own: list[Tool], environment: Environment, servers: "Mapping[str, McpServer]"
    ) -> dict[str, Tool]:
        served = [tool for server in servers.values() for tool in server.tools]
        tools: dict[str, Tool] = {}
        for tool in (*own, *environment.extensions.tools, *served):
            if tool.spec.name in tools:
                raise InvalidInput(f"two tools are named {tool.spec.name!r}")
            tools[tool.spec.name] = tool
        return tools
