"""What is read from disk for a session: settings, resources and extensions. A reload makes anew."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from midturn.agents.protocol import Agent
from midturn.core.config import NATIVE, Config
from midturn.core.errors import InvalidInput
from midturn.core.patch import one_of
from midturn.core.policy import Policy
from midturn.core.resources import Resources
from midturn.providers.builtin import BUILTIN, key_variables
from midturn.session.equipment.extensions import Extensions, load_extensions
from midturn.session.equipment.services import Services
from midturn.settings.layers import load_settings
from midturn.settings.resources import load_resources
from midturn.settings.schema import Settings
from midturn.settings.trust import project_folder
from midturn.tools.workspace import Workspace


class Environment(Struct, frozen=True):
    settings: Settings
    resources: Resources
    extensions: Extensions
    agents: Mapping[str, Agent]
    workspace: Workspace
    notices: list[str]

    @classmethod
    async def load(cls, services: Services, cwd: Path, session_id: str) -> "Environment":
        home = services.home
        loaded = load_settings(home, cwd)
        resources, notices = load_resources(home, cwd, trusted=loaded.trusted)
        folders = [home.config / "extensions"]
        if loaded.trusted and (project := project_folder(cwd, home)):
            folders.append(project / "extensions")
        extensions = await load_extensions(services.installed_extensions, folders)
        providers = extensions.providers | loaded.settings.providers
        settings = replace(loaded.settings, providers=providers)
        elsewhere = (file for file in services.store.files if not file.startswith(f"{home.data}/"))
        secrets = (*settings.sandbox.secrets, *elsewhere)
        workspace = Workspace(
            cwd,
            session_id=session_id,
            home=home,
            environ=services.environ,
            settings=replace(settings.sandbox, secrets=secrets),
            key_variables=key_variables(settings),
        )
        agents = services.agents(settings, trusted=loaded.trusted)
        made = cls(settings, resources, extensions, agents, workspace, loaded.notices + notices)
        made.notices.extend(f"in the settings, {e}" for e in made.misspellings(settings.defaults))
        return made

    @classmethod
    @asynccontextmanager
    async def briefly(cls, services: Services, cwd: Path) -> AsyncIterator["Environment"]:
        """For a question that belongs to no session."""
        environment = await cls.load(services, cwd, "none")
        try:
            yield environment
        finally:
            await environment.extensions.shut_down()

    def agent(self, name: str) -> Agent:
        return self.agents[one_of("agent", name, list(self.agents))]

    def default_agent(self) -> str:
        """The user's choice; else our own, if a provider can be used; else an installed one."""
        if chosen := self.settings.defaults.agent:
            return chosen
        if self.settings.defaults.model:
            return NATIVE
        usable = (a for a in self.agents.values() if not (a.traits.only_by_name or a.problem()))
        return next((agent.name for agent in usable), NATIVE)

    def default_config(self, agent: str) -> Config:
        """The model, tools and options in the settings are meant for the default agent only."""
        defaults = self.settings.defaults
        config = Config(agent, None, defaults.effort, defaults.permission)
        if agent != (defaults.agent or NATIVE):
            return config
        return replace(config, model=defaults.model, tools=defaults.tools, options=defaults.options)

    def presets(self) -> dict[str, dict[str, Any]]:
        return {
            name: {key: value for key, value in asdict(preset).items() if value not in (None, {})}
            for name, preset in self.settings.presets.items()
        }

    def policy(self, own: Mapping[str, Any]) -> Policy:
        """The settings' policy, under the session's `own` fields."""
        return replace(self.settings.defaults, **own) if own else self.settings.defaults

    def candidate(self, written: str) -> tuple[str, str | None]:
        """The agent and model of an entry in a fallback list."""
        name, _, model = written.strip().partition(":")
        for agent in self.agents:
            if agent.casefold() == name.casefold():
                return agent, model or None
        return NATIVE, written.strip()

    def misspellings(self, policy: Policy) -> Iterator[InvalidInput]:
        """To be told now, and not on the day of the outage. A key or a program may yet come."""
        for preset in filter(None, (policy.cost_preset, policy.after_plan)):
            if preset not in self.settings.presets:
                yield InvalidInput.unknown("preset", preset, self.settings.presets)
        for agent, model in map(self.candidate, policy.fallback):
            if agent != NATIVE or model is None:
                continue
            provider, slash, _ = model.partition("/")
            providers = self.settings.providers | BUILTIN
            if not slash:
                choices = [*self.agents, "PROVIDER/MODEL"]
                yield InvalidInput.unknown("fallback", model.partition(":")[0], choices)
            elif provider not in providers and provider.lower() not in providers:
                yield InvalidInput.unknown("fallback provider", provider, providers)
