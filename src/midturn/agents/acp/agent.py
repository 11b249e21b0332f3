"""An ACP program as an agent: how it is held to the ladder, what it offers, how it is started."""

import contextlib
import time
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from midturn.agents.acp import schema
from midturn.agents.acp.failures import failure_of
from midturn.agents.acp.launch import prepare, project_code
from midturn.agents.acp.options import Options, said
from midturn.agents.acp.profiles import PROFILES, UNGATED, AcpProfile
from midturn.agents.outside.agent import NotLoaded, OutsideAgent
from midturn.agents.outside.discovery import Offer
from midturn.agents.protocol import Host
from midturn.core.config import Config, Effort
from midturn.core.errors import AgentError, InvalidInput
from midturn.core.models import ModelInfo
from midturn.core.patch import one_of
from midturn.core.permission import Permission
from midturn.process.connection import Connection
from midturn.process.frames import METHOD_NOT_FOUND, Incoming, Json, RpcError
from midturn.settings.home import Home
from midturn.settings.schema import Settings

if TYPE_CHECKING:
    from midturn.agents.acp.runner import AcpRunner

HELLO = {
    "protocolVersion": schema.VERSION,
    "clientInfo": {"name": "midturn", "version": "1"},
    "clientCapabilities": {
        "session": {"configOptions": {"boolean": {}}, "notices": {}, "compaction": {}}
    },
}
SELECTING_SECONDS = 3.0  # that a probe spends on the efforts of other models than the current one
OPENING_SECONDS = 120.0  # a long history is replayed, and the user's tool servers start


