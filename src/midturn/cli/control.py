"""Acting on a session from outside: `approve`, `append`, `abort` and `reload`."""

import click

from midturn.cli.display.output import note, say
from midturn.cli.display.remarks import remark
from midturn.cli.display.text import one_line
from midturn.cli.display.words import SHORT_ID
from midturn.cli.inputs.arguments import completed, session_argument
from midturn.cli.inputs.prompts import read_text
from midturn.cli.running import with_runtime
from midturn.core.errors import InvalidInput, NotFound
from midturn.core.text import safe
from midturn.session.interface import Runtime


def _text(context: click.Context, _: click.Parameter, words: tuple[str, ...]) -> str:
    return "" if context.resilient_parsing else read_text(words)


@click.command()
@session_argument
@click.argument("approval", default="", metavar="[APPROVAL]", shell_complete=completed("approvals"))
@click.option("--deny", is_flag=True, help="Refuse it.")
@click.option("--reason", help="Tell the model why.")
@click.option("--prefix", help="Also allow commands that start so, until a tightening.")
@click.option("--preset", help="Also apply this preset.", shell_complete=completed("flag"))
@with_runtime("waiting for the session")
async def approve(
    runtime: Runtime, name: str, approval: str, deny: bool, **more: str | None
) -> None:
    """Allow or deny what a session is asking. APPROVAL, an id or its start, may be left out when
    only one is waiting; `midturn status` lists them."""
    waiting = (await runtime.status(name)).approvals
    matching = [each for each in waiting if each.id.startswith(approval)]
    if not waiting:
        raise NotFound("no approval is waiting")
    if len(matching) != 1:
        listed = (f"{each.id[:SHORT_ID]} ({one_line(each.action.summary, 40)})" for each in waiting)
        raise InvalidInput(f"name one of the waiting approvals: {', '.join(listed)}")
    await (await runtime.resume(name)).approve(matching[0].id, not deny, **more)
    say(f"{'Denied' if deny else 'Allowed'}: {one_line(matching[0].action.summary)}")


@click.command()
@session_argument
@click.argument("text", metavar="[TEXT]...", nargs=-1, callback=_text)
@click.option("--kind", default="note", help="What it is, for your own programs.")
@with_runtime("waiting for the session")
async def append(runtime: Runtime, name: str, text: str, kind: str) -> None:
    """Store a message for the model, without starting a turn, and print its entry's id.

    In a running turn it is placed at the next save point. Piped input is added to TEXT.
    """
    say(await (await runtime.resume(name)).append(text, kind=kind))


@click.command()
@session_argument
@with_runtime("stopping the turn")
async def abort(runtime: Runtime, name: str) -> None:
    """Stop what is running, and print the steering and follow-ups that were still queued."""
    session = await runtime.resume(name)
    idle = (await session.status()).phase == "idle"
    dropped = await session.abort()
    note("Nothing was running." if idle else "Aborted.")
    if dropped:
        note("These were queued, and are not sent:")
        say(*map(safe, dropped))


@click.command()
@session_argument
@with_runtime("reloading")
async def reload(runtime: Runtime, name: str) -> None:
    """Make an open session read its settings, resources and extensions again."""
    if not (await runtime.status(name)).owned:
        note("No process has the session open; it reads everything anew when one does.")
        return
    for notice in await (await runtime.resume(name)).reload():
        note(*remark("note", notice))
    note("Reloaded.")
