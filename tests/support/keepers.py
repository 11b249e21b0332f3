"""Stand-ins for outside agents: the native loop, with a config and a gate of its own.

A keeper knows only what the session has delivered to it, and says so in each request.
"""

import asyncio

import pytest
from msgspec.structs import replace

from midturn.agents.native.agent import NativeAgent
from midturn.agents.native.runner import NativeRunner
from midturn.agents.protocol import Grant, Outcome, Traits
from midturn.core.config import Config
from midturn.core.permission import judge
from midturn.session.equipment import services

# When each keeper can take a key in a running turn. Any other key waits for the next turn.
TIMINGS = {
    "nimble": {"permission": "now", "model": "next_request", "options.mood": "next_request"},
    "rigid": {},
}
REFUSED_MOOD = "sour"


@pytest.fixture
def keepers(monkeypatch):
    """Sessions that are opened from now on have the keepers among their agents."""
    build = services.build_agents

    def build_with_keepers(*arguments, **keywords):
        agents = build(*arguments, **keywords)
        for name in TIMINGS:
            agents._protocols[name], agents._made[name] = "keeper", Keeper(name, agents["native"])
        return agents

    monkeypatch.setattr(services, "build_agents", build_with_keepers)


class Keeper(NativeAgent):
    traits = Traits(protocol="keeper", hooks=frozenset(), handoff="history")

    def __init__(self, name, native):
        vars(self).update(vars(native), name=name)

    async def resolve(self, config):
        resolution = await super().resolve(config)
        effective = replace(resolution.effective, tools=None, options=config.options)
        return replace(resolution, effective=effective, unsupported={"tools": "it has its own"})

    async def start(self, host, config, conversation):
        await asyncio.sleep(0.001)
        return KeeperRunner(self, _OwnMind(host, self.name), self._directory, self._http)


class KeeperRunner(NativeRunner):
    def __init__(self, agent, mind, directory, http):
        super().__init__(mind, directory, http)
        self._agent, self._mind, self._told = agent, mind, Config(agent.name, "chat/plain")

    def timing(self, key, config):
        return TIMINGS[self._agent.name].get(key, "next_turn")

    async def reconfigure(self, config, keys):
        await asyncio.sleep(0 if list(keys) == ["permission"] else 0.002)
        taken = [key for key in keys if config.get(key) != REFUSED_MOOD]
        self._told = self._told.updated(config.pick(taken))
        effective = self._mind.config = (await self._agent.resolve(self._told)).effective
        taken += ["effort"] * ("model" in taken)
        outcomes = {key: Outcome("failed", reason="it will not be sour") for key in keys}
        return outcomes | {key: Outcome("applied", effective.get(key)) for key in taken}


class _OwnMind:
    """The host, except that the config is the agent's own, and what that allows is not asked."""

    def __init__(self, host, name):
        self._host, self.config = host, Config(name, "chat/plain", permission="full")

    def __getattr__(self, name):
        return getattr(self._host, name)

    async def begin_step(self):
        config = self.config
        step = await self._host.begin_step(config)
        own = f"Keeper {config.agent} {config.permission} {config.get('options.mood')}."
        text = f"{step.resources.system_prompt or ''} {own}"
        return replace(step, resources=replace(step.resources, system_prompt=text))

    async def authorize(self, call, assess):
        action = await assess(call)
        if judge(self.config.permission, action.reach) == "allow":
            await self._host.started(call, action.summary)
        if judge(self.config.permission, action.reach) == "allow":  # that was a wait
            return Grant(call.id, call, action, self.config.permission)
        return await self._host.authorize(call, assess)
