"""A thread of Codex's: loaded under midturn's policy, with its settings read back."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from midturn.agents.codex.policy import (
    MODES,
    WORKSPACE,
    Mode,
    Policy,
    distrust,
    policy_for,
    protected_in,
)
from midturn.agents.codex.user_config import UserConfigReader
from midturn.agents.codex.wire import effort_for, effort_from
from midturn.agents.outside.placeholders import Placeholders
from midturn.core.config import Config
from midturn.core.errors import AgentError
from midturn.core.permission import Permission
from midturn.process.connection import Connection
from midturn.process.frames import Json
from midturn.tools.workspace import Workspace

READ_BACK_SECONDS = 10.0
KEYS = ("model", "effort", "permission")


class Thread:
    def __init__(
        self, codex: Connection, workspace: Workspace, codex_home: Path, *, trusted: bool
    ) -> None:
        self._codex, self._workspace = codex, workspace
        self._codex_home, self._trusted = codex_home, trusted
        self._user_config = UserConfigReader(codex, workspace.root, codex_home)
        self._placeholders = Placeholders(codex, workspace)
        self.id: str | None = None
        self.policy = Policy({}, MODES)
        self._has_history = False  # without any, it cannot be resumed
        self._model: str | None = None  # these three as Codex last reported them
        self._effort: str | None = None
        self._mode: Mode | None = None
        self._reported = asyncio.Event()

    async def open(self, config: Config, id: str | None) -> None:
        """Start a thread, or resume `id`. Raises `RpcError`."""
        async with self._guarded(config.permission) as policy:
            await self._load(config, policy, id)

    @asynccontextmanager
    async def held_to(self, config: Config) -> AsyncIterator[None]:
        """For a turn. It is loaded again if the permission or the user's config asks for that."""
        async with self._guarded(config.permission) as policy:
            if policy != self.policy:
                await self.request("thread/unsubscribe")  # or the new config would be ignored
                await self._load(config, policy, self.id if self._has_history else None)
            try:
                yield
            except AgentError as silence:  # it may be at work all the same
                self._codex.close(str(silence))
                raise

    async def end_commands(self) -> None:
        """One would outlive its turn, and the model could type into it after a tightening."""
        await self.request("thread/backgroundTerminals/clean")

    async def update(self, config: Config, key: str) -> None:
        """Set one key. Codex answers `{}` to anything, so wait until it reports the value."""
        self._reported.clear()
        await self.request("thread/settings/update", **self._params(config, key))
        try:
            async with asyncio.timeout(READ_BACK_SECONDS):
                while self.reported(key, config.permission) != config.get(key):
                    await self._reported.wait()
                    self._reported.clear()
        except TimeoutError:
            raise AgentError(f"Codex did not confirm the {key} {config.get(key)}") from None

    def observe(self, settings: Json) -> None:
        self._model = settings["model"]
        self._effort = effort_from(settings.get("effort", settings.get("reasoningEffort")))
        profile = (settings.get("activePermissionProfile") or {}).get("id", "its own sandbox")
        by_us = settings["approvalsReviewer"] == "user"
        self._mode = Mode(
            profile, str(settings["approvalPolicy" if by_us else "approvalsReviewer"])
        )
        self._reported.set()

    def reported(self, key: str, expected: Permission) -> str | None:
        """The value of `key` that Codex has. A mode that is not `expected` is put in its words."""
        if key != "permission":
            return self._model if key == "model" else self._effort
        mode = self._mode
        if mode == self.policy.modes[expected]:
            return expected
        return f"{mode.profile} with {mode.approvals}" if mode else None

    async def start_turn(self, config: Config, input: list[Json], client_id: str) -> None:
        """A setting goes along only if Codex reports another: naming one costs it milliseconds."""
        keys = (key for key in KEYS if self.reported(key, config.permission) != config.get(key))
        params = {name: v for key in keys for name, v in self._params(config, key).items()}
        await self.request("turn/start", input=input, clientUserMessageId=client_id, **params)
        self._has_history = True

    async def inject(self, items: list[Json]) -> None:
        if items:
            await self.request("thread/inject_items", items=items)
            self._has_history = True

    async def request(self, method: str, **params: object) -> Json:
        answer: Json = await self._codex.request(method, {"threadId": self.id, **params})
        return answer

    def _params(self, config: Config, key: str) -> Json:
        if key == "permission":
            return self.policy.modes[config.permission].params()
        return {"model": config.model} if key == "model" else {"effort": effort_for(config.effort)}

    @asynccontextmanager
    async def _guarded(self, permission: Permission) -> AsyncIterator[Policy]:
        """Stand in for missing protected paths: Codex's sandboxes race over their own stand-ins."""
        policy = await self._policy(permission)
        try:
            if policy.modes[permission].profile == WORKSPACE:
                self._placeholders.put("the turn", dict.fromkeys(policy.protected))
            yield policy
        finally:
            self._placeholders.remove()

    async def _policy(self, permission: Permission) -> Policy:
        workspace, home, protected = self._workspace, self._codex_home, self.policy.protected
        if MODES[permission].profile == WORKSPACE:  # else no command of this turn runs under it
            protected = await asyncio.to_thread(protected_in, workspace)
        own = await self._user_config.read()
        policy = policy_for(permission, workspace, home, own, protected)
        if not self._trusted:
            policy.config.update(distrust(workspace.root, home))
        return policy

    async def _load(self, config: Config, policy: Policy, id: str | None) -> None:
        params = {"config": policy.config, **policy.modes[config.permission].params()}
        params["model"] = config.model
        if id is None:  # given a `cwd`, it may write into the user's config that this is trusted
            answer = await self._codex.request("thread/start", params)
        else:
            params |= {"threadId": id, "cwd": str(self._workspace.root), "excludeTurns": True}
            answer = await self._codex.request("thread/resume", params)
        self.id, self.policy, self._has_history = answer["thread"]["id"], policy, id is not None
        self.observe(answer)
