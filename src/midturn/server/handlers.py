"""What each route does, in the words of `Runtime` and `Session`."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any

from msgspec.structs import asdict, replace

from midturn.core.errors import HookError, InvalidInput
from midturn.core.patch import PATCH_KEYS
from midturn.core.policy import Policy
from midturn.core.receipts import Receipt
from midturn.core.status import Page, Status
from midturn.server import routes, shapes
from midturn.server.routes import Call, Route
from midturn.session.interface import Runtime, Session, Turn

MAX_PAGE = 10_000


async def _create(runtime: Runtime, call: Call[Status]) -> Status:
    body = call.body
    config = _keywords("key", body.config, PATCH_KEYS)
    session = await runtime.create(body.cwd, name=body.name, policy=body.policy, **config)
    return await session.status()


def _keywords(what: str, values: Mapping[str, Any], known: Collection[str]) -> Mapping[str, Any]:
    """Refuse the names that would be taken for a method's own parameters."""
    for name in values.keys() & {"self", "cwd", "name", "policy"}:
        raise InvalidInput.unknown(what, name, known)
    return values


def _paging(call: Call[Any]) -> dict[str, Any]:
    return asdict(call.query) | {"limit": min(call.query.limit, MAX_PAGE)}


async def _as(shape: Callable[[Any], Any], answer: Awaitable[Any]) -> Any:
    return shape(await answer)


def _accepted(turn: Turn) -> shapes.Accepted:
    return shapes.Accepted(turn.number, turn.after)


async def _receipt(change: Awaitable[Receipt | None]) -> Receipt | None:
    """The change is stored even if one of the owner's observers raised on hearing of it."""
    try:
        return await change
    except HookError as error:
        if not isinstance(receipt := error.receipt, Receipt):
            raise
        return replace(receipt, notices=[*receipt.notices, str(error)])


# These need no lease: any node answers them from the store.
ON_RUNTIME: dict[Route[Any], Callable[[Runtime, Call[Any]], Awaitable[Any]]] = {
    routes.CREATE: _create,
    routes.SESSIONS: lambda r, call: r.sessions(**_paging(call)),
    routes.RESTORE: lambda r, call: r.restore(**asdict(call.body)),
    routes.AGENTS: lambda r, _: _as(Page, r.agents()),
    routes.MODELS: lambda r, call: r.models(**asdict(call.query)),
    routes.STATUS: lambda r, call: r.status(call.session),
    routes.ENTRIES: lambda r, call: r.entries(call.session, **_paging(call)),
    routes.BRANCH: lambda r, call: _as(Page, r.branch(call.session)),
    routes.HISTORY: lambda r, call: r.history(call.session, **_paging(call)),
    routes.FORK: lambda r, call: r.fork(call.session, **asdict(call.body)),
    routes.DELETE: lambda r, call: r.delete(call.session),
}

# These run in the process that owns the session.
ON_SESSION: dict[Route[Any], Callable[[Session, Call[Any]], Awaitable[Any]]] = {
    routes.CHOICES: lambda s, _: s.choices(),
    routes.RESUME: lambda s, _: s.status(),
    routes.RECONFIGURE: lambda s, call: _receipt(s.reconfigure(call.body, **asdict(call.query))),
    routes.CYCLE: lambda s, call: _as(shapes.Cycled, _receipt(s.cycle(**asdict(call.body)))),
    routes.SET_POLICY: lambda s, call: s.set_policy(
        **_keywords("policy", call.body, Policy.__struct_fields__)
    ),
    routes.PROMPT: lambda s, call: _as(_accepted, s.prompt(**asdict(call.body))),
    routes.APPEND: lambda s, call: _as(shapes.Stored, s.append(**asdict(call.body))),
    routes.ANNOTATE: lambda s, call: _as(shapes.Stored, s.annotate(**asdict(call.body))),
    routes.APPROVE: lambda s, call: s.approve(call.path["approval"], **asdict(call.body)),
    routes.ABORT: lambda s, _: _as(shapes.Aborted, s.abort()),
    routes.SHELL: lambda s, call: s.shell(call.body.command),
    routes.COMMAND: lambda s, call: _as(shapes.Shown, s.command(**asdict(call.body))),
    routes.COMPACT: lambda s, call: s.compact(call.body.instructions),
    routes.NAVIGATE: lambda s, call: s.navigate(**asdict(call.body)),
    routes.LABEL: lambda s, call: s.label(call.path["entry"], call.body.label),
    routes.RENAME: lambda s, call: s.rename(call.body.name),
    routes.RELOAD: lambda s, _: _as(shapes.Reloaded, s.reload()),
    routes.ADD_MCP: lambda s, call: _as(shapes.Tools, s.set_mcp(call.path["server"], call.body)),
    routes.REMOVE_MCP: lambda s, call: _as(shapes.Tools, s.set_mcp(call.path["server"], None)),
    routes.CLOSE: lambda s, _: s.close(),
}
