"""`midturn mcp`: the tool servers of an open session."""

import click

from midturn.cli.display.output import say
from midturn.cli.display.text import one_line
from midturn.cli.inputs.arguments import session_argument
from midturn.cli.running import with_runtime
from midturn.core.errors import Conflict, InvalidInput
from midturn.core.wording import counted
from midturn.session.interface import Runtime, Session
from midturn.settings.schema import McpSettings


@click.group()
def mcp() -> None:
    """Add or remove a tool server while a session is open.

    This lasts until the session closes. To keep a server, add [mcp.NAME] to the settings.
    """


@mcp.command(short_help="Start a tool server, or connect to one.")
@session_argument
@click.argument("server", metavar="NAME")
@click.argument("target", metavar="URL | -- COMMAND...", nargs=-1, required=True)
@click.option("--env", metavar="KEY=VALUE", multiple=True, help="A variable for the command.")
@click.option("--header", metavar="KEY=VALUE", multiple=True, help="A header for the URL.")
@click.option("--safe", metavar="TOOL", multiple=True, help="Let this tool run unasked.")
@click.option("--all-safe", is_flag=True, help="Let all of its tools run unasked.")
@with_runtime("connecting to the tool server")
async def add(
    runtime: Runtime,
    name: str,
    server: str,
    target: tuple[str, ...],
    env: tuple[str, ...],
    header: tuple[str, ...],
    safe: tuple[str, ...],
    all_safe: bool,
) -> None:
    """Give the model a server's tools, from its next request."""
    is_url = len(target) == 1 and target[0].lower().startswith(("http://", "https://"))
    settings = McpSettings(
        command=() if is_url else target,
        url=target[0] if is_url else None,
        env=_pairs("--env", env),
        headers=_pairs("--header", header),
        safe=all_safe or safe or False,
    )
    tools = await (await _open_session(runtime, name)).set_mcp(server, settings)
    say(one_line(f"Added {server}, with {counted(len(tools), 'tool')}: {', '.join(tools)}"))


@mcp.command(short_help="Take a tool server away.")
@session_argument
@click.argument("server", metavar="NAME")
@with_runtime("stopping the tool server")
async def remove(runtime: Runtime, name: str, server: str) -> None:
    """Take a server's tools away, and stop it."""
    await (await _open_session(runtime, name)).set_mcp(server, None)
    say(one_line(f"Removed {server}."))


async def _open_session(runtime: Runtime, name: str) -> Session:
    if not (await runtime.status(name)).owned:
        raise Conflict("no process has the session open; change [mcp.NAME] in the settings instead")
    return await runtime.resume(name)


def _pairs(flag: str, words: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in word[1:] for word in words):  # not quoted, as it may be a secret
        raise InvalidInput(f"{flag} takes KEY=VALUE")
    return {key: value for key, _, value in (word.partition("=") for word in words)}
