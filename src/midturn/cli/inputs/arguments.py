"""The arguments that many commands share, and how a shell completes them."""

from collections.abc import Callable
from importlib import import_module

import click


def completed(source: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Complete from the method `source` of `Completer`, which is imported only then."""

    def complete(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
        completer = import_module("midturn.cli.completion").Completer(context, parameter, typed)
        return [word for word in getattr(completer, source)() if word.startswith(typed)]

    return complete


session_argument = click.argument("name", metavar="SESSION", shell_complete=completed("sessions"))
optional_session_argument = click.argument(
    "name", metavar="[SESSION]", required=False, shell_complete=completed("sessions")
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
