"""Runs the story on the real runtime and tools, and shows what the model server recorded."""

import asyncio
import os
import sys
import tempfile
from itertools import zip_longest
from pathlib import Path

import click

from midturn.cli.demo import story
from midturn.cli.display.output import columns, say
from midturn.cli.display.receipts import receipt_lines
from midturn.cli.display.text import one_line, paint, table, width_of, wrap
from midturn.cli.running import run_async
from midturn.core.errors import MidturnError
from midturn.core.events import ApprovalRequested, Event, MessageEnd, ToolStart
from midturn.core.messages import ToolResult
from midturn.core.receipts import Receipt
from midturn.core.wording import counted
from midturn.runtime.open import open_runtime
from midturn.session.interface import Session
from midturn.settings.home import Home, private_folder
from midturn.testing import Hold, ModelServer, Reply, Request

APIS = {"anthropic": "Anthropic", "openai-responses": "OpenAI", "gemini": "Gemini"}
WIDTH = 80
PAUSE_SECONDS = 0.6  # at a terminal, for the eye to follow
INTRODUCTION = (
    "The model is scripted, and served from this process in three vendors' APIs. "
    "The session, the tools and the changes are real. No key is used."
)


@click.command()
def demo() -> None:
    """Fix a small bug in a scratch folder, while the model, effort and permission change mid-turn.

    The model is scripted. It uses none of your keys, settings or sessions.
    """
    with tempfile.TemporaryDirectory(prefix="midturn-demo-") as scratch:
        run_async(_demo(Path(scratch)))


async def _demo(scratch: Path) -> None:
    project, home = private_folder(scratch / "project"), private_folder(scratch / "home")
    for name, text in story.FILES.items():
        (project / name).write_text(text)
    search_path = f"{Path(sys.executable).resolve().parent}{os.pathsep}{os.defpath}"
    environ = {"PATH": search_path, "HOME": str(private_folder(scratch / "user"))}
    say(paint("midturn demo", "bold"), *wrap(INTRODUCTION, min(columns(), WIDTH)), "")

    async with ModelServer() as server:
        Home.at(home).settings.write_text(server.settings())
        async with open_runtime(home=home, environ=environ) as runtime:
            session = await runtime.create(project, name="demo", policy=None, **story.START)
            await _play(session, server)

    checked = server.requests[-1].results[-1].text
    if story.BUG in (project / "stats.py").read_text() or checked.strip() != "passed":
        raise MidturnError(f"the demo's fix did not pass its check: {checked}")
    apis = counted(len({request.api for request in server.requests}), "API")
    say(
        "",
        f"{paint('✓', 'green')} One turn, {len(server.requests)} requests, {apis}. "
        "The fix is on disk, and the check passes.",
        "",
        'With a key, or Claude Code or Codex:  midturn run --name a "YOUR PROMPT"',
        "and from another terminal:            midturn set a effort=high",
    )


async def _play(session: Session, server: ModelServer) -> None:
    async def narrate(event: Event) -> None:
        match event:
            case ToolStart():
                say(f"  {paint('•', 'cyan')} {one_line(event.summary)}")
            case MessageEnd(message=ToolResult(is_error=True) as result):
                text = one_line(f"✗ {result.name}: {result.text.partition(':')[0]}", WIDTH - 2)
                say(f"  {paint(text, 'red')}")
            case ApprovalRequested():
                say(paint("  There is no sandbox here, so the demo approves this command.", "dim"))
                await session.approve(event.id, event.action.command == story.CHECK)

    holds = [Hold() for _ in story.SCENES]
    for scene, hold in zip(story.SCENES, holds, strict=True):
        server.script(Reply(scene.says, calls=[scene.call] if scene.call else [], hold=hold))
    session.subscribe(narrate)
    flags = " ".join(f"-{key[0]} {value}" for key, value in story.START.items())
    say(paint(f"$ midturn run -n demo {flags}", "bold"), f"{paint('you:', 'green')} {story.PROMPT}")
    turn, receipt = await session.prompt(story.PROMPT), None
    for number, (scene, hold) in enumerate(zip(story.SCENES, holds, strict=True)):
        await hold.reached()
        if receipt:
            say("", *_side_by_side(receipt, server.requests[number]), "")
        await asyncio.sleep(PAUSE_SECONDS * sys.stdout.isatty())
        serving = (status := await session.status()).in_flight or status.effective
        say(f"{paint(f'{serving.model}:', 'cyan')} {scene.says}")
        receipt = await session.reconfigure(scene.change) if scene.change else None
        if receipt:
            words = " ".join(f"{key}={value}" for key, value in scene.change.items())
            say(f"  {paint('mid-reply', 'magenta')} {paint(f'$ midturn set demo {words}', 'bold')}")
        hold.release()
    await turn.result()


def _side_by_side(receipt: Receipt, request: Request) -> list[str]:
    left = [paint("The receipt", "dim"), *receipt_lines(receipt)]
    room = min(columns(), WIDTH) - max(map(width_of, left)) - 5
    facts = [["API", APIS[request.api]], ["history", counted(len(request.messages), "message")]]
    if "model" in receipt.settings:
        facts[1:1] = [["model", request.model], ["effort", str(request.effort)]]
    else:
        facts.append(["result", one_line(request.results[-1].text, max(room - 9, 20))])
    right = [paint("The next request", "dim"), *table(facts)]
    if max(map(width_of, right)) > room:
        return [f"  {line}" for line in left + right]
    rows = [[a, f"{paint('│', 'dim')} {b}"] for a, b in zip_longest(left, right, fillvalue="")]
    return [f" {line}" for line in table(rows)]
