"""From an error to one line and an exit code."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import NoReturn

import click

from midturn.cli.display.output import note
from midturn.cli.display.text import one_line, paint
from midturn.core.config import KEYS
from midturn.core.errors import AgentError, Conflict, InvalidInput, MidturnError

# Options that other agents have.
HINTS = {
    "--resume": "try --session SESSION, or --continue",
    "--print": "try midturn run PROMPT",
    "--yolo": "try --permission full",
    "--dangerously-skip-permissions": "try --permission full",
    "--permission-mode": "try --permission",
    "--output-format": "try --json",
}


class Code(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    DENIED = 3  # an approval, for lack of a person
    QUOTA = 4
    TIMED_OUT = 124  # as `timeout` has it
    INTERRUPTED = 130


def leave(code: int) -> NoReturn:
    """End the command with `code`, unwinding as any exception does."""
    raise click.exceptions.Exit(int(code))


@contextmanager
def naming(advice: str = "choose another name") -> Iterator[None]:
    """Around what gives a session its name: one that is taken is bad input."""
    try:
        yield
    except Conflict as taken:
        raise InvalidInput(f"{taken}; {advice}") from None


def report(error: Exception) -> int:
    """Say what went wrong, and give the exit code. A bug keeps its traceback."""
    match error:
        case click.Abort():
            return Code.INTERRUPTED.value
        case click.exceptions.NoArgsIsHelpError():
            error.show()
            return error.exit_code
        case click.UsageError():
            text, code = _misuse(error), error.exit_code
        case click.ClickException():
            text, code = error.format_message(), error.exit_code
        case InvalidInput():
            text, code = str(error), Code.BAD_INPUT
        case AgentError(kind="quota"):
            text, code = str(error), Code.QUOTA
        case FileNotFoundError(filename=None) if _cwd_is_gone():
            text, code = "the current folder has been deleted; cd to another", Code.BAD_INPUT
        case MidturnError() | OSError():
            text, code = str(error), Code.FAILED
        case _:
            raise error
    note(f"{paint('error:', 'red')} {one_line(text)}")
    return int(code)


def _misuse(error: click.UsageError) -> str:
    command = error.ctx.info_name if error.ctx else None
    match error:
        case click.NoSuchOption(option_name=option) if option in HINTS:
            return f"there is no option {option}; {HINTS[option]}"
        case click.NoSuchOption(option_name=option) if command == "set" and option[2:] in KEYS:
            return f"there is no option {option}; write {option[2:]}=VALUE"
        case click.NoSuchOption(possibilities=None | []) if command == "run":
            return f"{error.format_message()} If it is the prompt, put -- first."
        case click.MissingParameter(param=click.Argument(name="name")):
            return "name a session; `midturn sessions` lists them"
    return error.format_message()


def _cwd_is_gone() -> bool:
    try:
        Path.cwd()
    except FileNotFoundError:
        return True
    return False
