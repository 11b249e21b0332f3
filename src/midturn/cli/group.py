"""The `midturn` command. It imports a subcommand's module only to run it."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, NoReturn

import click

from midturn import __version__

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# Under each heading: the command, its `module:attribute` in this package, and its line of help.
SECTIONS = {
    "Work": [
        ("chat", "chat.command:chat", "Chat in the terminal (the default)"),
        ("run", "run.command:run", "Run one prompt and print the answer"),
        ("demo", "demo.command:demo", "Watch a turn change model as it runs; needs no key"),
    ],
    "Change a session, from any terminal": [
        ("set", "set:set_", "Change the model, effort, permission, tools or agent"),
        ("cycle", "set:cycle", "Step to the next model or effort"),
        ("approve", "control:approve", "Answer an approval that is waiting"),
        ("append", "control:append", "Give the model a note at the next save point"),
        ("abort", "control:abort", "Stop what is running"),
        ("reload", "control:reload", "Read settings, resources and extensions again"),
        ("mcp", "mcp:mcp", "Add or remove a tool server"),
    ],
    "Look": [
        ("status", "sessions:status", "Show what is requested, running and pending"),
        ("sessions", "sessions:sessions", "List sessions, newest first"),
        ("log", "log:log", "Draw a session's tree"),
        ("models", "models:models", "List an agent's models"),
        ("agents", "models:agents", "List the agents, and whether each can be used"),
    ],
    "History": [
        ("compact", "history:compact", "Summarize the older part of the conversation"),
        ("navigate", "history:navigate", "Go on from an earlier entry"),
        ("fork", "history:fork", "Copy a branch into a new session"),
        ("label", "history:label", "Name an entry"),
        ("rename", "history:rename", "Name a session"),
        ("delete", "history:delete", "Delete sessions"),
        ("import", "transfer:import_", "Make a session of a Pi session file"),
        ("export", "transfer:export", "Write a session as Pi's JSONL, or as Markdown"),
    ],
    "Serve": [
        ("serve", "serve:serve", "Serve the HTTP API and the web page"),
        ("acp", "acp:acp", "Serve an editor over ACP on stdio"),
        ("copy-store", "copy_store:copy_store", "Copy the sessions of one store into another"),
    ],
    "Set up": [
        ("doctor", "doctor:doctor", "Check the set-up, and say how to mend it"),
        ("trust", "trust:trust", "Let a project's own settings and code load"),
        ("completion", "completion:completion", "Print the script for shell completion"),
    ],
}
COMMANDS = {name: (place, line) for rows in SECTIONS.values() for name, place, line in rows}
NAME_WIDTH = max(map(len, COMMANDS))
OWN_OPTIONS = ("-h", "--help", "--version")
# What may also stand before a command's name, with the number of words that it takes.
SHARED_OPTIONS = {"--url": 2, "--store": 2, "--json": 1}
# Commands that other programs have.
HINTS = {
    "version": "try midturn --version",
    "resume": "try midturn --session SESSION, or midturn --continue",
    "list": "try midturn sessions",
    "login": "midturn doctor says which keys and logins it looks for",
    "config": "midturn doctor says where the settings are",
}

# Starting makes many objects and no garbage. `run_async` lowers this again for long work.
STARTING_GC_THRESHOLD = 500_000
PIPE_CLOSED, INTERRUPTED = 128 + signal.SIGPIPE, 128 + signal.SIGINT  # as a shell has them


class Midturn(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as the whole process."""
        gc.set_threshold(STARTING_GC_THRESHOLD)
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            # Until `run_async` nothing needs undoing, and an exception could tear an import.
            signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
        _open_streams()
        try:
            self.main(*args, **kwargs)
        finally:
            _drop_unwritable_output()
            gc.freeze()  # spares the interpreter a last walk over every object

    def main(  # type: ignore[override]
        self, args: Sequence[str] | None = None, prog_name: str | None = None, **extra: Any
    ) -> NoReturn:
        try:
            code = super().main(args, prog_name, standalone_mode=False, **extra)
        except Exception as error:
            from midturn.cli.errors import report

            code = report(error)
        sys.exit(code or 0)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            return PIPE_CLOSED

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        args = [*args[1:], "--help"] if args[:1] == ["help"] else _command_first(args)
        bare = not args or (args[0].startswith("-") and args[0] not in OWN_OPTIONS)
        completing_a_command = ctx.resilient_parsing and not args
        chats = ctx.meta["chat is implied"] = bare and not completing_a_command
        return super().parse_args(ctx, ["chat", *args] if chats else args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if not ctx.resilient_parsing:
                _refuse(cmd_name)
            return None
        module, _, attribute = COMMANDS[cmd_name][0].partition(":")
        command: click.Command = getattr(import_module(f"midturn.cli.{module}"), attribute)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, rows in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(NAME_WIDTH), line) for name, _, line in rows])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        names = [name for name in COMMANDS if name.startswith(incomplete)]
        commands = [CompletionItem(name, help=COMMANDS[name][1]) for name in names]
        return commands + click.Command.shell_complete(self, ctx, incomplete)


def _open_streams() -> None:
    """One that the caller closed becomes the null device, or another file would get its number."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
            setattr(sys, name, os.fdopen(number, "w" if number else "r"))
        getattr(sys, name).reconfigure(errors="replace")


def _drop_unwritable_output() -> None:
    """Or the interpreter tries again at exit, complains, and changes the exit code."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _command_first(args: list[str]) -> list[str]:
    """`--store X sessions` as `sessions --store X`."""
    start = 0
    while start < len(args) and (option := args[start].partition("="))[0] in SHARED_OPTIONS:
        start += 1 if option[1] else SHARED_OPTIONS[option[0]]
    if start >= len(args) or args[start].startswith("-"):
        return args
    end = start + (2 if args[start] == "mcp" else 1)
    return [*args[start:end], *args[:start], *args[end:]]


def _refuse(name: str) -> NoReturn:
    from midturn.core.errors import InvalidInput, near_matches

    if " " in name:
        hint = "to run a prompt: midturn run PROMPT"
    elif name in HINTS:
        hint = HINTS[name]
    elif near := near_matches(name, COMMANDS):
        hint = f"did you mean {' or '.join(near)}?"
    else:
        hint = "midturn --help lists them"
    raise InvalidInput(f"unknown command {name[:80]!r}; {hint}")


@click.group(
    "midturn",
    cls=Midturn,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="SESSION is an id, a unique prefix of one, or a name.",
)
@click.version_option(__version__, prog_name="midturn", message="%(prog)s %(version)s")
def main() -> None:
    """Run a coding agent, and change its model, effort, permission, tools or even the agent
    itself while it works."""
