"""The options that say which session to work in, and under what config."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from msgspec import Struct

from midturn.cli.errors import naming
from midturn.cli.inputs.arguments import completed
from midturn.cli.inputs.changes import Changes
from midturn.cli.inputs.listing import latest
from midturn.cli.running import Callback
from midturn.core.config import EFFORTS, OPTION
from midturn.core.errors import InvalidInput
from midturn.core.permission import PERMISSIONS
from midturn.core.receipts import Receipt

if TYPE_CHECKING:
    from midturn.session.interface import Runtime, Session

# Each is the key of `midturn set` of the same name, with its short flag, its value and its help.
FLAGS = {
    "agent": ("-a", "NAME", "native, claude, codex, or one of your own."),
    "model": ("-m", "MODEL", "For the native agent, PROVIDER/MODEL."),
    "effort": ("-e", "LEVEL", f"{', '.join(EFFORTS)}."),
    "permission": ("-p", "MODE", f"{', '.join(PERMISSIONS)}."),
    "tools": ("", "A,B", "The active tools; [] for none."),
    "preset": ("", "NAME", "A preset from the settings; other flags win."),
    "models": ("", "GLOB,GLOB", "What cycling visits, each with an optional :EFFORT."),
    "fallback": ("", "A,B", "Models or agents for a spent quota or an outage."),
    "wait_for_quota": ("", "SECONDS", "Wait this long at most for a quota to reset."),
    "cost_limit": ("", "DOLLARS", "Stop when the session has cost this much."),
    "cost_preset": ("", "NAME", "At the limit, apply this preset and go on."),
    "after_plan": ("", "NAME", "The preset that approving a plan applies."),
}
OTHER_WAYS = "Or install an agent: `midturn agents` says how. `midturn demo` needs neither."


def config_options(command: Callback) -> Callback:
    """Give `command` the argument `changes`, made of the config and policy flags."""

    @functools.wraps(command)
    def callback(*args: Any, option: tuple[str, ...], **arguments: Any) -> Any:
        given = {key: arguments.pop(key) for key in FLAGS}
        words = [f"{key}={value}" for key, value in given.items() if value is not None]
        changes = Changes.parse([*words, *(OPTION + word for word in option)], as_flags=True)
        return command(*args, changes=changes, **arguments)

    about = "One of the agent's own options; may be repeated."
    click.option("--option", metavar="KEY=VALUE", multiple=True, help=about)(callback)
    for key, (short, value, about) in reversed(FLAGS.items()):
        names = filter(None, (short, f"--{key.replace('_', '-')}"))
        click.option(*names, metavar=value, help=about, shell_complete=completed("flag"))(callback)
    return callback


class Start(Struct, frozen=True):
    """A new session or an old one, and what the flags change in it."""

    name: str | None
    session: str | None
    latest: bool
    cwd: str
    changes: Changes

    @property
    def is_new(self) -> bool:
        return self.session is None and not self.latest

    async def open(self, runtime: "Runtime") -> "Session":
        """A new session has the flags' config at once. An old one gets it from `apply`."""
        if self.session is not None:
            return await runtime.resume(self.session)
        if self.latest:
            return await runtime.resume((await latest(runtime, self.cwd)).id)
        policy, patch = self.changes.policy, self.changes.patch
        try:
            with naming("to go on in it, use --session"), self.changes.advising():
                return await runtime.create(self.cwd, name=self.name, policy=policy, **patch)
        except InvalidInput as error:
            if patch.keys() & {"agent", "model"} or not await _nothing_can_run(runtime, error):
                raise
            raise InvalidInput(f"{error}. {OTHER_WAYS}") from None

    async def apply(self, session: "Session") -> Receipt | None:
        """Let explicit flags beat a resumed session's config."""
        return None if self.is_new else await self.changes.apply(session)


def start_options(command: Callback) -> Callback:
    """Give `command` the argument `start`, made of the session flags and the config flags."""

    @click.option("-n", "--name", metavar="NAME", help="Name the new session.")
    @click.option(
        "-s",
        "--session",
        metavar="SESSION",
        shell_complete=completed("sessions"),
        help="Go on in this session.",
    )
    @click.option("-c", "--continue", "latest", is_flag=True, help="Go on in this folder's newest.")
    @click.option(
        "-C",
        "--cwd",
        type=click.Path(exists=True, file_okay=False),
        help="Work there, and not in this folder.",
    )
    @config_options
    @functools.wraps(command)
    def callback(
        *args: Any,
        name: str | None,
        session: str | None,
        latest: bool,
        cwd: str | None,
        changes: Changes,
        **arguments: Any,
    ) -> Any:
        if (name is not None) + (session is not None) + latest > 1:
            raise InvalidInput("give only one of --name, --session and --continue")
        if session is not None and cwd:
            raise InvalidInput("a session keeps its folder, so --cwd does not go with --session")
        start = Start(name, session, latest, str(Path(cwd or ".").resolve()), changes)
        return command(*args, start=start, **arguments)

    return callback


async def _nothing_can_run(runtime: "Runtime", error: InvalidInput) -> bool:
    """Whether `error` says that there is no key, and no outside agent can be used either."""
    problems = [agent.problem for agent in await runtime.agents()]
    return all(problems) and str(error) in problems
