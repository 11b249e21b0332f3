"""What an asynchronous command needs around it: an event loop, signals and a runtime."""

import asyncio
import functools
import gc
import os
import signal
import threading
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import TYPE_CHECKING, Any, TypeVar

import click

from midturn.cli.certificates import read_certificates_on_first_use
from midturn.cli.display.progress import progress

if TYPE_CHECKING:
    from midturn.session.interface import Runtime

T = TypeVar("T")
Callback = Callable[..., Any]
STARTED_SECONDS = 1.5
WORKING_GC_THRESHOLD = 10_000


def run_async(work: Coroutine[Any, Any, T], *, brief: bool = False) -> T:
    """Run `work`. SIGINT or SIGTERM cancels it, and a second one does not wait for that."""
    caught: list[int] = []

    def stop(number: int) -> None:
        if caught:
            os._exit(128 + number)
        caught.append(number)
        task.cancel()

    with asyncio.Runner(loop_factory=None if brief else _fast_loop) as runner:
        loop = runner.get_loop()
        task = loop.create_task(work)
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                loop.add_signal_handler(number, stop, number)
            read_certificates_on_first_use()
            loop.call_later(STARTED_SECONDS, gc.set_threshold, WORKING_GC_THRESHOLD)
        try:
            return loop.run_until_complete(task)
        except asyncio.CancelledError:
            if not caught:
                raise
    raise click.exceptions.Exit(128 + caught[0])


def _fast_loop() -> asyncio.AbstractEventLoop:
    import uvloop  # which takes longer than a brief command could win back

    return uvloop.new_event_loop()


def store_option(command: Callback) -> Callback:
    about = "Keep sessions in this SQLite file or postgresql:// database."
    return click.option("--store", metavar="URL", envvar="MIDTURN_STORE", help=about)(command)


def runtime_options(command: Callback) -> Callback:
    """Give `command` the arguments `url` and `store`, for `open_runtime`."""
    about = "Work through the daemon at this address."
    url_option = click.option("--url", metavar="URL", envvar="MIDTURN_URL", help=about)
    return url_option(store_option(command))


def open_runtime(
    url: str | None, store: str | None, *, brief: bool = False
) -> "AbstractAsyncContextManager[Runtime]":
    """The daemon at `url`, or else a runtime in this process."""
    if url:
        from midturn.server.client.connect import connect

        return connect(url)
    from midturn.runtime import open

    return open.open_runtime(store=store, brief=brief)


def with_runtime(doing: str | None, *, brief: bool = True) -> Callable[[Callback], Callback]:
    """Make a command of `async def command(runtime, ...)`, which shows `doing` if it is slow.

    A command that may keep a session for long, or ask a model, is not `brief`.
    """

    def decorate(command: Callback) -> Callback:
        @functools.wraps(command)
        def callback(*, url: str | None, store: str | None, **arguments: Any) -> None:
            async def work() -> None:
                with progress(doing) if doing else nullcontext():
                    async with open_runtime(url, store, brief=brief) as runtime:
                        await command(runtime, **arguments)

            run_async(work(), brief=brief)

        return runtime_options(callback)

    return decorate
