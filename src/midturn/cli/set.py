"""`midturn set` and `midturn cycle`."""

from contextlib import aclosing
from typing import Any

import click
import msgspec

from midturn.cli.display.output import note, say, say_json
from midturn.cli.display.receipts import aftermath, policy_lines, receipt_lines
from midturn.cli.display.text import paint
from midturn.cli.errors import Code, leave
from midturn.cli.inputs.arguments import completed, json_option, session_argument
from midturn.cli.inputs.changes import MOMENTS, SETTABLE, Changes, moment_of
from midturn.cli.running import with_runtime
from midturn.core.errors import InvalidInput
from midturn.core.events import ConfigChanged, ConfigEffective, TurnEnd
from midturn.core.receipts import Receipt
from midturn.core.wording import config_text
from midturn.session.following import follow
from midturn.session.interface import Runtime, Session


@click.command("set")
@session_argument
@click.argument(
    "assignments",
    metavar="KEY=VALUE...",
    nargs=-1,
    shell_complete=completed("assignments"),
)
@click.option(
    "--at",
    metavar="|".join(MOMENTS),
    shell_complete=lambda _, __, typed: [at for at in MOMENTS if at.startswith(typed)],
    help="Interrupt the step, or hold the change back.",
)
@click.option("--wait", is_flag=True, help="Return once a step runs under the change.")
@click.option("--dry-run", is_flag=True, help="Change nothing; say what would happen.")
@click.option("--strict", is_flag=True, help="Refuse an effort that the model lacks.")
@click.option("--save-default", is_flag=True, help="Also make it the default for new sessions.")
@json_option
@with_runtime("waiting for the session")
async def set_(
    runtime: Runtime,
    name: str,
    assignments: tuple[str, ...],
    at: str | None,
    wait: bool,
    as_json: bool,
    **how: bool,
) -> None:
    """Change a session, whoever is running it, and print when each key takes effect.

    \b
    Config  agent, model, effort, permission, tools, preset, options.KEY
    Policy  fallback, models, cost_limit, cost_preset, after_plan, and more

    An empty value, or null, resets a key.
    """
    if not assignments or name.startswith(tuple(f"{key}=" for key in SETTABLE)):
        raise InvalidInput("give a session, then KEY=VALUE, such as: midturn set fix effort=high")
    changes = Changes.parse(assignments)
    moment = None if at is None else moment_of(at)
    session = await runtime.resume(name)
    before = (await session.status()).seq if wait else 0
    receipt = await changes.apply(session, at=moment, **how) or await _unchanged(session)
    _show(receipt, changes.policy, as_json)
    note(*aftermath(receipt, how))
    if wait and not how["dry_run"] and (receipt.applied or receipt.deferred):
        note(paint(await _await_effect(runtime, session, receipt.revision, before), "dim"))
    if not receipt.ok:
        leave(Code.FAILED)


@click.command()
@session_argument
@click.argument("key", type=click.Choice(["model", "effort"], False), default="model")
@click.option("--backward", is_flag=True, help="Step to the one before.")
@json_option
@with_runtime("waiting for the session")
async def cycle(runtime: Runtime, name: str, key: Any, backward: bool, as_json: bool) -> None:
    """Step to the next model that can be used (see `set models=`), or to the next effort."""
    session = await runtime.resume(name)
    receipt = await session.cycle(key, backward=backward)
    if receipt is None:
        note(f"There is no other {key} to step to.")
        receipt = await _unchanged(session)
    _show(receipt, {}, as_json)
    if not receipt.ok:
        leave(Code.FAILED)


async def _unchanged(session: Session) -> Receipt:
    return Receipt(revision=(await session.status()).revision)


def _show(receipt: Receipt, policy: dict[str, Any], as_json: bool) -> None:
    if as_json:
        say_json(msgspec.to_builtins(receipt) | ({"policy": policy} if policy else {}))
    else:
        say(*receipt_lines(receipt), *policy_lines(policy))


async def _await_effect(runtime: Runtime, session: Session, revision: int, after: int) -> str:
    """Wait for a step under `revision`, unless none will come in this turn. Says which it was."""
    status = await session.status()
    keys = {key for key, awaited in status.awaited.items() if awaited == revision}
    if status.phase != "turn":
        return "No turn is running; the next one starts under it."
    if not keys:
        return "Nothing is left to wait for."
    async with aclosing(follow(runtime, session, after)) as events:
        async for event in events:
            if isinstance(event, ConfigEffective) and event.revision == revision:
                return f"In force: {config_text(event.config)}"
            if isinstance(event, ConfigChanged) and event.revision > revision:
                keys -= event.changes.keys()
                if not keys:
                    return f"Revision {event.revision} replaced it before a step ran under it."
            if isinstance(event, TurnEnd) and event.turn == status.turn:
                break
    return "The turn ended first; the next one starts under it."
