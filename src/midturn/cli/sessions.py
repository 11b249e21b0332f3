"""`midturn status` and `midturn sessions`."""

from pathlib import Path

import click

from midturn.cli.display.output import columns, note, say, say_json
from midturn.cli.display.status import phase_text, status_lines
from midturn.cli.display.text import GAP, headed, one_line, paint, width_of
from midturn.cli.display.words import SHORT_ID, ago
from midturn.cli.inputs.arguments import json_option, session_argument
from midturn.cli.running import with_runtime
from midturn.core.status import Status
from midturn.core.wording import server_text
from midturn.session.interface import Runtime

PAGE = 500
LISTED = 50
NAME_COLUMNS, MODEL_COLUMNS, LEAST_TITLE_COLUMNS = 24, 28, 12


@click.command()
@session_argument
@json_option
@with_runtime("reading the session")
async def status(runtime: Runtime, name: str, as_json: bool) -> None:
    """Show what was requested, what the next request will use, what the open one uses, and what
    is pending; then approvals, context, and usage by model."""
    found = await runtime.status(name)
    say_json(found) if as_json else say(*status_lines(found))


@click.command()
@click.option("--here", is_flag=True, help="Only those of this folder.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the newest N.")
@click.option("--all", "everything", is_flag=True, help=f"Go on past the newest {LISTED}.")
@json_option
@with_runtime("reading the sessions")
async def sessions(
    runtime: Runtime, here: bool, limit: int | None, everything: bool, as_json: bool
) -> None:
    """List sessions, newest first. With --json, all of them."""
    wanted = limit or (None if everything or as_json else LISTED)
    found: list[Status] = []
    cwd, after = str(Path.cwd()) if here else None, None
    while True:
        size = min(wanted - len(found), PAGE) if wanted else PAGE
        page = await runtime.sessions(cwd=cwd, after=after, limit=size)
        found += page.items
        if (after := page.next) is None or len(found) == wanted:
            break
    if as_json:
        say_json(found)
    elif found:
        say(*_listing(found))
    else:
        note("There are no sessions yet. Start one with `midturn` or `midturn run PROMPT`.")
    if after and not limit:
        note(paint(f"These are the newest {LISTED}; --all lists the rest.", "dim"))


def _listing(found: list[Status]) -> list[str]:
    headings = ["session", "state", "changed", "model"]
    rows = [
        [
            paint(one_line(each.name or each.id[:SHORT_ID], NAME_COLUMNS), "bold"),
            phase_text(each),
            ago(each.updated),
            one_line(server_text(each.effective.agent, each.effective.model, None), MODEL_COLUMNS),
        ]
        for each in found
    ]
    used = sum(
        max(map(width_of, column)) + len(GAP) for column in zip(headings, *rows, strict=True)
    )
    if (room := columns() - used) >= LEAST_TITLE_COLUMNS:
        headings.append("first prompt")
        rows = [[*row, one_line(each.title, room)] for row, each in zip(rows, found, strict=True)]
    return headed(headings, rows)
