"""What can be chosen: agents and their models."""

from typing import Literal

from msgspec import Struct

from midturn.core.config import Effort


class Prices(Struct, frozen=True, forbid_unknown_fields=True):
    """US dollars for a million tokens."""

    input: float = 0
    output: float = 0
    cache_read: float = 0
    cache_write: float = 0


class ModelInfo(Struct, frozen=True, kw_only=True):
    id: str  # as the config takes it: `provider/model` for the native agent
    name: str
    efforts: tuple[Effort, ...] | None = None  # None: not known until the model is selected
    context_window: int | None = None
    max_output: int | None = None
    images: bool = True
    prices: Prices | None = None
    default: bool = False


class ModelList(Struct, frozen=True):
    """An agent's models, of which exactly one is the default."""

    agent: str
    models: tuple[ModelInfo, ...]
    source: Literal["catalogue", "agent", "last_known", "settings"]
    notice: str | None = None


class AgentInfo(Struct, frozen=True):
    name: str
    protocol: str
    problem: str | None  # why it cannot be used, and how to mend that
