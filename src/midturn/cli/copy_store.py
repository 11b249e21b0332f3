"""`midturn copy-store`."""

import os
from contextlib import AsyncExitStack
from pathlib import Path

import click

from midturn.cli.display.output import say
from midturn.cli.display.progress import progress
from midturn.cli.running import run_async, store_option
from midturn.core.errors import InvalidInput
from midturn.core.wording import counted
from midturn.settings.home import Home
from midturn.store import copy
from midturn.store.open import open_store


@click.command("copy-store")
@click.argument("target")
@store_option
def copy_store(target: str, store: str | None) -> None:
    """Copy your sessions, or those of --store, into TARGET, such as postgresql://HOST/DATABASE.

    Run it again to copy what has changed since.
    """
    if store and "://" not in store and not Path(store).expanduser().is_file():
        raise InvalidInput("--store names no file")
    if not target.strip():
        raise InvalidInput("TARGET is empty")
    doing = "copying"

    def tell(done: int, total: int) -> None:
        nonlocal doing
        doing = f"copied {done:,} of {total:,} sessions"

    async def work() -> int:
        home = Home.find(os.environ)
        async with AsyncExitStack() as stack:
            stack.enter_context(progress(lambda: doing))
            stores = []
            for url in (store, target):
                stores.append(opened := await open_store(url, home))
                stack.push_async_callback(opened.close)
            return await copy.copy_store(stores[0], stores[1], tell)

    copied = run_async(work())
    say(f"Copied {counted(copied, 'session')}")
