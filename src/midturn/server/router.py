"""Takes a call to wherever its session is now: into this process, or on to the owner."""

import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial
from typing import Any, Literal, Protocol
from weakref import WeakKeyDictionary, WeakSet

from msgspec.structs import replace

from midturn.core.errors import MidturnError, NotOwner, Unreachable
from midturn.server import routes
from midturn.server.client.runtime import RemoteRuntime
from midturn.server.handlers import ON_RUNTIME, ON_SESSION
from midturn.server.patience import Patience
from midturn.server.routes import A, Call, Stream
from midturn.server.shapes import Closed
from midturn.session.interface import Runtime, Session
from midturn.store.protocol import Store

Reach = Literal["anywhere", "here", "owned"]
"""How far a call may go: on to another owner; only into this process, which may take a session
that is free; or only to the sessions that this process already has."""


class Node(Protocol):
    """What a runtime adds to `Runtime`, so that calls can be routed through it."""

    store: Store
    owner_id: str

    async def find(self, reference: str) -> str: ...

    def own(self, session_id: str) -> Session | None: ...

    async def locate(self, session_id: str) -> Session | RemoteRuntime:
        """Take the session, or give the way to the process that has it."""


class Router:
    """Implements `Link`."""

    def __init__(self, runtime: Runtime, node: Node) -> None:
        self._runtime, self._node = runtime, node
        self._calls = Counter[Session]()
        self._last_call = WeakKeyDictionary[Session, float]()
        self._equipped = WeakSet[Session]()  # with tool servers, which the store does not keep
        self._dismissed = WeakSet[Session]()

    def unused_since(self, session: Session) -> float | None:
        """When the last call on it ended, or None if it must stay in memory."""
        if session in self._calls or session in self._equipped:
            return None
        return self._last_call.get(session, 0)

    async def call(self, call: Call[A], reach: Reach = "anywhere") -> A:
        if handler := ON_RUNTIME.get(call.route):
            if reach == "owned":
                await self._require_own_reading(call)
            return await self._once(call, None, partial(handler, self._runtime, call))
        call = replace(call, path=call.path | {"id": await self._node.find(call.session)})

        def attempt(place: Session | RemoteRuntime) -> Awaitable[A]:
            return self._here(place, call) if isinstance(place, Session) else place.call(call)

        return await self._seek(call.session, attempt, reach, call.repeatable)

    async def stream(self, session: str, after: int, reach: Reach = "anywhere") -> Stream:
        session_id = await self._node.find(session)

        async def attempt(place: Session | RemoteRuntime) -> Stream:
            if isinstance(place, Session):
                return self._events(place, after)
            return await place.stream(session_id, after)

        return await self._seek(session_id, attempt, reach, True)

    async def _seek(
        self,
        session_id: str,
        attempt: Callable[[Session | RemoteRuntime], Awaitable[A]],
        reach: Reach,
        repeatable: bool,
    ) -> A:
        patience = Patience()
        while True:
            place = await self._place(session_id, reach)
            try:
                return await attempt(place)
            except MidturnError as error:
                if reach != "anywhere":
                    raise  # the sender looks again
                owner = None if isinstance(place, Session) else place
                await patience.bear(error, repeatable=repeatable, owner=owner)

    async def _place(self, session_id: str, reach: Reach) -> Session | RemoteRuntime:
        node = self._node
        place = node.own(session_id) if reach == "owned" else await node.locate(session_id)
        if place is None or (reach != "anywhere" and not isinstance(place, Session)):
            raise NotOwner(f"session {session_id} is not in this process")
        return place

    async def _require_own_reading(self, call: Call[Any]) -> None:
        if call.route.effect != "none" or "id" not in call.path:
            raise NotOwner("this socket serves only the sessions of its own process")
        await self._place(await self._node.find(call.session), "owned")

    async def _here(self, session: Session, call: Call[A]) -> A:
        self._calls[session] += 1
        try:
            return await self._once(call, session, partial(self._handle, session, call))
        finally:
            self._last_call[session] = time.time()
            self._calls[session] -= 1
            if not self._calls[session]:
                del self._calls[session]

    async def _handle(self, session: Session, call: Call[A]) -> Any:
        route = call.route
        if self._node.own(session.id) is not session:
            raise NotOwner(f"session {session.id} has just left this process")
        if route is routes.CLOSE:
            self._dismissed.add(session)
        try:
            answer = await ON_SESSION[route](session, call)
        except NotOwner as error:
            if route.effect != "runs":
                raise
            raise Unreachable(
                "it ran, but the session was closed before that was stored"
            ) from error
        if route is routes.ADD_MCP:
            self._equipped.add(session)
        return answer

    async def _once(
        self, call: Call[A], session: Session | None, work: Callable[[], Awaitable[Any]]
    ) -> A:
        if call.key is None:
            answer: A = await work()
            return answer
        from midturn.server.idempotency import once

        status = await session.status() if session else None
        return await once(self._node.store, self._node.owner_id, call, status, work)

    async def _events(self, session: Session, after: int) -> Stream:
        async with aclosing(session.events(after=after)) as events:
            async for event in events:
                yield event
        if session in self._dismissed:
            yield Closed()
