"""`midturn log`."""

from collections.abc import AsyncIterator, Sequence
from itertools import islice

import click

from midturn.cli.display.output import columns, say
from midturn.cli.display.tree import Tree
from midturn.cli.inputs.arguments import json_option, optional_session_argument
from midturn.cli.inputs.listing import named_or_latest
from midturn.cli.running import with_runtime
from midturn.core.entries import Entry
from midturn.core.text import json_of
from midturn.session.interface import Runtime

PAGE = 1000
LINES_A_WRITE = 2000


@click.command()
@optional_session_argument
@click.option("--branch", is_flag=True, help="Only the active branch.")
@json_option
@with_runtime("reading the session")
async def log(runtime: Runtime, name: str | None, branch: bool, as_json: bool) -> None:
    """Draw a session's tree, with each change of config and who served each reply.

    ● is on the active branch, and ○ is not. Without SESSION, it draws this folder's newest.
    """
    status = await named_or_latest(runtime, name)
    if as_json and branch:
        say(json_of(await runtime.branch(status.id)))
    elif as_json:
        before = "["
        async for page in _pages(runtime, status.id):
            say(before + json_of(page)[1:-1])
            before = ","
        say("]" if before == "," else "[]")
    else:
        tree = Tree(columns())
        async for page in _pages(runtime, status.id):
            for entry in page:
                tree.add(entry)
        lines = tree.lines(status.leaf, only_active=branch)
        while batch := list(islice(lines, LINES_A_WRITE)):
            say(*batch)


async def _pages(runtime: Runtime, session_id: str) -> AsyncIterator[Sequence[Entry]]:
    after = None
    while (page := await runtime.entries(session_id, after=after, limit=PAGE)).items:
        yield page.items
        if (after := page.next) is None:
            break
