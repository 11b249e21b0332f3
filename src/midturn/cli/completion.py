"""`midturn completion`, and the words that it offers."""

import os
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from midturn.cli.display.words import SHORT_ID
from midturn.cli.inputs.changes import NAMING_A_PRESET, SETTABLE
from midturn.cli.inputs.listing import newest
from midturn.cli.running import open_runtime, run_async
from midturn.core.config import EFFORTS, NATIVE
from midturn.core.errors import InvalidInput, MidturnError
from midturn.core.permission import PERMISSIONS
from midturn.settings.home import Home
from midturn.settings.layers import load_settings

if TYPE_CHECKING:
    from midturn.session.interface import Runtime

SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}
OFFERED_SESSIONS = 500
FIXED = {"effort": EFFORTS, "permission": PERMISSIONS, "auto_compact": ("true", "false")}


@click.command()
@click.argument("shell", type=click.Choice(list(SHELLS), case_sensitive=False), required=False)
@click.pass_context
def completion(context: click.Context, shell: str | None) -> None:
    """Print the script that completes commands, sessions, keys and values.

    \b
    bash, zsh  eval "$(midturn completion)"
    fish       midturn completion fish | source
    """
    if (shell := shell or Path(os.environ.get("SHELL", "")).name) not in SHELLS:
        raise InvalidInput.unknown("shell", shell, SHELLS)
    script = SHELLS[shell](context.find_root().command, {}, "midturn", "_MIDTURN_COMPLETE")
    click.echo(script.source())


class Completer:
    """Each method gives the candidates for one kind of argument."""

    def __init__(self, context: click.Context, parameter: click.Parameter, typed: str) -> None:
        self._given: dict[str, Any] = context.params
        self._parameter, self._typed = parameter, typed

    def sessions(self) -> list[str]:
        async def names(runtime: "Runtime") -> Iterable[str]:
            found = (await newest(runtime, OFFERED_SESSIONS)).found
            # A shell would split a name with spaces, or run part of it.
            return (s.name if s.name and _plain(s.name) else s.id[:SHORT_ID] for s in found)

        return self._ask(names)

    def approvals(self) -> list[str]:
        async def ids(runtime: "Runtime") -> Iterable[str]:
            waiting = (await runtime.status(self._given["name"])).approvals
            return (approval.id[:SHORT_ID] for approval in waiting)

        return self._ask(ids)

    def flag(self) -> list[str]:
        return self._values(self._parameter.name or "")

    def assignments(self) -> list[str]:
        words = [word for word in self._given.get("assignments") or () if word != "="]
        if words and words[-1] in SETTABLE:  # bash makes words of its own of KEY, = and VALUE
            return self._values(words[-1])
        keys = [key for key in SETTABLE if f"{key}=".startswith(self._typed[: len(key) + 1])]
        if len(keys) != 1:
            return [f"{key}=" for key in keys]
        # With two candidates or more, the shell adds no space after the `=`.
        return [f"{keys[0]}={value}" for value in (*(self._values(keys[0]) or [""]), "null")]

    def _values(self, key: str) -> list[str]:
        async def values(runtime: "Runtime") -> Iterable[str]:
            if key == "agent":
                return (agent.name for agent in await runtime.agents())
            if key == "preset" or key in NAMING_A_PRESET:
                return load_settings(Home.find(os.environ), Path.cwd()).settings.presets
            if key not in ("model", "models", "fallback"):
                return ()
            agent = self._given.get("agent") or NATIVE
            if "assignments" in self._given and key != "fallback":
                agent = (await runtime.status(self._given["name"])).config.agent
            return (model.id for model in (await runtime.models(agent)).models)

        return list(FIXED[key]) if key in FIXED else self._ask(values)

    def _ask(self, question: "Callable[[Runtime], Awaitable[Iterable[str]]]") -> list[str]:
        async def ask() -> list[str]:
            url, store = self._given.get("url"), self._given.get("store")
            async with open_runtime(url, store, brief=True) as runtime:
                return list(filter(_plain, await question(runtime)))

        try:
            return run_async(ask())
        except MidturnError:
            return []


def _plain(word: str) -> bool:
    return all(character.isalnum() or character in "-_./:@" for character in word)
