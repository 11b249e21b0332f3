"""Runs the handlers that rewrite or veto at a boundary."""

from collections.abc import Awaitable, Callable, Collection, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

from msgspec import Struct

from midturn.agents.protocol import Agent
from midturn.core.entries import Entry
from midturn.core.errors import HookError, InvalidInput, Vetoed
from midturn.core.hooks import HOOKS, Hook, Veto
from midturn.session.tasks import SCOPES

H = TypeVar("H", bound=Hook)
Handler = Callable[[Any], Hook | Veto | Awaitable[Hook | Veto | None] | None]

RUN_BY_THE_SESSION = frozenset({"input", "before_turn", "before_compact", "before_navigate"})


class Registration(Struct, frozen=True, eq=False):
    name: str
    handler: Handler
    agents: frozenset[str] | None  # None: every agent

    @classmethod
    def of(cls, name: str, handler: Handler, agents: Collection[str] | None) -> "Registration":
        if name not in HOOKS:
            raise InvalidInput.unknown("hook", name, HOOKS)
        return cls(name, handler, None if agents is None else frozenset(agents))

    def covers(self, agent: str) -> bool:
        return self.agents is None or agent in self.agents

    def check(self, agent: Agent) -> None:
        if self.covers(agent.name) and self.name not in RUN_BY_THE_SESSION | agent.traits.hooks:
            raise InvalidInput(
                f"{agent.name} cannot honour a {self.name} hook; remove the hook, "
                "or register it with agents=[...] for the agents that can"
            )


class _Staged(list[Entry]):
    owner: "Hooks | None"


_staged: ContextVar[_Staged | None] = ContextVar("staged", default=None)
SCOPES.append(_staged)


class Hooks:
    def __init__(
        self,
        registrations: Callable[[], Iterator[Registration]],
        store: Callable[[list[Entry]], Awaitable[None]],
    ) -> None:
        self._registrations, self._store = registrations, store

    def has(self, name: str, agent: str) -> bool:
        return any(each.name == name and each.covers(agent) for each in self._registrations())

    def stage(self, entry: Entry) -> bool:
        """Inside a handler, keep `entry` until the handler returns."""
        staged = _staged.get()
        if staged is None or staged.owner is not self:
            return False
        staged.append(entry)
        return True

    async def run(self, hook: H, agent: str, occasion: str) -> H:
        """Each handler sees its predecessor's answer. Raises `Vetoed` or `HookError`."""
        hook = hook.replace(id=occasion)
        for each in list(self._registrations()):
            if each.name == hook.name and each.covers(agent):
                answer = await self._call(each.handler, hook)
                if isinstance(answer, Veto):
                    raise Vetoed(answer.reason)
                hook = answer or hook
        return hook

    async def _call(self, handler: Handler, hook: H) -> H | Veto | None:
        staged = _Staged()
        staged.owner = self
        token = _staged.set(staged)
        try:
            answer = handler(hook)
            if isinstance(answer, Awaitable):
                answer = await answer
        except Exception as error:
            raise HookError(f"a {hook.name} hook raised {type(error).__name__}: {error}") from error
        finally:
            staged.owner = None
            _staged.reset(token)
        if not (answer is None or isinstance(answer, type(hook) | Veto)):
            raise HookError(
                f"a {hook.name} hook answered {type(answer).__name__}; "
                "it must answer None, a Veto, or event.replace(...)"
            )
        if staged:
            await self._store(staged)
        return answer
