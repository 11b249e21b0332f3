"""`midturn status` and `midturn sessions`."""

from pathlib import Path

import click

from midturn.cli.display.output import columns, note, say, say_json
from midturn.cli.display.status import phase_text, status_lines
from midturn.cli.display.text import GAP, one_line, paint, trimmed, width_of
from midturn.cli.display.words import SHORT_ID, ago
from midturn.cli.inputs.arguments import json_option, optional_session_argument
from midturn.cli.inputs.listing import named_or_latest, newest
from midturn.cli.running import with_runtime
from midturn.core.status import Status
from midturn.core.wording import counted, server_text
from midturn.session.interface import Runtime

LISTED = 50
NAME_COLUMNS, MODEL_COLUMNS, LEAST_TITLE_COLUMNS = 24, 28, 12


@click.command()
@optional_session_argument
@json_option
@with_runtime("reading the session")
async def status(runtime: Runtime, name: str | None, as_json: bool) -> None:
    """Show what was requested, what the next request will use, what the open one uses, and what
    is pending; then approvals, context, and usage by model.

    Without SESSION, of this folder's newest.
    """
    found = await named_or_latest(runtime, name)
    say_json(found) if as_json else say(*status_lines(found, columns()))


@click.command()
@click.option("--here", is_flag=True, help="Only those of this folder.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the newest N.")
@click.option("--all", "everything", is_flag=True, help="Also older ones, and unused ones.")
@json_option
@with_runtime("reading the sessions")
async def sessions(
    runtime: Runtime, here: bool, limit: int | None, everything: bool, as_json: bool
) -> None:
    """List sessions, newest first. With --json, all of them."""
    everything = everything or as_json
    wanted, cwd = limit or (None if everything else LISTED), str(Path.cwd()) if here else None
    listing = await newest(runtime, wanted, cwd=cwd, blank=everything)
    if as_json:
        say_json(listing.found)
    elif listing.found:
        say(*_listing(listing.found))
    else:
        note("There are no sessions yet. Start one with `midturn` or `midturn run PROMPT`.")
    if listing.more and not limit:
        note(paint(f"These are the newest {LISTED}; --all lists the rest.", "dim"))
    elif listing.passed_over:
        note(paint(f"--all also lists {counted(listing.passed_over, 'unused session')}.", "dim"))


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
    used = sum(max(map(width_of, cells)) + len(GAP) for cells in zip(headings, *rows, strict=True))
    if (room := columns() - used) >= LEAST_TITLE_COLUMNS:
        headings.append("first prompt")
        rows = [[*row, one_line(each.title, room)] for row, each in zip(rows, found, strict=True)]
    return trimmed(headings, rows, columns())
