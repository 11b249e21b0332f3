"""What a settings file can say."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from midturn.core.config import Effort
from midturn.core.models import Prices
from midturn.core.permission import Permission
from midturn.core.policy import Policy
from midturn.core.resources import StreamOptions

Size = Annotated[int, Meta(ge=1)]  # in tokens


class _Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Preset(_Table, frozen=True, kw_only=True):
    agent: str | None = None
    model: str | None = None
    effort: Effort | None = None
    permission: Permission | None = None
    tools: tuple[str, ...] | None = None
    options: dict[str, Any] = {}


class Defaults(Policy, frozen=True, kw_only=True):
    """A new session's config, and every session's policy."""

    agent: str | None = None
    model: str | None = None
    effort: Effort = "medium"
    permission: Permission = "ask"
    tools: tuple[str, ...] | None = None
    options: dict[str, Any] = {}


class ModelSettings(_Table, frozen=True, kw_only=True):
    """What is left out comes from the catalogue, or from the agent."""

    name: str | None = None
    context_window: Size | None = None
    max_output: Size | None = None
    efforts: tuple[Effort, ...] | None = None
    images: bool | None = None
    prices: Prices | None = None
    default: bool = False
    quirks: dict[str, Any] = {}


class ProviderSettings(_Table, frozen=True, kw_only=True):
    """What is left out comes from the built-in provider of this name, or from the one in `like`."""

    like: str | None = None
    api: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    headers: dict[str, str] = {}
    quirks: dict[str, Any] = {}
    models: dict[str, ModelSettings] = {}


class AgentSettings(_Table, frozen=True, kw_only=True):
    protocol: Literal["claude", "codex", "acp"] | None = None
    command: tuple[str, ...] = ()
    env: dict[str, str] = {}
    enabled: bool = True
    modes: dict[Permission, str | bool] = {}
    models: dict[str, ModelSettings] = {}


class McpSettings(_Table, frozen=True, kw_only=True):
    """A tool server: a `command` to speak to on stdio, or a `url`."""

    command: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}
    safe: bool | tuple[str, ...] = False  # the tools that may run unasked, or True for all


class SandboxSettings(_Table, frozen=True, kw_only=True):
    env: tuple[str, ...] = ()  # more variables that commands may see
    writable: tuple[str, ...] = ()  # more folders that count as the workspace
    secrets: tuple[str, ...] = ()  # more paths that cannot be read below `full`


class Settings(_Table, frozen=True, kw_only=True):
    defaults: Defaults = Defaults()
    providers: dict[str, ProviderSettings] = {}
    agents: dict[str, AgentSettings] = {}
    presets: dict[str, Preset] = {}
    mcp: dict[str, McpSettings] = {}
    sandbox: SandboxSettings = SandboxSettings()
    stream: StreamOptions = StreamOptions()
