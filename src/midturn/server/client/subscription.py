"""An observer of a session that runs elsewhere."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable
from contextlib import aclosing

from midturn.core.events import Event
from midturn.session.interface import Observer
from midturn.session.tasks import spawn


class Subscription:
    def __init__(self, attaching: asyncio.Task[AsyncGenerator[Event]], observer: Observer) -> None:
        self._attaching, self._observer = attaching, observer
        self._seq = 0
        self._stopped = False
        self._moved = asyncio.Event()
        self.task = spawn(self._run())
        self.task.add_done_callback(lambda _: self._moved.set())

    def stop(self) -> None:
        self._stopped = True
        self._attaching.cancel()
        if asyncio.current_task() is not self.task:
            self.task.cancel()

    async def reached(self, seq: int) -> None:
        """Wait until the observer has heard of that event, unless it is the one who waits."""
        while self._seq < seq and not self.task.done() and asyncio.current_task() is not self.task:
            self._moved.clear()
            await self._moved.wait()

    async def _run(self) -> None:
        try:
            async with aclosing(await self._attaching) as events:
                async for event in events:
                    await self._tell(event)
                    if self._stopped:
                        return
        except Exception as error:
            _report("a subscription ended", error)

    async def _tell(self, event: Event) -> None:
        try:
            if isinstance(answer := self._observer(event), Awaitable):
                await answer
        except Exception as error:
            _report(f"an observer of {event.type} raised", error)
        self._seq = getattr(event, "seq", self._seq)
        self._moved.set()


def _report(message: str, error: Exception) -> None:
    """No caller is there to raise to."""
    asyncio.get_running_loop().call_exception_handler({"message": message, "exception": error})