class AcpAgent(OutsideAgent):
    profile: AcpProfile

    def __init__(
        self, name: str, settings: Settings, environ: Mapping[str, str], home: Home, trusted: bool
    ) -> None:
        super().__init__(name, settings, environ, home, trusted)
        program = Path(self.settings.command[0]).name if self.settings.command else name
        login = f"log in with its own command, or give it a key with `env` under [agents.{name}]"
        unknown = AcpProfile(title=name, traits=UNGATED, login=login)
        self.profile = PROFILES.get(program) or PROFILES.get(name) or unknown
        self.seen_options: dict[str, tuple[str | bool, ...]] = {}  # some come with certain models

    def mode_for(self, permission: Permission) -> str | bool:
        """Its own mode that holds it to `permission`. True: none is needed. False: none does."""
        return self.settings.modes.get(permission, self.profile.asking_mode or permission == "full")

    def cannot_hold(self, permission: Permission) -> str | None:
        if self.mode_for(permission):
            return None
        modes = self.discovery.offer.modes
        own = f"with one of its modes ({', '.join(modes)}), or " if modes else "with "
        line = (
            f'modes = {{ {permission} = "MODE" }}'
            if modes
            else f"modes = {{ {permission} = true }}"
        )
        return (
            f"midturn does not know how to hold {self.name} to {permission}; add `{line}` under "
            f"[agents.{self.name}] in {self.home.settings}, {own}`true` if it keeps to "
            f"{permission} by itself"
        )

    def lacks_option(self, name: str, value: Any) -> str | None:
        options = self.discovery.offer.options | self.seen_options
        if name in options:
            option_value(name, value, options[name])
        elif self.discovery.probed:
            offered = ", ".join([*options, "model", "effort and permission"])
            return f"{self.profile.title} has no option {name} to set; it takes {offered}"
        return None

    async def probe(self, folder: Path) -> Offer:
        async with self._greeting(folder, trusted=False) as (agent, capabilities), agent:
            options = await self._new(agent, folder)
            model, current = options.find("model"), options.current("model")
            own = options.own_values()
            modes = tuple(map(str, options.values("permission")))
            mode = options.current("permission")
            names = dict(model.choices()) if model else {}
            if model and current not in names:
                names[current] = current
            efforts = await self._efforts(options, list(names))
        lacks = {"model": not model, "effort": not options.listed}
        images = takes_images(capabilities)
        return Offer(
            tuple(
                ModelInfo(
                    id=id, name=n, efforts=efforts.get(id), images=images, default=id == current
                )
                for id, n in names.items()
            ),
            unsupported={k: f"{self.profile.title} has no {k} setting" for k in lacks if lacks[k]},
            options=own,
            modes=modes,
            mode=mode,
        )

    async def _efforts(self, options: Options, models: list[str]) -> dict[str, tuple[Effort, ...]]:
        if not options.listed:
            return dict.fromkeys(models, ())
        found = {options.current("model"): tuple(options.efforts())}
        deadline = time.monotonic() + SELECTING_SECONDS
        for model in models if self.profile.selects_freely else ():
            if model not in found and time.monotonic() < deadline:
                with contextlib.suppress(InvalidInput):
                    await options.set("model", model)
                    found[model] = tuple(options.efforts())
        return found

    async def launch(self, host: Host, config: Config, conversation: str | None) -> "AcpRunner":
        from midturn.agents.acp.runner import AcpRunner

        root = host.workspace.root
        if not self.trusted and (file := project_code(root, self.profile.loads_anyway)):
            raise AgentError(
                f"{self.profile.title} cannot be kept from running the plugins of {file}, and this "
                f"project is not trusted; read them, then run `midturn trust` in {root}"
            )
        async with self._greeting(root, self.trusted) as (agent, capabilities):
            if conversation is None:
                options = await self._new(agent, root)
            else:
                options = await self._reopen(agent, capabilities, root, conversation)
            runner = AcpRunner(self, host, agent, config, options, takes_images(capabilities))
        if conversation:
            runner.resumed()
        return runner

    @contextlib.asynccontextmanager
    async def _greeting(self, cwd: Path, trusted: bool) -> AsyncIterator[tuple[Connection, Json]]:
        """The started program and its capabilities. It is ended if the block fails."""
        profile = self.profile
        launches = [profile.launch] if trusted else [profile.launch, profile.distrust]
        arguments, env = prepare(launches, self.home.cache / "agents", self.env)
        async with self.connecting(arguments, cwd, env=env) as agent:

            def pass_over(frame: Incoming) -> bool:  # such as the history that a load replays
                if frame.id is not None:
                    agent.reply(frame.id, RpcError(METHOD_NOT_FOUND, "no turn is running"))
                return False

            agent.route = pass_over
            try:
                hello = await agent.request("initialize", HELLO)
                if (version := hello["protocolVersion"]) != schema.VERSION:
                    raise AgentError(f"{profile.title} speaks ACP {version}, and midturn version 1")
                yield agent, hello.get("agentCapabilities") or {}
            except RpcError as error:
                raise failure_of(error, profile) from None

    async def _new(self, agent: Connection, cwd: Path) -> Options:
        opened = await agent.request("session/new", _place(cwd), timeout=OPENING_SECONDS)
        return Options(agent, opened["sessionId"], opened)

    async def _reopen(self, agent: Connection, capabilities: Json, cwd: Path, id: str) -> Options:
        """Raises `NotLoaded`. Some agents advertise a method that they lack."""
        methods = {
            "session/resume": (capabilities.get("sessionCapabilities") or {}).get("resume"),
            "session/load": capabilities.get("loadSession"),
        }
        why = "it cannot load a session"
        for method in (method for method in methods if methods[method] not in (None, False)):
            params = _place(cwd) | {"sessionId": id}
            try:
                opened = await agent.request(method, params, timeout=OPENING_SECONDS)
                return Options(agent, id, opened or {})
            except RpcError as error:
                why = said(error)
        raise NotLoaded(why)


def option_value(name: str, value: Any, choices: tuple[str | bool, ...]) -> str | bool:
    """The choice that `value` spells. Raises `InvalidInput`."""
    spelled = {str(each).lower() if isinstance(each, bool) else each: each for each in choices}
    return spelled[one_of(f"value of {name}", str(value), list(spelled))]


def takes_images(capabilities: Json) -> bool:
    return bool((capabilities.get("promptCapabilities") or {}).get("image"))


def _place(cwd: Path) -> Json:
    return {"cwd": str(cwd), "mcpServers": []}
