"""`midturn chat`, which a bare `midturn` also runs."""

import os
import sys

import click

from midturn.cli.display.progress import progress
from midturn.cli.group import COMMANDS
from midturn.cli.inputs.starting import Start, start_options
from midturn.cli.running import open_runtime, run_async, runtime_options
from midturn.core.errors import InvalidInput


@click.command()
@click.argument("words", metavar="[PROMPT]...", nargs=-1)
@start_options
@runtime_options
def chat(words: tuple[str, ...], start: Start, url: str | None, store: str | None) -> None:
    """Chat in the terminal. The input stays live while the agent works; /help lists the keys."""
    if words and words[0] in COMMANDS and click.get_current_context().meta["chat is implied"]:
        raise InvalidInput(f"options go after the command: midturn {words[0]} [OPTIONS]")
    if not (os.isatty(0) and sys.stdout.isatty()) or os.environ.get("TERM") == "dumb":
        raise InvalidInput("the chat needs a terminal; without one, use: midturn run PROMPT")
    run_async(_chat(" ".join(words), start, url, store))


async def _chat(prompt: str, start: Start, url: str | None, store: str | None) -> None:
    from midturn.cli.chat.app import converse
    from midturn.cli.chat.chat import Chat

    async with open_runtime(url, store) as runtime:
        chat = Chat(runtime)
        try:
            with progress("opening the session"):
                await chat.begin(start)
            await converse(chat, prompt)
        finally:
            await chat.end()
