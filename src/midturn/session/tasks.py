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
    return _kept(asyncio.create_task(work, context=context))


def uninterrupted(work: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
    """`work` runs to its end, even if whoever awaits it is cancelled."""
    return asyncio.shield(_kept(asyncio.create_task(work)))


def _kept(task: asyncio.Task[T]) -> asyncio.Task[T]:
    _running.add(task)
    task.add_done_callback(_forget)
    return task


def _forget(task: asyncio.Task[Any]) -> None:
    _running.discard(task)
    if not task.cancelled():
        task.exception()  # whoever cares has awaited it
