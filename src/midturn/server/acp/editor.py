"""Answers an editor's requests."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from midturn.agents.acp.schema import VERSION, Wire
from midturn.core.errors import Conflict, InvalidInput, MidturnError, NotFound, error_from
from midturn.core.patch import one_of
from midturn.process import frames
from midturn.process.frames import Json, RpcError
from midturn.process.peer import Closed, Peer
from midturn.server.acp import commands, requests
from midturn.server.acp.options import KEYS, Pickers, modes
from midturn.server.acp.updates import remark
from midturn.server.acp.view import View
from midturn.session.interface import Runtime, Session
from midturn.session.tasks import spawn

NOT_FOUND = -32002
CAPABILITIES = {
    "loadSession": True,
    "promptCapabilities": {"image": True, "embeddedContext": True},
    "mcpCapabilities": {"http": True},
    "sessionCapabilities": {"list": {}, "resume": {}, "close": {}},
}
_STOP_REASONS = {"length": "max_tokens", "refusal": "refusal", "aborted": "cancelled"}
Handler = Callable[[Any], Awaitable[Any]]


class Editor:
    def __init__(self, peer: Peer, runtime: Runtime, defaults: Mapping[str, Any] = {}) -> None:
        """`defaults` are given to `Runtime.create` for each new session."""
        self._peer, self._runtime, self._defaults = peer, runtime, defaults
        self._views: dict[str, View] = {}
        # A cancel must not overtake the prompt that it is meant for.
        self._in_order: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._methods: dict[str, tuple[type[Wire], Handler]] = {
            "initialize": (Wire, self._initialize),
            "session/new": (requests.New, self._new),
            "session/load": (requests.Reopen, partial(self._reopen, replay=True)),
            "session/resume": (requests.Reopen, self._reopen),
            "session/list": (requests.Listing, self._list),
            "session/close": (requests.About, self._close),
            "session/prompt": (requests.Prompting, self._prompt),
            "session/cancel": (requests.About, self._cancel),
            "session/set_config_option": (requests.SetOption, self._set_option),
            "session/set_mode": (requests.SetMode, self._set_mode),
        }

    async def serve(self) -> None:
        """Return when the editor hangs up."""
        try:
            with suppress(Closed):
                while frame := await self._peer.receive():
                    if frame.method == frames.GARBAGE:
                        self._peer.reply(None, RpcError(frames.PARSE_ERROR, "not a JSON-RPC frame"))
                    elif frame.id is not None:
                        self._peer.serve(frame, partial(self._answer, frame.method))
                    elif frame.method == "session/cancel":
                        spawn(self._heed(frame.method, frame.params))
        finally:
            for view in self._views.values():
                view.stop()
            self._peer.close()

    async def _heed(self, method: str, params: Any) -> None:
        with suppress(RpcError):  # a notification has no answer
            await self._answer(method, params)

    async def _answer(self, method: str, params: Any) -> Any:
        if method not in self._methods:
            raise RpcError(frames.METHOD_NOT_FOUND, f"midturn has no method {method[:80]}")
        shape, handler = self._methods[method]
        try:
            return await handler(msgspec.convert(params or {}, shape))
        except msgspec.ValidationError as error:
            raise RpcError(frames.INVALID_PARAMS, f"{method}: {error}") from None
        except MidturnError as error:
            code = (
                frames.INVALID_PARAMS if isinstance(error, InvalidInput) else frames.INTERNAL_ERROR
            )
            code = NOT_FOUND if isinstance(error, NotFound) else code
            raise RpcError(code, str(error), error.problem()) from None

    def _view(self, request: requests.About) -> View:
        if request.session_id not in self._views:
            raise NotFound(f"session {request.session_id[:80]!r} is not open; load or resume it")
        return self._views[request.session_id]

    async def _initialize(self, _: Wire) -> Json:
        return {
            "protocolVersion": VERSION,
            "agentInfo": {"name": "midturn", "version": version("midturn")},
            "agentCapabilities": CAPABILITIES,
            "authMethods": [],
        }

    async def _new(self, request: requests.New) -> Json:
        session = await self._runtime.create(request.cwd, **self._defaults)
        return {"sessionId": session.id, **await self._show(session.id, session, request)}

    async def _reopen(self, request: requests.Reopen, *, replay: bool = False) -> Json:
        cwd = (await self._runtime.status(request.session_id)).cwd
        if Path(request.cwd).resolve() != Path(cwd):
            raise InvalidInput(f"that session works in {cwd}, not in {request.cwd}")
        session = await self._runtime.resume(request.session_id)
        return await self._show(request.session_id, session, request, replay)

    async def _show(
        self, id: str, session: Session, request: requests.New, replay: bool = False
    ) -> Json:
        notices = []
        for server in request.mcp_servers or ():
            try:
                await session.set_mcp(server.name, server.settings())
            except MidturnError as error:
                notices.append(f"the tool server {server.name} is left out: {error}")
        if earlier := self._views.get(id):
            earlier.stop()
        status = await session.status()
        view = self._views[id] = View(self._peer, self._runtime, id, session, status)
        if replay:
            await view.replay()
        answer = {"configOptions": await view.options(), "modes": modes(status)}
        view.start(notices)
        return answer

    async def _list(self, request: requests.Listing) -> Json:
        cwd = request.cwd and str(Path(request.cwd).resolve())
        page = await self._runtime.sessions(cwd=cwd, after=request.cursor)
        sessions = [
            {
                "sessionId": status.id,
                "cwd": status.cwd,
                "title": status.name or status.title,
                "updatedAt": datetime.fromtimestamp(status.updated, UTC),
            }
            for status in page.items
            if status.name or status.title or status.turn  # an editor leaves empty ones behind
        ]
        return {"sessions": sessions, "nextCursor": page.next}

    async def _close(self, request: requests.About) -> Json:
        view = self._view(request)
        await self._cancel(request)
        status = await view.session.status()
        await view.caught_up(status.seq)  # an open prompt gets its answer
        self._views.pop(view.id, view).stop()
        await view.session.close()
        return {}

    async def _cancel(self, request: requests.About) -> Json:
        view = self._view(request)
        async with self._in_order[view.id]:
            await view.abort()
        return {}

    async def _prompt(self, request: requests.Prompting) -> Json:
        """During a turn a prompt steers it, and is answered at the same end."""
        view = self._view(request)
        async with self._in_order[view.id]:
            text, images = await asyncio.to_thread(requests.read_prompt, request.prompt)
            if (command := await commands.parse(view.session, text)) is None:
                turn = await view.prompt(text, images)
        if command is None:
            return await self._outcome(view, turn.number)
        cancels, before = view.cancels, await view.session.status()
        try:
            lines = await commands.run(view.session, *command)
        except Conflict:
            if view.cancels == cancels:
                raise
            return {"stopReason": "cancelled"}  # a compaction was aborted
        if lines:
            await view.send([remark(*lines)])
        if command[0] == "reload":
            view.pickers = Pickers(self._runtime)
            await view.offer_commands()
        after = await view.session.status()
        await view.caught_up(after.seq)
        if command[0] not in commands.OWN and (after.turn > before.turn or after.phase == "turn"):
            return await self._outcome(view, after.turn)
        return {"stopReason": "end_turn"}

    async def _outcome(self, view: View, turn: int) -> Json:
        end, stop = await view.ending(turn)
        if end.error:
            raise error_from(end.error)
        return {"stopReason": _STOP_REASONS.get(stop, "end_turn")}

    async def _set_option(self, request: requests.SetOption) -> Json:
        view = self._view(request)
        receipt = await view.session.reconfigure(
            {one_of("option", request.config_id, KEYS): request.value}
        )
        lines = commands.receipt_lines(receipt)
        if not receipt.ok:
            raise InvalidInput("; ".join(lines))
        explained = any(setting.reason for setting in receipt.settings.values())
        if receipt.deferred or explained or len(lines) > len(receipt.settings):
            await view.send([remark(*lines)])  # the picker alone would not tell all
        return {"configOptions": await view.options(), "_meta": {"midturn/receipt": receipt}}

    async def _set_mode(self, request: requests.SetMode) -> Json:
        await self._set_option(
            requests.SetOption(request.session_id, "permission", request.mode_id)
        )
        return {}
