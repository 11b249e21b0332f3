"""One session as one editor sees it."""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterable
from contextlib import aclosing, suppress

from midturn.agents.acp.schema import (
    REQUEST_PERMISSION,
    UPDATE,
    Option,
    PermissionOption,
    PermissionRequest,
)
from midturn.core import events
from midturn.core.entries import MessageEntry
from midturn.core.errors import MidturnError, NotOwner, Unreachable
from midturn.core.messages import AssistantMessage, Image, Stop, UserMessage
from midturn.core.status import Status
from midturn.core.wording import remark_on
from midturn.process.frames import RpcError
from midturn.process.peer import Closed, Peer
from midturn.server.acp import commands
from midturn.server.acp.options import Pickers
from midturn.server.acp.updates import Calls, Update, remark, spoken, streamed
from midturn.session.following import follow
from midturn.session.interface import Runtime, Session, Turn
from midturn.session.tasks import uninterrupted

ANSWERS = [
    PermissionOption("allow", "Allow", "allow_once"),
    PermissionOption("deny", "Deny", "reject_once"),
]


class View:
    """Passes on all that happens in the session, whoever caused it."""

    def __init__(
        self, peer: Peer, runtime: Runtime, id: str, session: Session, status: Status
    ) -> None:
        self.id, self.session = id, session  # the id is as the editor gave it, perhaps a name
        self.pickers = Pickers(runtime)
        self.cancels = 0
        self._said = Counter[str]()  # the editor's own prompts, which it shows by itself
        self._peer, self._runtime, self._opened = peer, runtime, status
        self._calls = Calls(status.cwd)
        self._options: list[Option] = []
        self._title, self._seq = status.title, status.seq
        self._stop: Stop = "stop"  # of the latest reply
        self._replied = False  # the last thing that this turn showed is a whole reply's text
        self._ending: tuple[events.TurnEnd, Stop] | None = None
        self._moved = asyncio.Event()
        self._lost: Exception | None = None
        self._tasks: dict[str, asyncio.Task[None]] = {}  # the following, and each question

    async def send(self, updates: Iterable[Update]) -> None:
        for update in updates:
            await self._peer.notify(UPDATE, {"sessionId": self.id, "update": update})

    async def prompt(self, text: str, images: list[Image]) -> Turn:
        self._said[text] += 1
        try:
            return await self.session.prompt(text, images=images, mode="steer")
        except MidturnError:
            self._said -= Counter([text])
            raise

    async def abort(self) -> None:
        self.cancels += 1
        if dropped := await self.session.abort():
            self._said -= Counter(dropped)
            await self.send([remark(*(f"not sent: {text}" for text in dropped))])

    async def replay(self) -> None:
        for entry in await self.session.entries(branch=True):
            if isinstance(entry, MessageEntry) and entry.seq <= self._seq:
                await self.send([*spoken(entry.message), *self._calls.of_message(entry.message)])

    def start(self, notices: list[str]) -> None:
        """Call this last in a request, so that its answer, which names the session, goes first."""
        self._tasks[self.id] = asyncio.create_task(self._run(notices))

    def stop(self) -> None:
        self._lose(NotOwner("the session was closed"))
        for task in self._tasks.values():
            task.cancel()

    async def options(self) -> list[Option]:
        self._options = await self.pickers.options(await self.session.status())
        return self._options

    async def offer_commands(self) -> None:
        listed = await commands.available(self.session)
        await self.send(
            [{"sessionUpdate": "available_commands_update", "availableCommands": listed}]
        )

    async def ending(self, turn: int) -> tuple[events.TurnEnd, Stop]:
        """A turn's end and why it stopped, once the editor has been sent all of it."""
        while self._ending is None or self._ending[0].turn < turn:
            await self._progress()
        return self._ending

    async def caught_up(self, seq: int) -> None:
        while self._seq < seq:
            await self._progress()

    async def _progress(self) -> None:
        if self._lost:
            raise self._lost
        self._moved.clear()
        await self._moved.wait()

    def _lose(self, why: Exception) -> None:
        self._lost = why
        self._moved.set()

    async def _run(self, notices: list[str]) -> None:
        try:
            await self.offer_commands()
            await self.send([remark(*notices)] if notices else [])
            for approval in self._opened.approvals:
                await self._show(approval)
            following = follow(self._runtime, self.session, self._seq, resumed=self._resumed)
            async with aclosing(following):
                async for event in following:
                    await self._take(event)
        except Exception as error:
            if not isinstance(error, MidturnError):
                logging.getLogger(__name__).exception("could not follow %s", self.id)
            self._lose(error)

    def _resumed(self, session: Session) -> None:
        self.session = session

    async def _take(self, event: events.Event) -> None:
        if isinstance(event, events.ToolDelta):
            await self.send(self._calls.progressed(event.id, event.text))
        elif isinstance(event, events.Delta):
            await self.send([streamed(event, after_a_reply=self._replied)])
        else:
            with suppress(NotOwner, Unreachable):  # `follow` finds the next owner
                await self._show(event)
            self._seq = event.seq
            self._moved.set()
            await asyncio.sleep(0)  # those who wait see a turn's end before the next

    async def _show(self, event: events.StoredEvent) -> None:
        match event:
            case events.MessageEnd(message=UserMessage() as message):
                if self._said[message.text]:
                    self._said -= Counter([message.text])
                else:
                    await self.send(spoken(message))
            case events.MessageEnd(message=message):
                await self.send(self._calls.of_message(message))
                self._replied = isinstance(message, AssistantMessage) and bool(message.text)
                self._stop = message.stop if isinstance(message, AssistantMessage) else "stop"
            case events.ToolStart(call=call):
                await self.send(
                    [*self._calls.announce(call), self._calls.started(call, event.summary)]
                )
            case events.ApprovalRequested():
                await self.send(self._calls.announce(event.call))
                request = PermissionRequest(self.id, self._calls.asked(event), ANSWERS)
                self._tasks[event.id] = asyncio.create_task(self._ask(event.id, request))
            case events.ApprovalResolved() if event.id in self._tasks:
                self._tasks.pop(event.id).cancel()
            case events.ConfigChanged():
                await self._show_change(event)
                if not event.reason:
                    return  # somebody's own choice, which the pickers show
            case events.ConfigEffective():
                await self._push_options()
            case events.SavePoint():
                await self._push_status()
            case events.TurnEnd():
                stop, self._stop, self._replied = self._stop, "stop", False
                try:
                    await self._push_status()
                    await self._push_options()
                finally:  # a prompt is answered also if the owner has just gone
                    self._ending = event, "aborted" if event.outcome == "aborted" else stop
        if said := remark_on(event):
            await self.send([remark(str(said))])

    async def _show_change(self, event: events.ConfigChanged) -> None:
        await self._push_options()
        if change := event.changes.get("permission"):
            await self.send(
                [{"sessionUpdate": "current_mode_update", "currentModeId": change.value}]
            )

    async def _push_options(self) -> None:
        if self._options != (options := await self.options()):
            await self.send([{"sessionUpdate": "config_option_update", "configOptions": options}])

    async def _push_status(self) -> None:
        status = await self.session.status()
        if status.context_tokens and status.context_window:
            usage = {"used": status.context_tokens, "size": status.context_window}
            cost = {"amount": status.cost, "currency": "USD"}
            await self.send([{"sessionUpdate": "usage_update", **usage, "cost": cost}])
        if status.title != self._title:
            self._title = status.title
            await self.send([{"sessionUpdate": "session_info_update", "title": status.title}])

    async def _ask(self, approval: str, request: PermissionRequest) -> None:
        try:
            answer = await self._peer.request(REQUEST_PERMISSION, request, timeout=None)
        except Closed:
            return
        except RpcError:
            answer = None
        with suppress(MidturnError):  # another answer came first
            match answer:
                case {"outcome": {"outcome": "cancelled"}}:
                    await uninterrupted(self.abort())  # which withdraws this very question
                case {"outcome": {"outcome": "selected", "optionId": "allow"}}:
                    await self.session.approve(approval)
                case _:
                    await self.session.approve(approval, False)
