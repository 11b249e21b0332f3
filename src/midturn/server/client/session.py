"""A session that another process owns."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine, Mapping, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any, Literal, NoReturn, TypeVar

from midturn.core.arguments import checked_methods
from midturn.core.config import At
from midturn.core.entries import Entry, new_id
from midturn.core.errors import InvalidInput, NotOwner, error_from
from midturn.core.events import Event, MessageEnd, TurnEnd, TurnStart
from midturn.core.messages import AssistantMessage, Image, ToolResult, well_formed
from midturn.core.policy import Policy
from midturn.core.receipts import Receipt
from midturn.core.status import Status
from midturn.server import routes, shapes
from midturn.server.client.subscription import Subscription
from midturn.server.follow import follow, until_closed
from midturn.server.routes import A, Call, Link, Route
from midturn.session.interface import Choices, Mode, Observer, Runtime, Session, Turn
from midturn.session.tasks import kept, spawn
from midturn.settings.schema import McpSettings

T = TypeVar("T")


def keyed(route: Route[A], body: Any = None, query: Any = None, **path: str) -> Call[A]:
    """A call that is safe to repeat: a write gets an Idempotency-Key."""
    return Call(route, path, body, query, None if route.effect == "none" else new_id() + new_id())


@checked_methods
class RemoteSession(Session):
    """`tasks` are those that `runtime` cancels when it closes."""

    def __init__(
        self, session_id: str, runtime: Runtime, link: Link, tasks: set[asyncio.Task[Any]]
    ) -> None:
        self.id = session_id
        self._runtime, self._link, self._tasks = runtime, link, tasks
        self._attaching: set[asyncio.Task[Any]] = set()
        self._subscriptions: set[Subscription] = set()

    async def status(self) -> Status:
        return await self._runtime.status(self.id)

    async def choices(self) -> Choices:
        return await self._call(routes.CHOICES)

    async def prompt(
        self, text: str, *, images: Sequence[Image] = (), mode: Mode | None = None
    ) -> Turn:
        body = shapes.Prompt(well_formed(text), mode, tuple(images))
        accepted = await self._call(routes.PROMPT, body)
        return Turn(accepted.turn, accepted.after, partial(self._result, accepted))

    async def append(
        self, text: str, *, kind: str = "note", details: dict[str, Any] | None = None
    ) -> str:
        return (await self._call(routes.APPEND, shapes.Note(well_formed(text), kind, details))).id

    async def annotate(self, kind: str, data: Any) -> str:
        return (await self._call(routes.ANNOTATE, shapes.Annotation(kind, data))).id

    async def reconfigure(
        self,
        patch: Mapping[str, Any] | None = None,
        /,
        *,
        at: At | None = None,
        dry_run: bool = False,
        save_default: bool = False,
        strict: bool = False,
        **keys: Any,
    ) -> Receipt:
        query = shapes.ConfigQuery(at, dry_run, save_default, strict)
        return await self._call(routes.RECONFIGURE, {**(patch or {}), **keys}, query)

    async def cycle(
        self, key: Literal["model", "effort"] = "model", *, backward: bool = False
    ) -> Receipt | None:
        return (await self._call(routes.CYCLE, shapes.Cycle(key, backward))).receipt

    async def set_policy(self, **values: Any) -> Policy:
        return await self._call(routes.SET_POLICY, values)

    async def approve(
        self,
        approval: str,
        allow: bool = True,
        *,
        reason: str | None = None,
        prefix: str | None = None,
        preset: str | None = None,
    ) -> None:
        body = shapes.Approval(allow, reason and well_formed(reason), prefix, preset)
        await self._call(routes.APPROVE, body, approval=approval)

    async def abort(self) -> list[str]:
        return (await self._call(routes.ABORT)).dropped

    async def shell(self, command: str) -> ToolResult:
        return await self._call(routes.SHELL, shapes.Shell(command))

    async def command(self, name: str, arguments: str = "") -> str | None:
        return (await self._call(routes.COMMAND, shapes.Command(name, arguments))).text

    async def compact(self, instructions: str | None = None) -> Entry:
        return await self._call(routes.COMPACT, shapes.Compact(instructions))

    async def navigate(self, entry: str, *, summarize: bool = False) -> Status:
        return await self._call(routes.NAVIGATE, shapes.Navigate(entry, summarize))

    async def fork(self, entry: str | None = None, *, name: str | None = None) -> Session:
        return await self._runtime.resume((await self._runtime.fork(self.id, entry, name=name)).id)

    async def label(self, entry: str, label: str | None) -> None:
        await self._call(routes.LABEL, shapes.Label(label), entry=entry)

    async def rename(self, name: str | None) -> None:
        await self._call(routes.RENAME, shapes.Name(name))

    async def reload(self) -> list[str]:
        return (await self._call(routes.RELOAD)).notices

    async def set_mcp(self, name: str, server: McpSettings | None) -> list[str]:
        route = routes.REMOVE_MCP if server is None else routes.ADD_MCP
        return (await self._call(route, server, server=name)).tools

    async def entries(self, *, branch: bool = False) -> list[Entry]:
        if branch:
            return await self._runtime.branch(self.id)
        page = await self._runtime.entries(self.id)
        entries = page.items
        while page.next:
            page = await self._runtime.entries(self.id, after=page.next)
            entries += page.items
        return entries

    def events(self, *, after: int | None = None) -> AsyncGenerator[Event]:
        start = self._ahead_of_calls(self._position(after))

        async def events() -> AsyncGenerator[Event]:
            async with aclosing(await self._attach(await start)) as attached:
                async for event in attached:
                    yield event

        return events()

    def subscribe(self, observer: Observer) -> Callable[[], None]:
        subscription = Subscription(self._ahead_of_calls(self._attach(None)), observer)
        self._subscriptions.add(subscription)
        subscription.task.add_done_callback(lambda _: self._subscriptions.discard(subscription))
        kept(subscription.task, self._tasks)
        return subscription.stop

    async def close(self) -> None:
        await self._call(routes.CLOSE)

    def _only_for_the_owner(self, *_: object, **__: object) -> NoReturn:
        raise InvalidInput(
            "another process runs this session, and hooks, tools and resources must live there: "
            "put them in an extension"
        )

    on = add_tool = set_tools = set_resources = set_stream_options = _only_for_the_owner

    async def _call(self, route: Route[A], body: Any = None, query: Any = None, **path: str) -> A:
        if self._attaching:
            await asyncio.wait(self._attaching)
        return await self._link.call(keyed(route, body, query, id=self.id, **path))

    def _ahead_of_calls(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Later calls wait for `work`, so that a reader sees all that they cause."""
        return kept(kept(spawn(work), self._attaching), self._tasks)

    async def _position(self, after: int | None) -> int:
        return (await self.status()).seq if after is None else after

    async def _attach(self, after: int | None) -> AsyncGenerator[Event]:
        return until_closed(await follow(self._link, self.id, await self._position(after)))

    async def _result(self, accepted: shapes.Accepted) -> AssistantMessage:
        reply = nothing = AssistantMessage((), stop="aborted")
        async with aclosing(await self._attach(accepted.after)) as events:
            async for event in events:
                match event:
                    case TurnStart():
                        reply = nothing
                    case MessageEnd(message=AssistantMessage() as message):
                        reply = message
                    case TurnEnd(turn=accepted.turn):
                        break
            else:
                raise NotOwner("the session closed before that turn")
        for subscription in list(self._subscriptions):
            await subscription.reached(event.seq)
        if event.error:
            raise error_from(event.error)
        return reply
