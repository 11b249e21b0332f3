"""One runner, and what it has been told of the config."""

import asyncio
from collections.abc import Collection
from typing import Any

from midturn.agents.protocol import Agent, Outcome, Runner
from midturn.core.config import Config
from midturn.core.errors import AgentError

ANSWER_SECONDS = 60.0  # a change of model may wait for the agent's own call to its API
TIGHTEN_SECONDS = 3.0


class Delivery:
    def __init__(self, agent: Agent, runner: Runner) -> None:
        self.agent, self.runner = agent, runner
        self.stale: str | None = None  # why it must be rebuilt before the next prompt
        self.changing_permission = 0
        self.told = asyncio.Event()  # the next end of a `tell`
        self._told: dict[str, tuple[Any, Outcome]] = {}

    @property
    def usable(self) -> bool:
        return self.stale is None and self.runner.alive

    def outcome(self, config: Config, key: str) -> Outcome | None:
        """What the agent made of this value of `key`, if it is the last that it was told."""
        value, outcome = self._told.get(key, (None, None))
        return outcome if value == config.get(key) else None

    def applied(self, config: Config) -> dict[str, Outcome]:
        """The keys of `config` that the agent has."""
        outcomes = {key: self.outcome(config, key) for key in self._told}
        return {key: each for key, each in outcomes.items() if each and each.status == "applied"}

    def undelivered(self, config: Config) -> list[str]:
        if self.agent.traits.stateless:
            return []
        keys = dict.fromkeys([*config.all_keys(), *self._told])
        return [key for key in keys if key != "agent" and not self._has(config, key)]

    def forget(self, key: str) -> None:
        self._told.pop(key, None)

    async def tell(
        self, config: Config, keys: Collection[str], seconds: float = ANSWER_SECONDS
    ) -> dict[str, Outcome]:
        """Deliver `keys`. If any is not accounted for, the runner is stale."""
        if not keys or not self.usable:
            return {}
        self.changing_permission += "permission" in keys
        outcomes: dict[str, Outcome] = {}
        try:
            async with asyncio.timeout(seconds):
                outcomes = dict(await self.runner.reconfigure(config, keys))
        except AgentError as error:
            self.stale = str(error)
        except TimeoutError:
            self.stale = f"{self.agent.name} did not answer within {seconds:g} s"
        except asyncio.CancelledError:
            self.stale = "a change was cut short"
            raise
        finally:
            self.changing_permission -= "permission" in keys
            self.told.set()
            self.told.clear()
        if missing := [key for key in keys if key not in outcomes]:
            self.stale = self.stale or f"{self.agent.name} did not confirm {', '.join(missing)}"
        for key, outcome in outcomes.items():
            if key in keys:
                self._told[key] = (config.get(key), outcome)
            elif key in self._told:  # it moved with another
                self._told[key] = (self._told[key][0], outcome)
        return outcomes

    def refuse(self, config: Config, key: str, reason: str) -> Outcome:
        self._told[key] = (config.get(key), outcome := Outcome("failed", reason=reason))
        return outcome

    def _has(self, config: Config, key: str) -> bool:
        if key == "tools" and config.tools is None and key not in self._told:
            return True  # every agent starts with all its tools
        outcome = self.outcome(config, key)
        return outcome is not None and outcome.status != "failed"
