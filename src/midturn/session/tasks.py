"""Work that outlives whoever started it."""

import asyncio
import contextvars
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

# What a task is in the middle of (telling observers, running a hook). A spawned task starts clear.
SCOPES: list[contextvars.ContextVar[Any]] = []
_running: set[asyncio.Task[Any]] = set()


def spawn(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    context = contextvars.copy_context()
    for scope in SCOPES:
        context.run(scope.set, None)
    return _outliving(asyncio.create_task(work, context=context))


def uninterrupted(work: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
    """`work` runs to its end, even if whoever awaits it is cancelled."""
    return asyncio.shield(_outliving(asyncio.create_task(work)))


def kept(task: asyncio.Task[T], tasks: set[asyncio.Task[Any]]) -> asyncio.Task[T]:
    """`task` is among `tasks` until it is done."""
    tasks.add(task)
    task.add_done_callback(tasks.discard)
    return task


async def cancel_all(tasks: set[asyncio.Task[Any]]) -> None:
    if others := tasks - {asyncio.current_task()}:
        for task in others:
            task.cancel()
        await asyncio.wait(others)


def _outliving(task: asyncio.Task[T]) -> asyncio.Task[T]:
    task.add_done_callback(_mark_heard)
    return kept(task, _running)


def _mark_heard(task: asyncio.Task[Any]) -> None:
    if not task.cancelled():
        task.exception()  # whoever cares has awaited it
