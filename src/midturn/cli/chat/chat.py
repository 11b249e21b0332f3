"""The session that a chat is in: following it, working on it, and moving to another."""

import asyncio
import time
from collections.abc import Awaitable, Coroutine
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any

from midturn import __version__
from midturn.cli.chat.approvals import Approvals
from midturn.cli.chat.blocks import receipt_block
from midturn.cli.chat.terminal import Terminal
from midturn.cli.chat.transcript import Transcript
from midturn.cli.display.text import one_line, paint
from midturn.cli.display.words import reference
from midturn.cli.inputs.starting import Start
from midturn.core import events
from midturn.core.entries import MessageEntry
from midturn.core.errors import Conflict, MidturnError
from midturn.core.events import Event
from midturn.core.receipts import Receipt
from midturn.core.status import Status
from midturn.runtime.local import LocalRuntime
from midturn.session.following import follow
from midturn.session.interface import Runtime, Session

FIRST_PAUSE_SECONDS, LAST_PAUSE_SECONDS = 0.1, 30


class Chat:
    status: Status
    transcript: Transcript
    approvals: Approvals

    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.terminal = runtime, Terminal()
        self.work: dict[asyncio.Task[None], tuple[str, float]] = {}  # what it does, and since when
        self.busy_since = time.monotonic()
        self.over = asyncio.get_running_loop().create_future()  # with the fault that ended it
        self._id: str | None = None
        self._made: set[str] = set()
        self._watchers: list[asyncio.Task[None]] = []
        self._stale = asyncio.Event()
        self._changing = 0
        self._unclaimed: list[events.ConfigChanged] = []
        self._receipted: set[int] = set()

    async def session(self) -> Session:
        """Asked for each time, since its owner may have gone."""
        return await self.runtime.resume(self.status.id)

    async def begin(self, start: Start) -> None:
        session = await start.open(self.runtime)
        receipt = await start.apply(session)
        await self.enter(session, made=start.is_new)
        self.terminal.print(receipt_block(receipt, self.terminal.columns) if receipt else [])

    async def enter(self, session: Session, *, made: bool = False) -> None:
        if made:
            self._made.add(session.id)
        if session.id != self._id:
            await self._leave()
        await self._stop_watching()
        self._id, self._receipted = session.id, set()
        status = self.status = await session.status()
        self.transcript, self.approvals = Transcript(self.terminal), Approvals(self.terminal)
        self.terminal.print(self._banner())
        if not made:
            await self.transcript.replay(await self.runtime.history(session.id), status.seq)
        for notice in (await session.choices()).notices:
            self.terminal.remark("note", notice)
        for approval in status.approvals:
            await self._hear(approval)
        self._watchers = [
            asyncio.create_task(self._follow(session, status.seq)),
            asyncio.create_task(self._keep_status()),
        ]
        for watcher in self._watchers:
            watcher.add_done_callback(self._end_on_fault)

    def require_free_to_leave(self) -> None:
        if self._owned and self.status.phase != "idle":
            raise Conflict("the agent is working; wait, or abort with Esc")

    async def end(self) -> None:
        for task in self.work:
            task.cancel()
        await asyncio.gather(*self.work, return_exceptions=True)
        goes_on = self._id and not self._owned and self.status.phase == "turn"
        if await self._leave():
            way = f"{'The turn goes on. To watch' if goes_on else 'To go on'}: midturn --session"
            self.terminal.print([paint(f"{way} {reference(self.status)}", "dim")])
        with suppress(OSError):  # the terminal may be what went away
            self.terminal.drain()

    def do(self, doing: str, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Work beside the input. An error is shown, and the chat goes on."""

        async def guarded() -> None:
            try:
                await work
            except (MidturnError, OSError) as error:
                self.terminal.remark("error", str(error), "red")
            finally:
                del self.work[task]
                self._stale.set()

        task = asyncio.create_task(guarded())
        task.add_done_callback(self._end_on_fault)
        self.work[task] = (doing, time.monotonic())
        return task

    async def change(self, changing: Awaitable[Receipt | None]) -> Receipt | None:
        """Print the receipt, in place of the event that tells everyone else."""
        self._changing += 1
        try:
            if receipt := await changing:
                self._receipted.add(receipt.revision)
                self.terminal.print(receipt_block(receipt, self.terminal.columns))
            await self._refresh()
            return receipt
        finally:
            self._changing -= 1
            await self._show_changes()

    def quit(self) -> None:
        if not self.over.done():
            self.over.set_result(None)

    @property
    def _owned(self) -> bool:
        runtime = self.runtime
        return isinstance(runtime, LocalRuntime) and bool(runtime.ownership.own(self._id or ""))

    def _banner(self) -> list[str]:
        cwd = Path(self.status.cwd)
        folder = "~" / cwd.relative_to(Path.home()) if cwd.is_relative_to(Path.home()) else cwd
        facts = [one_line(str(folder)), reference(self.status)]
        facts += [] if self._owned else ["attached"]
        return [f"{paint('midturn', 'bold')} {paint(' · '.join([__version__, *facts]), 'dim')}"]

    async def _leave(self) -> bool:
        """Let go of the session, if it is this process's. Says whether it is still there."""
        await self._stop_watching()
        if self._id is None:
            return False
        with suppress(MidturnError):
            self.status = await self.runtime.status(self._id)
            if self._id in self._made and await self._is_empty():
                await self.runtime.delete(self._id)
                return False
            if self._owned:
                await (await self.session()).close()
            return True
        return False

    async def _is_empty(self) -> bool:
        if self.status.turn or any(each.preview for each in self.status.pending):
            return False
        return not any(
            isinstance(e, MessageEntry) for e in await self.runtime.branch(self.status.id)
        )

    async def _stop_watching(self) -> None:
        for watcher in self._watchers:
            watcher.cancel()
        await asyncio.gather(*self._watchers, return_exceptions=True)

    async def _follow(self, session: Session, after: int) -> None:
        async with aclosing(follow(self.runtime, session, after)) as stream:
            async for event in stream:
                await self._hear(event)
                if not isinstance(event, events.Delta):
                    self._stale.set()
                self.terminal.redraw()

    async def _hear(self, event: Event) -> None:
        match event:
            case events.ConfigChanged():
                self._unclaimed.append(event)
                await self._show_changes()
                return
            case events.TurnStart():
                self.busy_since = time.monotonic()
            case events.ApprovalRequested():
                self.approvals.add(event)
                self.transcript.has_shown_diff(event)
            case events.ApprovalResolved():
                self.approvals.resolve(event)
        await self.transcript.show(event)

    async def _show_changes(self) -> None:
        while self._unclaimed and not self._changing:  # an event can come before its receipt
            if (event := self._unclaimed.pop(0)).revision not in self._receipted:
                await self.transcript.show(event)

    async def _keep_status(self) -> None:
        """After each event, and then ever more rarely: no event says that an agent confirmed."""
        pause = FIRST_PAUSE_SECONDS
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(pause if pause < LAST_PAUSE_SECONDS else None):
                    await self._stale.wait()
            pause = FIRST_PAUSE_SECONDS if self._stale.is_set() else pause * 1.5
            self._stale.clear()
            await self._refresh()

    async def _refresh(self) -> None:
        with suppress(MidturnError):  # the events find a new owner, or say that there is none
            status = await self.runtime.status(self.status.id)
            if (
                status.id == self.status.id
                and status.seq >= self.status.seq
                and status != self.status
            ):
                self.status = status
                self.terminal.redraw()

    def _end_on_fault(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (fault := task.exception()) and not self.over.done():
            self.over.set_exception(fault)
