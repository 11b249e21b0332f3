"""Bringing a config into force on a live agent, one key at a time."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any

from midturn.agents.outside.agent import OutsideAgent
from midturn.agents.protocol import Outcome, Timing
from midturn.core.config import OPTION, Config, Effort, clamp_effort, clamp_reason
from midturn.core.errors import AgentError, InvalidInput
from midturn.core.models import ModelInfo
from midturn.process.frames import RpcError

_ORDER = ("model", "effort", OPTION, "permission")  # each may reset those after it


class Configurable(ABC):
    """The half of a runner that takes changes. An `RpcError` is the agent's refusal of a value."""

    def __init__(self, agent: OutsideAgent, config: Config) -> None:
        self.agent = agent
        self.config = config  # as the agent has confirmed it
        self.model: ModelInfo | None = None

    @abstractmethod
    async def deliver(self, key: str, value: Any) -> Outcome:
        """Set the model, the effort or the permission, and read it back.

        The model is one that the agent lists, and the effort is clamped to `efforts`.
        """

    async def deliver_option(self, name: str, value: Any) -> Outcome:
        return Outcome("unsupported", reason=self.agent.lacks_option(name, value))

    def efforts(self) -> Collection[Effort] | None:
        """What the present model offers. None: not known."""
        return self.model.efforts if self.model else None

    def timing(self, key: str, config: Config) -> Timing:
        return self.agent.profile.timing.get(key, "next_turn")

    async def reconfigure(self, config: Config, keys: Collection[str]) -> Mapping[str, Outcome]:
        outcomes = {key: Outcome("applied", config.get(key)) for key in keys}
        moved = {*keys, "effort"} if "model" in keys else set(keys)
        with self.agent.understanding():
            for key in (key for kind in _ORDER for key in sorted(moved) if key.startswith(kind)):
                try:
                    outcome = await self._bring(key, config.get(key))
                except (RpcError, InvalidInput) as refusal:
                    outcome = Outcome("failed", self.config.get(key), str(refusal))
                if outcome.status != "failed":
                    self.config = self.config.updated({key: outcome.effective})
                if key in keys or outcome.status == "applied":
                    outcomes[key] = outcome
        return outcomes

    async def _bring(self, key: str, value: Any) -> Outcome:
        if why := self.agent.unsupported.get(key):
            return Outcome("unsupported", reason=why)
        if key.startswith(OPTION):
            return await self.deliver_option(key.removeprefix(OPTION), value)
        if key == "model":
            return await self._bring_model(value)
        if key == "effort":
            return await self._bring_effort(value)
        if key == "permission" and (why := self.agent.cannot_hold(value)):
            raise InvalidInput(why)
        return await self.deliver(key, value)

    async def _bring_model(self, id: str | None) -> Outcome:
        try:
            model, _ = await self.agent.discovery.choose(id)
        except AgentError:  # there is no list, so the live agent is the judge
            model = None
        if (id := model.id if model else id) is None:
            return Outcome("applied", self.config.model)
        outcome = await self.deliver("model", id)
        if outcome.status == "applied":
            self.model = model
        return outcome

    async def _bring_effort(self, wanted: Effort | None) -> Outcome:
        if wanted is None:
            return Outcome("applied")
        offered = self.efforts()
        effort = wanted if offered is None else clamp_effort(wanted, offered)
        outcome = await self.deliver("effort", effort)
        if offered is not None and outcome == Outcome("applied", effort) and effort != wanted:
            return Outcome("applied", effort, clamp_reason(str(self.config.model), offered))
        return outcome
