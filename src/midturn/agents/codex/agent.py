"""Codex as an agent: its login, its models, and how it is started."""

import contextlib
import tomllib
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from midturn.agents.codex.wire import effort_from, flags
from midturn.agents.outside.agent import OutsideAgent
from midturn.agents.outside.discovery import Offer
from midturn.agents.outside.profile import Profile
from midturn.agents.protocol import Host, Traits
from midturn.core.config import EFFORTS, Config
from midturn.core.errors import AgentError
from midturn.core.models import ModelInfo
from midturn.core.permission import Permission
from midturn.process.connection import Connection
from midturn.process.frames import Json

if TYPE_CHECKING:
    from midturn.agents.codex.runner import CodexRunner

HELLO = {
    "clientInfo": {"name": "midturn", "version": "1"},
    # Permission profiles, thread settings and background terminals are behind this switch.
    "capabilities": {"experimentalApi": True, "optOutNotificationMethods": ["turn/diff/updated"]},
}


class CodexAgent(OutsideAgent):
    profile = Profile(
        title="Codex",
        traits=Traits(protocol="codex", hooks=frozenset(), handoff="history"),
        command=("codex",),
        install="npm install -g @openai/codex",
        login="run `codex login`, or set OPENAI_API_KEY",
        tested=("0.173.0", "0.173.0"),
        keys=("CODEX_API_KEY", "OPENAI_API_KEY"),
        tokens=("CODEX_ACCESS_TOKEN",),
        # A turn of Codex's keeps what it began with, even when its thread is told otherwise.
        timing={"model": "next_turn", "effort": "next_turn", "permission": "next_turn"},
    )

    @property
    def env(self) -> dict[str, str]:
        """With the key of a provider that the user's Codex config has chosen."""
        env = super().env
        name = _provider(_own_config(env)).get("env_key", "")
        return {name: self._environ[name]} | env if name in self._environ else env

    def logged_in(self, env: Mapping[str, str]) -> bool | None:
        if (codex_home(env) / "auth.json").exists() or any(map(env.get, self.profile.tokens)):
            return True
        own = _own_config(env)
        in_keyring = own.get("cli_auth_credentials_store") in ("keyring", "auto")
        return None if in_keyring or not _provider(own).get("requires_openai_auth") else False

    def cannot_hold(self, permission: Permission) -> str | None:
        return None

    async def probe(self, folder: Path) -> Offer:
        async with self._serving(folder) as codex, codex:
            current = (await codex.request("config/read", {}))["config"].get("model")
            rows = await _listed(codex)
        models = [_model(r, current) for r in rows if not r.get("hidden") or r["model"] == current]
        if current and not any(model.default for model in models):
            models.append(ModelInfo(id=current, name=current, default=True))
        return Offer(tuple(models))

    async def launch(self, host: Host, config: Config, conversation: str | None) -> "CodexRunner":
        from midturn.agents.codex.policy import distrust
        from midturn.agents.codex.runner import CodexRunner
        from midturn.agents.codex.thread import Thread

        root, home = host.workspace.root, codex_home(self.env)
        arguments = () if self.trusted else flags(distrust(root, home))
        async with self._serving(root, arguments) as codex:
            account = await codex.request("account/read", {})
            if account.get("requiresOpenaiAuth") and not account.get("account"):
                raise AgentError(f"Codex is not logged in; {self.profile.login}", "auth")
            thread = Thread(codex, host.workspace, home, trusted=self.trusted)
            runner = CodexRunner(self, host, codex, config, thread)
            await runner.open(conversation)
            return runner

    @contextlib.asynccontextmanager
    async def _serving(
        self, folder: Path, arguments: Sequence[str] = ()
    ) -> AsyncIterator[Connection]:
        # The app-server ignores a key in its environment, and would save one that it is given.
        if key := self._api_key():
            arguments = [*arguments, *flags({"cli_auth_credentials_store": "ephemeral"})]
        async with self.connecting(["app-server", *arguments], folder) as codex:
            codex.route = lambda frame: False
            await codex.request("initialize", HELLO)
            await codex.notify("initialized")
            if key:
                await codex.request("account/login/start", {"type": "apiKey", "apiKey": key})
            yield codex

    def _api_key(self) -> str | None:
        """Only where there is surely no login, or where the settings ask for it."""
        env = self.env
        usable = env if self.logged_in(env) is False else self.settings.env
        return next((env[name] for name in self.profile.keys if name in usable and env[name]), None)


def codex_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or Path(env.get("HOME") or Path.home(), ".codex"))


def _own_config(env: Mapping[str, str]) -> Json:
    try:
        return tomllib.loads((codex_home(env) / "config.toml").read_text("utf-8-sig"))
    except (OSError, ValueError):  # Codex says what is wrong with it, when it starts
        return {}


def _provider(own: Json) -> Json:
    name = own.get("model_provider", "openai")
    match own.get("model_providers"):
        case dict(providers) if isinstance(provider := providers.get(str(name)), dict):
            return provider
    return {"requires_openai_auth": name == "openai"}


async def _listed(codex: Connection) -> list[Json]:
    """With the hidden models, as the user's own choice may be one."""
    rows: list[Json] = []
    cursor = None
    while True:
        page = await codex.request("model/list", {"cursor": cursor, "includeHidden": True})
        rows += page["data"]
        if not (cursor := page.get("nextCursor")):
            return rows


def _model(row: Json, current: str | None) -> ModelInfo:
    offered = {effort_from(each["reasoningEffort"]) for each in row["supportedReasoningEfforts"]}
    return ModelInfo(
        id=row["model"],
        name=row["displayName"],
        efforts=tuple(effort for effort in EFFORTS if effort in offered),
        images="image" in row.get("inputModalities", ["image"]),
        default=row["model"] == current if current else row["isDefault"],
    )
