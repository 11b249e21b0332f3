"""Working on a session's tree: `compact`, `navigate`, `fork`, `label`, `rename` and `delete`."""

import click

from midturn.cli.display.output import note, say, say_json
from midturn.cli.display.text import one_line
from midturn.cli.display.words import SHORT_ID, reference
from midturn.cli.errors import Code, leave, naming
from midturn.cli.inputs.arguments import json_option, session_argument
from midturn.cli.inputs.keyboard import Keyboard
from midturn.cli.running import with_runtime
from midturn.core.entries import CompactionEntry
from midturn.core.errors import Conflict
from midturn.core.text import safe
from midturn.core.wording import config_text
from midturn.session.interface import Runtime


@click.command()
@session_argument
@click.argument("instructions", nargs=-1)
@json_option
@with_runtime("summarizing", brief=False)
async def compact(
    runtime: Runtime, name: str, instructions: tuple[str, ...], as_json: bool
) -> None:
    """Have the model summarize the older history, and print the summary. Nothing is deleted."""
    entry = await (await runtime.resume(name)).compact(" ".join(instructions) or None)
    if as_json:
        say_json(entry)
    elif isinstance(entry, CompactionEntry):
        say(safe(entry.summary))
        note(f"Compacted a history of {entry.tokens_before:,} tokens.")


@click.command()
@session_argument
@click.argument("entry")
@click.option("--summarize", is_flag=True, help="Carry over a summary of the branch that is left.")
@json_option
@with_runtime("moving to the entry", brief=False)
async def navigate(runtime: Runtime, name: str, entry: str, summarize: bool, as_json: bool) -> None:
    """Go on from ENTRY, an id or a label in `midturn log`; for a prompt, from just before it.

    The branch brings back its own config, but never a wider permission.
    """
    status = await (await runtime.resume(name)).navigate(entry, summarize=summarize)
    leaf = one_line((status.leaf or "")[:SHORT_ID])
    say_json(status) if as_json else say(f"The leaf is {leaf}: {config_text(status.effective)}")


@click.command()
@session_argument
@click.argument("entry", required=False)
@click.option("-n", "--name", "new_name", metavar="NAME", help="Name the new session.")
@json_option
@with_runtime("copying the branch")
async def fork(
    runtime: Runtime, name: str, entry: str | None, new_name: str | None, as_json: bool
) -> None:
    """Copy the path to ENTRY, or to the leaf, into a new session, and print its id."""
    with naming():
        status = await runtime.fork(name, entry, name=new_name)
    say_json(status) if as_json else say(status.id)
    note(f"To work in it: midturn --session {reference(status)}")


@click.command()
@session_argument
@click.argument("entry")
@click.argument("text", metavar="LABEL")
@with_runtime("waiting for the session")
async def label(runtime: Runtime, name: str, entry: str, text: str) -> None:
    """Label an entry, for `midturn log` to show. An empty LABEL clears it."""
    await (await runtime.resume(name)).label(entry, text or None)


@click.command()
@session_argument
@click.argument("new_name", metavar="NAME")
@with_runtime("waiting for the session")
async def rename(runtime: Runtime, name: str, new_name: str) -> None:
    """Name a session. An empty NAME clears it."""
    session = await runtime.resume(name)
    with naming():
        await session.rename(new_name or None)


@click.command()
@session_argument
@click.argument("more", metavar="[SESSION]...", nargs=-1)
@click.option("-f", "--force", is_flag=True, help="Do not ask, and stop one that is running.")
@with_runtime("deleting")
async def delete(runtime: Runtime, name: str, more: tuple[str, ...], force: bool) -> None:
    """Delete sessions for good. At a terminal it asks first."""
    found = [await runtime.status(each) for each in (name, *more)]
    doomed = {status.id: reference(status) for status in found}
    for status in found:
        if status.owned and status.phase != "idle" and not force:
            raise Conflict(f"{reference(status)} is running; abort it first, or add --force")
    if not force and (keyboard := Keyboard.find()):
        answer = await keyboard.ask(f"Delete {', '.join(doomed.values())} for good? [y/N] ")
        if answer.lower() not in ("y", "yes"):
            leave(Code.FAILED)
    for session_id, shown in doomed.items():
        await runtime.delete(session_id)
        note(f"Deleted {shown}.")
