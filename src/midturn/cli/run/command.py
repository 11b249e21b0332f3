"""`midturn run`: its options, and getting the prompt into a session."""

import asyncio
from contextlib import suppress

import click
from msgspec import Struct

from midturn.cli.display.output import note, say, say_json
from midturn.cli.display.progress import progress
from midturn.cli.display.receipts import receipt_lines
from midturn.cli.errors import Code, leave
from midturn.cli.inputs.prompts import COMMAND, read_image, read_text, unknown_command
from midturn.cli.inputs.starting import Start, start_options
from midturn.cli.run.approvals import Approvals
from midturn.cli.run.turn import see_through
from midturn.cli.run.view import View
from midturn.cli.running import open_runtime, run_async, runtime_options
from midturn.core.errors import Conflict, InvalidInput, MidturnError
from midturn.core.events import Notice
from midturn.core.messages import Image
from midturn.core.status import Status
from midturn.core.text import safe
from midturn.session.interface import Mode, Runtime, Session

MAX_TIMEOUT = 366 * 86400


class Job(Struct, frozen=True):
    start: Start
    text: str
    images: list[Image]
    mode: Mode | None
    timeout: float | None
    wait_approvals: bool
    as_json: bool


@click.command()
@click.argument("words", metavar="[PROMPT]...", nargs=-1)
@start_options
@click.option("-i", "--image", type=click.Path(), multiple=True, help="Attach it; may be repeated.")
@click.option("--steer", is_flag=True, help="Join a running turn at its next step.")
@click.option("--follow-up", is_flag=True, help="Join a running turn when it would end.")
@click.option("--wait-approvals", is_flag=True, help="Leave approvals to `midturn approve`.")
@click.option("--timeout", type=float, metavar="SECONDS", help="Abort after this long.")
@click.option("--json", "as_json", is_flag=True, help="Print one event a line.")
@runtime_options
def run(
    words: tuple[str, ...],
    start: Start,
    image: tuple[str, ...],
    steer: bool,
    follow_up: bool,
    wait_approvals: bool,
    timeout: float | None,
    as_json: bool,
    url: str | None,
    store: str | None,
) -> None:
    """Run one prompt. The answer goes to stdout, and progress to stderr.

    Piped input is the prompt, or is added to it. `/NAME ARGUMENTS` runs a prompt template or an
    extension's command. While it runs, `midturn set` changes it from any other terminal.
    """
    mode: Mode | None = "steer" if steer else "follow_up" if follow_up else None
    if steer and follow_up:
        raise InvalidInput("give only one of --steer and --follow-up")
    if mode and start.is_new:
        raise InvalidInput("--steer and --follow-up need --session or --continue")
    if timeout is not None and not 0 < timeout <= MAX_TIMEOUT:
        raise InvalidInput(f"--timeout must be above 0, and at most {MAX_TIMEOUT} seconds")
    images = [read_image(path) for path in image]
    if not (text := read_text(words)) and not images:
        raise InvalidInput("there is no prompt; give one as an argument, or pipe it in")
    if images and COMMAND.fullmatch(text):
        raise InvalidInput("a /command takes no --image")
    leave(
        run_async(
            _run(Job(start, text, images, mode, timeout, wait_approvals, as_json), url, store)
        )
    )


async def _run(job: Job, url: str | None, store: str | None) -> int:
    view = View(as_json=job.as_json)
    deadline = job.timeout and asyncio.get_running_loop().time() + job.timeout
    with progress(lambda: view.doing):
        async with open_runtime(url, store) as runtime:
            session = await job.start.open(runtime)
            try:
                async with asyncio.timeout_at(deadline):
                    before = await session.status()
                    number = await _submit(job, session, before)
            except BaseException as error:
                if job.start.is_new:
                    await _discard(runtime, session)
                if not isinstance(error, TimeoutError):
                    raise
                note("Timed out before the turn began.")
                return Code.TIMED_OUT
            if number is None:
                return 0
            joined = number == before.turn  # whoever started that turn answers for it
            approvals = Approvals(session, before, wait=job.wait_approvals or joined)
            view.begin(await session.status(), job.start.cwd)
            return await see_through(
                runtime, session, number, before, view, approvals, deadline=deadline
            )


async def _submit(job: Job, session: Session, before: Status) -> int | None:
    """The number of the turn that answers; None for a command that starts none."""
    if before.phase != "idle" and not job.mode:
        raise Conflict("the session is busy; add --steer or --follow-up, or wait for it")
    command = COMMAND.fullmatch(job.text)
    if command and command[1] not in (commands := (await session.choices()).commands):
        raise unknown_command(command[1], commands)
    if (receipt := await job.start.apply(session)) and not receipt.ok:
        note(*receipt_lines(receipt))
        if receipt.failed:
            raise MidturnError(f"the agent refused {receipt.failed[0]}, so the prompt was not sent")
    if not command:
        return (await session.prompt(job.text, images=job.images, mode=job.mode)).number
    if (shown := await session.command(command[1], command[2] or "")) is not None:
        say_json(Notice("command", shown)) if job.as_json else say(safe(shown))
    now = await session.status()
    return now.turn if now.turn > before.turn or (shown is None and now.phase == "turn") else None


async def _discard(runtime: Runtime, session: Session) -> None:
    with suppress(MidturnError):
        if (await session.status()).turn == 0:
            await runtime.delete(session.id)
