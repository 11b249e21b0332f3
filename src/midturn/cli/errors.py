"""From an error to one line and an exit code."""

from enum import IntEnum
from pathlib import Path
from typing import NoReturn

import click

from midturn.cli.display.output import note
from midturn.cli.display.text import one_line, paint
from midturn.core.errors import AgentError, InvalidInput, MidturnError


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


def report(error: Exception) -> int:
    """Say what went wrong, and give the exit code. A bug keeps its traceback."""
    match error:
        case click.Abort():
            return Code.INTERRUPTED.value
        case click.exceptions.NoArgsIsHelpError():
            error.show()
            return error.exit_code
        case click.NoSuchOption(ctx=click.Context(info_name="run"), possibilities=None | []):
            text, code = (
                f"{error.format_message()} If it is the prompt, put -- first.",
                error.exit_code,
            )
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


def _cwd_is_gone() -> bool:
    try:
        Path.cwd()
    except FileNotFoundError:
        return True
    return False
