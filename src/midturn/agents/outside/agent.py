"""The part of an `Agent` that does not depend on its protocol."""

import asyncio
import contextlib
import hashlib
import os
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from midturn.agents.outside import environment
from midturn.agents.outside.discovery import DEADLINE, Discovery, Offer
from midturn.agents.outside.profile import Profile
from midturn.agents.protocol import Host, Resolution, Runner, Traits
from midturn.core.config import OPTION, Config, clamp_effort, clamp_reason
from midturn.core.errors import AgentError
from midturn.core.models import ModelList
from midturn.core.permission import Permission
from midturn.process.child import Child
from midturn.process.connection import Connection
from midturn.process.frames import JSON_RPC, Dialect, RpcError
from midturn.process.peer import Closed
from midturn.settings.home import Home
from midturn.settings.schema import AgentSettings, Settings

if TYPE_CHECKING:
    from midturn.agents.outside.runner import OutsideRunner

_VERSION = re.compile(r"\d+\.\d+(\.\d+)?")


class NotLoaded(Exception):
    """Why an agent could not take up its earlier conversation."""


class OutsideAgent(ABC):
    """An adapter sets `profile`, and writes `probe`, `launch` and `cannot_hold`."""

    profile: Profile

    def __init__(
        self, name: str, settings: Settings, environ: Mapping[str, str], home: Home, trusted: bool
    ) -> None:
        self.name, self.home = name, home
        self.settings = settings.agents.get(name, AgentSettings())
        self.trusted = trusted  # whether the project's own hooks and tool servers may load
        self.max_retries = settings.stream.max_retries
        self._environ = environ
        self._runners: WeakSet[OutsideRunner] = WeakSet()
        self._provider_keys = [p.api_key_env for p in settings.providers.values() if p.api_key_env]

    @abstractmethod
    async def probe(self, folder: Path) -> Offer:
        """Ask a short-lived process, run in the empty `folder`, what it offers."""

    @abstractmethod
    async def launch(self, host: Host, config: Config, conversation: str | None) -> "OutsideRunner":
        """Start a runner. Raises `NotLoaded` if the agent does not have `conversation`."""

    @abstractmethod
    def cannot_hold(self, permission: Permission) -> str | None: ...

    def logged_in(self, env: Mapping[str, str]) -> bool | None:
        """Whether the program has a login of its own under `env`. None: there is no telling."""
        return None

    def has_credentials(self, env: Mapping[str, str]) -> bool:
        keyed = any(env[name] and environment.matches(name, self.profile.keys) for name in env)
        return keyed or self.logged_in(env) is not False

    def lacks_option(self, name: str, value: Any) -> str | None:
        """Why it has no `options.NAME`. Raises `InvalidInput` for a bad value of one it has."""
        return f"{self.profile.title} has no option {name}"

    @property
    def traits(self) -> Traits:
        return self.profile.traits

    @property
    def unsupported(self) -> dict[str, str]:
        """The keys that it does not have, each with why."""
        tools = {"tools": f"{self.profile.title} chooses its own tools"}
        return tools | self.discovery.offer.unsupported

    @property
    def env(self) -> dict[str, str]:
        """The program's environment. A login wins over an API key, unless the settings give it."""
        own = environment.expanded(self.settings.env, self._environ)
        env = environment.inherited(
            self._environ,
            own_keys=self.profile.keys + self.profile.tokens,
            keys=self._provider_keys,
        )
        unwanted = self.profile.dropped + (self.profile.keys if self.logged_in(env | own) else ())
        return {name: env[name] for name in env if not environment.matches(name, unwanted)} | own

    @property
    def command(self) -> tuple[str, ...] | None:
        """The command line, with the program's full path. None if that is not installed."""
        program, *arguments = self.settings.command or self.profile.command or ("",)
        own = environment.expanded(self.settings.env, self._environ)
        folders = own.get("PATH", self._environ.get("PATH", os.defpath))
        found = shutil.which(os.path.expanduser(program), path=folders)  # noqa: PTH111
        return (str(Path(found).absolute()), *arguments) if found else None

    def problem(self) -> str | None:
        """None while it runs, without a look at the disk: each turn asks."""
        return None if any(runner.alive for runner in self._runners) else self._look_for_problem()

    def _look_for_problem(self) -> str | None:
        profile, table = self.profile, f"[agents.{self.name}] in {self.home.settings}"
        if not self.settings.enabled:
            return f"{self.name} is disabled; remove `enabled = false` from {table}"
        if not (wanted := self.settings.command or profile.command):
            return f"{self.name} has no command; set `command` under {table}"
        if self.command is None:
            if profile.install and not self.settings.command:
                return f"{profile.title} is not installed; run `{profile.install}`"
            install = f"install it with `{profile.install}`, or " if profile.install else ""
            return (
                f"{profile.title} is not installed: there is no program {wanted[0]}; "
                f"{install}set `command` under {table}"
            )
        if not self.has_credentials(self.env):
            return f"{profile.title} is not logged in; {profile.login}"
        return None

    async def version(self) -> str | None:
        """The installed version, to compare with `profile.tested`."""
        if (command := self.command) is None:
            return None
        output = b""
        with contextlib.suppress(AgentError, TimeoutError):
            child = await self.spawn([*command, "--version"], Path("/"), stdin=False)
            async with child, asyncio.timeout(DEADLINE):
                while len(output) < 4096 and (data := await child.stdout.read()):
                    output += data
        found = _VERSION.search(output.decode(errors="replace"))
        return found[0] if found else None

    async def models(self, *, refresh: bool = False) -> ModelList:
        return await self.discovery.models(refresh=refresh)

    async def resolve(self, config: Config) -> Resolution:
        try:
            model, notice = await self.discovery.choose(config.model)
        except AgentError as error:
            model, notice = None, f"{error}; the model is checked when {self.name} starts"
        unsupported = self.unsupported
        for name, value in config.options.items():
            if why := self.lacks_option(name, value):
                unsupported[OPTION + name] = why
        values: dict[str, Any] = {"model": model.id} if model else {}
        reasons = {}
        if model and config.effort and model.efforts is not None and "effort" not in unsupported:
            values["effort"] = clamp_effort(config.effort, model.efforts)
            if values["effort"] != config.effort:
                reasons["effort"] = clamp_reason(model.id, model.efforts)
        return Resolution(
            effective=config.updated(values | dict.fromkeys(unsupported)),
            model=model,
            reasons=reasons,
            unsupported=unsupported,
            notices=(notice,) if notice else (),
        )

    async def start(self, host: Host, config: Config, conversation: str | None) -> Runner:
        if why := self._look_for_problem() or self.cannot_hold(config.permission):
            raise AgentError(why)
        with self.understanding():
            try:
                runner = await self.launch(host, config, conversation)
            except (NotLoaded, Closed) as why:  # a history that it cannot read may be what ends it
                if conversation is None:
                    raise
                runner = await self.launch(host, config, None)
                runner.note_lost(conversation, why)
        self._runners.add(runner)
        return runner

    async def close(self) -> None:
        await self.discovery.close()

    async def spawn(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str] = {}, *, stdin: bool = True
    ) -> Child:
        try:
            return await Child.spawn(argv, cwd=cwd, env={**self.env, **env}, stdin=stdin)
        except (OSError, ValueError) as error:
            raise AgentError(f"{self.profile.title} could not be started: {error}") from None

    @contextlib.asynccontextmanager
    async def connecting(
        self,
        arguments: Sequence[str],
        cwd: Path,
        *,
        env: Mapping[str, str] = {},
        dialect: Dialect = JSON_RPC,
    ) -> AsyncIterator[Connection]:
        """Start the program. If the block fails it is ended; else it is the caller's to end."""
        if not self.settings.enabled or (command := self.command) is None:
            raise AgentError(str(self._look_for_problem()))
        child = await self.spawn([*command, *arguments], cwd, env)
        connection = Connection(child, self.profile.title, dialect)
        try:
            yield connection
        except BaseException:
            await connection.end()
            raise

    @contextlib.contextmanager
    def understanding(self) -> Iterator[None]:
        """Make an `AgentError` of a refusal that nobody expected, or a frame of the wrong shape."""
        title = self.profile.title
        try:
            yield
        except RpcError as error:
            raise AgentError(f"{title} refused: {error}") from error
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise AgentError(f"{title} sent a frame that midturn cannot read: {error!r}") from error

    @cached_property
    def discovery(self) -> Discovery:
        identity = repr((self.name, self.command, sorted(self.settings.env.items())))
        file = self.home.cache / "agents" / f"{hashlib.sha256(identity.encode()).hexdigest()}.json"
        return Discovery(self.name, file, self.settings.models, self._build, self._probe)

    def _build(self) -> str:
        """Stands for the version, which takes a second to ask for: an update replaces the files."""
        files = (Path(word) for word in self.command or () if word.startswith("/"))
        return repr([(s.st_size, s.st_mtime_ns) for s in (f.stat() for f in files if f.is_file())])

    async def _probe(self) -> Offer:
        folder = tempfile.TemporaryDirectory(prefix="midturn-", ignore_cleanup_errors=True)
        with folder, self.understanding():
            return await self.probe(Path(folder.name))
