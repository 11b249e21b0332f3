"""The part of a `Runner` that does not depend on its protocol."""

import asyncio
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from midturn.agents.outside.agent import OutsideAgent
from midturn.agents.outside.configurable import Configurable
from midturn.agents.outside.hearing import Hearing
from midturn.agents.outside.recorder import Recorder
from midturn.agents.protocol import Grant, Host, Prompt
from midturn.core.config import Config
from midturn.core.errors import AgentError
from midturn.core.events import ConfigDrifted, Notice, Retry
from midturn.core.messages import Message, ToolCall, UserMessage
from midturn.core.permission import Action
from midturn.process import tree
from midturn.process.connection import Connection
from midturn.process.frames import GARBAGE, METHOD_NOT_FOUND, Incoming, RpcError

CLEAN_UP_SECONDS = 0.5  # that a command has, from the agent's signal to our SIGKILL
_STOPPED = Incoming("$/stopped")


class OutsideRunner(Configurable):
    """Two tasks share the work, because the host may keep its caller waiting.

    The connection's reader calls `route`, which never waits: it keeps state, withdraws requests,
    and calls `stop` when the turn is over. `prompt` then gives each frame, in order, to `handle`,
    which may use the host and the recorder. Outside a turn, frames go no further than `route`.
    """

    def __init__(
        self, agent: OutsideAgent, host: Host, connection: Connection, config: Config
    ) -> None:
        super().__init__(agent, config)
        self.host, self.connection = host, connection
        self.conversation: str | None = None
        self.recorder = Recorder(host, self.served)
        self.hearing = Hearing()
        self.aborting = False
        self._idle = asyncio.Event()
        self._idle.set()
        self._failure: BaseException | None = None
        self._notes: list[Notice | Retry | ConfigDrifted] = []
        self._saw_garbage = False
        self._cut_short: float | None = None  # the start of the oldest call that an abort met
        self._ending_commands = asyncio.Lock()
        connection.route = self._route
        connection.closed.add_done_callback(lambda _: self._idle.set())

    @abstractmethod
    async def send(self, prompt: Prompt) -> None:
        """Start the turn, and tell `hearing` what the agent takes in.

        It runs beside `handle`, so it may wait for as long as the turn lasts.
        """

    @abstractmethod
    def route(self, frame: Incoming) -> None: ...

    @abstractmethod
    async def handle(self, frame: Incoming) -> None: ...

    @abstractmethod
    async def interrupt(self) -> None:
        """Ask the agent to stop, which must lead to `stop`."""

    def decline(self, request: Incoming) -> Any:
        """The answer to a request that will not be put to the user: none may read as a yes."""
        return RpcError(METHOD_NOT_FOUND, f"midturn does not answer {request.method} now")

    def served(self) -> Config:
        """What serves a request that starts now."""
        return self.config

    async def interject(self, message: UserMessage) -> bool:
        """Queue steering in the running turn, if the agent has a way to."""
        return False

    async def steer(self, message: UserMessage) -> bool:
        if taken := self.working and not self.aborting and await self.interject(message):
            self.hearing.steered(message)
        return taken

    @property
    def dropped(self) -> Message | None:
        return self.hearing.first_unheard if self.aborting else None

    @property
    def alive(self) -> bool:
        return not self.connection.closed.done()

    @property
    def working(self) -> bool:
        return not self._idle.is_set()

    def begin_turn(self) -> None:
        """Forget the last turn, before any frame of the next is routed."""
        self.recorder = Recorder(self.host, self.served)
        self.aborting, self._failure, self._cut_short = False, None, None

    async def prompt(self, prompt: Prompt) -> None:
        self.begin_turn()
        if self.alive:
            self._idle.clear()
        sending = asyncio.create_task(self._or_stop(self.send(self.hearing.begin(prompt))))
        try:
            with self.agent.understanding():
                await self._consume()
        except BaseException:
            self.connection.close(f"{self.connection.name} was stopped: its turn broke off")
            raise
        finally:
            sending.cancel()
        if self.aborting:
            await self._end_commands()
        elif self._failure:
            raise self._failure
        else:
            await self.recorder.finish()

    async def _consume(self) -> None:
        while True:
            if self._notes:
                await self._report_notes()
            frame = await self.connection.receive()
            if frame is _STOPPED:
                return await self._report_notes()
            await self.handle(frame)

    async def _report_notes(self) -> None:
        while self._notes:
            await self.host.report(self._notes.pop(0))

    async def _or_stop(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            with self.agent.understanding():
                await work
        except Exception as error:
            self.stop(error)

    def stop(self, failure: BaseException | None = None) -> None:
        """The agent has stopped. `prompt` ends once it has handled the frames that came before."""
        if self.working:
            self._failure = failure
            self._idle.set()
            self._decline_all()
            self.connection.post(_STOPPED)

    def note(self, event: Notice | Retry | ConfigDrifted) -> None:
        """Report `event` from where the host must not be called: it goes out with the turn."""
        self._notes.append(event)

    def note_lost(self, conversation: str, why: object) -> None:
        text = (
            f"{self.connection.name} could not load its conversation {conversation} ({why}); "
            "a new one is started, and given the history"
        )
        self.note(Notice("conversation_lost", text))

    def note_compacted(self) -> None:
        text = (
            f"{self.connection.name} compacted its own history, and goes on from a summary; "
            "the session's log is whole"
        )
        self.note(Notice("agent_compacted", text))

    async def authorize(
        self, call: ToolCall, assess: Callable[[ToolCall], Awaitable[Action]]
    ) -> Grant:
        grant = await self.host.authorize(call, assess)
        self.recorder.running.setdefault(call.id, tree.now())
        return grant

    def approve(
        self,
        request: Incoming,
        call: ToolCall,
        assess: Callable[[ToolCall], Awaitable[Action]],
        answer: Callable[[str | None], Any],
    ) -> None:
        """Put `call` to the host while other frames go on, and reply with `answer(refusal)`."""

        async def decide(_: Any) -> Any:
            try:
                await self.authorize(call, assess)
            except Exception as error:  # a veto, or a fault on our side, which is never a yes
                why = self.recorder.refusals[call.id] = str(error) or repr(error)
                return answer(why)
            return answer(None)

        self.connection.serve(request, decide)

    async def abort(self) -> None:
        if self.working:
            self.aborting = True
            self._cut_short = min(self.recorder.running.values(), default=self._cut_short)
            interrupting = asyncio.create_task(self._interrupt())
            await asyncio.sleep(0)  # the agent hears of it first, or it would act on the refusals
            self._decline_all()
            try:
                await self._idle.wait()
            finally:
                interrupting.cancel()
        if not self.alive:
            await self.close()
        await self._end_commands()

    async def _end_commands(self) -> None:
        """An agent says that it has stopped before the commands that it signalled are gone."""
        async with self._ending_commands:
            if (since := self._cut_short) is not None:
                await self.connection.child.end_detached(since, CLEAN_UP_SECONDS)
                self._cut_short = None

    async def _interrupt(self) -> None:
        try:
            await self.interrupt()
        except (AgentError, RpcError) as error:
            if self.working:
                self.connection.close(f"{self.connection.name} could not be interrupted: {error}")

    async def close(self) -> None:
        await self.connection.end()

    def _decline_all(self) -> None:
        for request in self.connection.unanswered:
            self.connection.reply(request.id, self.decline(request))

    def _route(self, frame: Incoming) -> bool:
        if frame.method == GARBAGE:
            if not self._saw_garbage:
                text = f"{self.connection.name} wrote a line that is no frame: {frame.params!r}"
                self.note(Notice("agent_garbage", text))
            self._saw_garbage = True
            return False
        self.route(frame)
        if frame.id is not None and (self.aborting or not self.working):
            self.connection.reply(frame.id, self.decline(frame))
            return False
        return self.working
