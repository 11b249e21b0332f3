"""Follows a turn to its end, or ends it early, and says how to go on."""

import asyncio
import shlex
import time
from contextlib import aclosing, suppress

from midturn.cli.display.output import note
from midturn.cli.display.text import one_line
from midturn.cli.display.words import reference
from midturn.cli.errors import Code, report
from midturn.cli.run.approvals import Approvals
from midturn.cli.run.view import View
from midturn.core.config import NATIVE, Config
from midturn.core.errors import MidturnError, Problem, error_from
from midturn.core.events import TurnEnd
from midturn.core.status import Status
from midturn.core.wording import duration
from midturn.session.following import follow
from midturn.session.interface import Runtime, Session

LAST_EVENTS_SECONDS = 2


async def see_through(
    runtime: Runtime,
    session: Session,
    number: int,
    before: Status,
    view: View,
    approvals: Approvals,
    *,
    deadline: float | None,
) -> int:
    """Show the turn `number`, from the status `before` its prompt. Gives the exit code."""
    resume = f"midturn run --session {reference(before)}"

    async def watch() -> TurnEnd:
        async with aclosing(follow(runtime, session, before.seq)) as events, approvals:
            while True:
                await view.show(event := await anext(events))
                await approvals.hear(event)
                if isinstance(event, TurnEnd) and event.turn == number:
                    return event

    async def stop(why: str) -> None:
        if number == before.turn:
            note(f"{why}. The turn is not this command's, so it goes on.")
        else:
            await session.abort()
            await asyncio.wait([watching], timeout=LAST_EVENTS_SECONDS)
            note(f"{why}. To go on: {resume} continue")

    watching = asyncio.create_task(watch())
    try:
        async with asyncio.timeout_at(deadline):
            ending = await asyncio.shield(watching)
    except TimeoutError:
        await stop("Timed out")
        return Code.TIMED_OUT
    except asyncio.CancelledError:
        # In a cancelled task, Python 3.11.2's timeouts fail.
        await asyncio.create_task(stop("Interrupted"))
        raise
    except OSError:  # nobody reads the output any more
        if number != before.turn:
            await session.abort()
        raise
    finally:
        watching.cancel()
        await asyncio.gather(watching, return_exceptions=True)

    if ending.outcome == "done":
        return approvals.conclude()
    if ending.error is None:
        fate = "was aborted" if ending.outcome == "aborted" else "died with its process"
        note(f"The turn {fate}. To go on: {resume} continue")
        return Code.FAILED
    if report(error_from(ending.error)) == Code.QUOTA:
        flag = await _elsewhere(runtime, (await runtime.status(session.id)).effective)
        note(*_reset(ending.error), f"To go on elsewhere: {resume} {flag} continue")
        return Code.QUOTA
    if "raise cost_limit" in ending.error.detail:
        resume += " --cost-limit DOLLARS"
    note(f"To go on: {resume} continue")
    return Code.FAILED


def _reset(problem: Problem) -> list[str]:
    if problem.resets_at is None:
        return []
    moment = time.strftime("%a %d %b %H:%M %Z", time.localtime(problem.resets_at))
    return [f"The quota resets in {duration(problem.resets_at - time.time())}, on {moment}."]


async def _elsewhere(runtime: Runtime, spent: Config) -> str:
    """The flags of another provider's model, or else of another agent."""
    provider = f"{(spent.model or '').partition('/')[0]}/"
    with suppress(MidturnError):
        models = sorted((await runtime.models()).models, key=lambda model: not model.default)
        for model in models:
            if spent.agent != NATIVE or not model.id.startswith(provider):
                agent = "" if spent.agent == NATIVE else f"--agent {NATIVE} "
                return f"{agent}--model {one_line(shlex.quote(model.id))}"
    with suppress(MidturnError):
        for other in await runtime.agents():
            if other.name not in (spent.agent, NATIVE) and not other.problem:
                return f"--agent {one_line(shlex.quote(other.name))}"
    return "--model PROVIDER/MODEL"
