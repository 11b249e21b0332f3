"""Python modules that add hooks, tools, commands and providers to a session."""

import os
import sys
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec

from midturn.core.arguments import checked_methods
from midturn.core.errors import HookError, InvalidInput
from midturn.core.patch import clean_id
from midturn.session.equipment.hooks import Handler, Registration
from midturn.session.interface import Observer, Session
from midturn.settings.schema import ProviderSettings
from midturn.tools.base import Tool

ENTRY_POINTS = "midturn.extensions"
Command = Callable[[str], Awaitable[str | None] | str | None]
Setup = Callable[["Extensions"], object]


@checked_methods
class Extensions:
    """What each extension's `setup` is given. It lasts until the session closes or reloads."""

    session: Session  # there by the time that any handler, tool or command runs

    def __init__(self) -> None:
        self.hooks: list[Registration] = []
        self.observers: list[Observer] = []
        self.tools: list[Tool] = []
        self.commands: dict[str, Command] = {}
        self.providers: dict[str, ProviderSettings] = {}
        self._shutdowns: list[Callable[[], object]] = []

    def on(self, name: str, handler: Handler, *, agents: Collection[str] | None = None) -> None:
        self.hooks.append(Registration.of(name, handler, agents))

    def subscribe(self, observer: Observer) -> None:
        self.observers.append(observer)

    def add_tool(self, tool: Tool | Callable[..., Any]) -> None:
        self.tools.append(as_tool(tool))

    def add_command(self, name: str, command: Command) -> None:
        """`/name arguments` calls `command`, whose docstring describes it."""
        if (name := clean_id("a command's name", name)) in self.commands:
            raise InvalidInput(f"the command {name!r} is defined twice")
        self.commands[name] = command

    def add_provider(self, name: str, **settings: Any) -> None:
        """Takes the keys of a `[providers.NAME]` table."""
        self.providers[name] = msgspec.convert(settings, ProviderSettings)

    def on_shutdown(self, shutdown: Callable[[], object]) -> None:
        self._shutdowns.append(shutdown)

    async def run(self, name: str, arguments: str) -> str | None:
        try:
            answer = await _called(self.commands[name], arguments)
        except Exception as error:
            raise HookError(f"the command {name} raised {type(error).__name__}: {error}") from error
        return None if answer is None else str(answer)

    async def shut_down(self) -> list[str]:
        """Gives a notice for each shutdown that raised; the others still run."""
        notices = []
        while self._shutdowns:
            try:
                await _called(self._shutdowns.pop())
            except Exception as error:
                notices.append(f"an extension's shutdown raised {type(error).__name__}: {error}")
        return notices


def as_tool(tool: Tool | Callable[..., Any]) -> Tool:
    from midturn.tools.function import tool as from_function

    if isinstance(tool, str):
        raise InvalidInput("a name is not a tool; to choose by name, use reconfigure(tools=[...])")
    if not (callable(tool) or hasattr(tool, "spec")):
        raise InvalidInput(f"a tool must be a function or a Tool, not {type(tool).__name__}")
    return from_function(tool) if callable(tool) else tool


async def load_extensions(installed: Sequence[Any], folders: Sequence[Path]) -> Extensions:
    """Set up the `installed` entry points, then each folder's `*.py`. All of them, or none."""
    extensions = Extensions()
    for label, load in _sources(installed, folders):
        try:
            loaded = load()
            await _called(getattr(loaded, "setup", loaded), extensions)
        except (Exception, SystemExit) as error:
            await extensions.shut_down()
            why = f"{type(error).__name__}: {getattr(error, 'msg', error)}"
            raise InvalidInput(
                f"the extension {_where(label, error)} is broken: {' '.join(why.split())}"
            ) from error
    return extensions


def installed_extensions() -> list[Any]:
    # Importing `importlib.metadata` would add a tenth to a short run, so first see if any is named.
    if not any(ENTRY_POINTS.encode() in text for folder in sys.path for text in _declared(folder)):
        return []
    from importlib.metadata import entry_points

    return sorted(entry_points(group=ENTRY_POINTS), key=lambda point: point.name)


def _declared(folder: str) -> Iterator[bytes]:
    """The entry points of each distribution in `folder`."""
    with suppress(OSError):
        for name in os.listdir(folder or "."):  # noqa: PTH208 (a glob takes ten times as long)
            if name.lower().endswith((".dist-info", "egg-info")):
                with suppress(OSError):
                    yield Path(folder, name, "entry_points.txt").read_bytes()


def _sources(
    installed: Sequence[Any], folders: Sequence[Path]
) -> Iterator[tuple[str, Callable[[], Any]]]:
    for point in installed:
        yield point.name, point.load
    for folder in folders:
        for path in sorted(folder.glob("[!._]*.py")):
            yield str(path), lambda path=path: _execute(path)  # type: ignore[misc]


def _execute(path: Path) -> Setup:
    """From the source each time: cached bytecode would miss an edit made within the same second."""
    module = ModuleType(f"midturn_extension_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    setup: Setup = module.setup
    return setup


def _where(label: str, error: BaseException) -> str:
    import traceback

    frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename == label]
    line = frames[-1].lineno if frames else getattr(error, "lineno", None)
    return f"{label}, line {line}," if line else label


async def _called(function: Callable[..., object], *arguments: object) -> object:
    answer = function(*arguments)
    return await answer if isinstance(answer, Awaitable) else answer
