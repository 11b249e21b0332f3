"""A session's config as an editor's pickers."""

from contextlib import suppress

from midturn.agents.acp.schema import CATEGORIES, Choice, Option
from midturn.core.config import EFFORTS
from midturn.core.errors import MidturnError
from midturn.core.models import ModelInfo
from midturn.core.permission import MEANINGS
from midturn.core.status import Status
from midturn.process.frames import Json
from midturn.session.interface import Runtime

KEYS = ("agent", "model", "effort", "permission")


class Pickers:
    """Keeps the lists of agents and models, which are slow to get."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._agents: list[str] = []
        self._models: dict[str, tuple[ModelInfo, ...]] = {}

    async def options(self, status: Status) -> list[Option]:
        config = status.config
        self._agents = self._agents or [
            a.name for a in await self._runtime.agents() if not a.problem
        ]
        if config.agent not in self._models:
            with suppress(MidturnError):  # the other pickers are then the way out
                self._models[config.agent] = (await self._runtime.models(config.agent)).models
        models = self._models.get(config.agent, ())
        efforts = next((model.efforts for model in models if model.id == config.model), None)
        if efforts is None:
            efforts = EFFORTS if status.effective.effort else ()
        choices = {
            "agent": [Choice(name, name) for name in self._agents],
            "model": [Choice(model.name, model.id, model.id) for model in models],
            "effort": [Choice(level, level) for level in efforts],
            "permission": [Choice(mode, mode, meaning) for mode, meaning in MEANINGS.items()],
        }
        shown = (key for key in KEYS if config.get(key) and (key != "effort" or efforts))
        return [_option(status, key, choices[key]) for key in shown]


def modes(status: Status) -> Json:
    """The permission, for clients that know no config options."""
    available = [{"id": mode, "name": mode, "description": text} for mode, text in MEANINGS.items()]
    return {"currentModeId": status.config.permission, "availableModes": available}


def _option(status: Status, key: str, choices: list[Choice]) -> Option:
    """It shows what was requested; its description says if something else runs."""
    requested, effective = status.config.get(key), status.effective.get(key)
    running = (status.in_flight or status.effective).get(key) if key != "permission" else effective
    description = None
    if status.is_held(key):
        description = f"Deferred to the next turn; {running} until then"
    elif running != effective:
        description = f"From the next request; {running} until then"
    elif effective != requested:
        description = f"Runs as {effective}"
    if all(choice.value != requested for choice in choices):
        choices = [*choices, Choice(requested, requested)]
    return Option(key, key.title(), "select", requested, CATEGORIES.get(key), description, choices)
