"""`midturn models` and `midturn agents`."""

import os

import click
from msgspec.structs import replace

from midturn.cli.display.output import columns, note, say, say_json
from midturn.cli.display.remarks import remark
from midturn.cli.display.text import described, one_line, paint, trimmed
from midturn.cli.inputs.arguments import completed, json_option
from midturn.cli.running import with_runtime
from midturn.core.config import EFFORTS, NATIVE
from midturn.core.errors import Unreachable
from midturn.core.models import ModelInfo
from midturn.core.wording import amount
from midturn.providers import catalogue
from midturn.session.interface import Runtime
from midturn.settings.home import Home


@click.command()
@click.argument("search", default="", metavar="[SEARCH]")
@click.option("-a", "--agent", default=NATIVE, metavar="NAME", shell_complete=completed("flag"))
@click.option("--refresh", is_flag=True, help="Ask the agent again, or fetch today's catalogue.")
@click.option(
    "--catalogue",
    "source",
    default=catalogue.MODELS_DEV,
    metavar="URL",
    help="Fetch it from a mirror of models.dev.",
)
@json_option
@with_runtime("asking for the models")
async def models(
    runtime: Runtime, search: str, agent: str, refresh: bool, source: str, as_json: bool
) -> None:
    """List the models that can be used, or those with SEARCH in their name. * is the default."""
    if refresh and agent.lower() == NATIVE:
        try:
            count = await catalogue.refresh(Home.find(os.environ), source)
            note(f"The catalogue now has {count:,} models.")
        except Unreachable as error:
            note(*remark("note", f"the catalogue stays as it was: {error}"))
    listing = await runtime.models(agent, refresh=refresh)
    found = [m for m in listing.models if search.casefold() in f"{m.id} {m.name}".casefold()]
    if as_json:
        say_json(replace(listing, models=tuple(found)))
    elif found:
        say(*_listing(found))
    elif listing.models:
        note(f"None of the {len(listing.models)} models has {one_line(search)} in its name.")
        if search.lower() in (each.name for each in await runtime.agents()):
            note(f"For that agent's models: midturn models --agent {search.lower()}")
    if listing.notice:
        note(*remark("note", listing.notice))


@click.command()
@json_option
@with_runtime("looking for agents")
async def agents(runtime: Runtime, as_json: bool) -> None:
    """List the agents. For one that cannot be used, say how to mend that."""
    found = await runtime.agents()
    if as_json:
        say_json(found)
        return
    rows = [(paint(one_line(each.name), "bold"), each.problem or "ready") for each in found]
    say(*described(rows, columns()))


def _listing(found: list[ModelInfo]) -> list[str]:
    """The columns that anything is known for."""
    cells = [_cells(model) for model in found]
    headings = [heading for heading in cells[0] if any(row[heading] for row in cells)]
    return trimmed(headings, [[row[heading] for heading in headings] for row in cells], columns())


def _cells(model: ModelInfo) -> dict[str, str]:
    prices, name = model.prices, one_line(model.id)
    return {
        "  model": paint(f"* {name}", "bold") if model.default else f"  {name}",
        "efforts": _efforts(model),
        "window": amount(model.context_window) if model.context_window else "",
        "$/M in/out": f"{prices.input:.3g}/{prices.output:.3g}" if prices else "",
        # Only an outside agent's ids are aliases that need it.
        "name": "" if "/" in model.id or model.name == model.id else one_line(model.name, 32),
    }


def _efforts(model: ModelInfo) -> str:
    """With each run of three or more levels as `low..high`."""
    if not model.efforts:
        return "" if model.efforts is None else "none"
    runs = "".join(f"{e} " if e in model.efforts else "|" for e in EFFORTS).split("|")
    levels = filter(None, map(str.split, runs))
    return ",".join(f"{run[0]}..{run[-1]}" if run[2:] else ",".join(run) for run in levels)
