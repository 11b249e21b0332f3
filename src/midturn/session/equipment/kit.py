"""What a session works with that is not stored: its environment, and what its host gave it."""

import asyncio
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from midturn.agents.protocol import Agent, Resolution
from midturn.core.config import Config
from midturn.core.errors import InvalidInput
from midturn.core.resources import Resources, StreamOptions
from midturn.session.equipment.environment import Environment
from midturn.session.equipment.hooks import Registration
from midturn.session.equipment.services import Services
from midturn.session.equipment.toolbox import Toolbox


class Kit:
    def __init__(self, services: Services, environment: Environment) -> None:
        self.services = services
        self.environment = environment
        self.toolbox = Toolbox(environment)
        self.own_hooks: list[Registration] = []
        self.own_resources: dict[str, Any] = {}
        self.own_options: dict[str, Any] = {}
        self.notices = list(environment.notices)  # told at the next turn, when someone listens

    @property
    def resources(self) -> Resources:
        return replace(self.environment.resources, **self.own_resources)

    @property
    def options(self) -> StreamOptions:
        return replace(self.environment.settings.stream, **self.own_options)

    def hooks(self) -> Iterator[Registration]:
        yield from self.environment.extensions.hooks
        yield from self.own_hooks

    def agent(self, name: str) -> Agent:
        return self.environment.agent(name)

    def usable_agent(self, name: str) -> Agent:
        agent = self.agent(name)
        # Without a model, the native agent has only the general problem; `resolve` knows more.
        if not agent.traits.stateless and (problem := agent.problem()):
            raise InvalidInput(problem)
        for hook in self.hooks():
            hook.check(agent)
        return agent

    async def check_tools(self, names: tuple[str, ...]) -> None:
        self.notices += await self.toolbox.connect()
        for name in names:
            if name not in self.toolbox.tools:
                raise InvalidInput.unknown("tool", name, self.toolbox.tools)

    async def resolve(self, config: Config) -> Resolution:
        return await self.usable_agent(config.agent).resolve(config)

    async def comes_to(self, config: Config) -> Config:
        """The effective form of a config that was valid once; if no longer, a turn will say so."""
        try:
            return (await self.resolve(config)).effective
        except InvalidInput:
            return config

    async def close(self) -> None:
        await self.environment.extensions.shut_down()
        await self.toolbox.close()
        await asyncio.to_thread(self.environment.workspace.close)
