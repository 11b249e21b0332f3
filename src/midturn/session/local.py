"""A session that this process owns."""

import asyncio
from collections.abc import (
    AsyncGenerator,
    Awaitable,
    Callable,
    Collection,
    Iterable,
    Mapping,
    Sequence,
)
from contextlib import suppress
from typing import Any, Literal, get_args

import msgspec

from midturn.core.arguments import checked_methods
from midturn.core.config import At
from midturn.core.context import CONFIG_NOTE
from midturn.core.entries import CustomEntry, Entry, LabelEntry, MessageEntry
from midturn.core.errors import InvalidInput, MidturnError, NotFound
from midturn.core.events import Event
from midturn.core.messages import CustomMessage, Image, ToolResult, content_of, well_formed
from midturn.core.patch import clean_id, in_plain_words, one_of, storable
from midturn.core.policy import Policy
from midturn.core.receipts import Receipt
from midturn.core.resources import Resources, StreamOptions
from midturn.core.status import Status, status_of
from midturn.session import opening, tree
from midturn.session.change import cycling
from midturn.session.change.proposal import Request
from midturn.session.equipment.extensions import as_tool
from midturn.session.equipment.hooks import Handler, Registration
from midturn.session.interface import Choices, Mode, Observer, Session, Turn
from midturn.session.parts import Parts
from midturn.session.reload import attach, reload
from midturn.session.shell import run_shell
from midturn.session.tasks import spawn
from midturn.session.turns import Turns
from midturn.settings.resources import expand
from midturn.settings.schema import McpSettings
from midturn.tools.base import Tool


@checked_methods
class LocalSession(Session):
    """Beyond `Session`, it takes what lives in this process: hooks, tools and resources."""

    def __init__(
        self,
        parts: Parts,
        resume: Callable[[str], Awaitable[Session]],
        on_closed: Callable[["LocalSession"], None],
    ) -> None:
        self.id = parts.journal.state.id
        self._parts, self._journal, self._kit = parts, parts.journal, parts.kit
        self._turns = Turns(parts)
        self._resume, self._on_closed = resume, on_closed
        self._closing: asyncio.Task[None] | None = None
        parts.journal.on_lost = self.abandon
        attach(parts, self)

    @property
    def closing(self) -> bool:
        return self._closing is not None

    @property
    def idle_since(self) -> float | None:
        """When it last changed, if nothing is running and nobody is reading its events."""
        journal = self._journal
        in_use = journal.state.phase != "idle" or journal.feed.watched or self._parts.live.in_use
        return None if in_use else journal.state.updated

    async def status(self) -> Status:
        journal = self._journal
        if journal.closed:
            return await journal.store.status(self.id)
        return status_of(journal.state, journal.waiting.values(), owned=True)

    async def choices(self) -> Choices:
        kit, environment = self._kit, self._kit.environment
        commands = {template.name: template.description for template in kit.resources.templates}
        commands |= {
            name: run.__doc__ or "" for name, run in environment.extensions.commands.items()
        }
        return Choices(list(kit.toolbox.tools), environment.presets(), commands, list(kit.notices))

    async def prompt(
        self, text: str, *, images: Sequence[Image] = (), mode: Mode | None = None
    ) -> Turn:
        opening.working_folder(self._journal.state.cwd)  # it may be gone, as worktrees go
        return await self._turns.prompt(text, images, mode and one_of("mode", mode, get_args(Mode)))

    async def append(
        self, text: str, *, kind: str = "note", details: dict[str, Any] | None = None
    ) -> str:
        if not text.strip():
            raise InvalidInput("the message is empty")
        if (kind := clean_id("kind", kind)) == CONFIG_NOTE:
            raise InvalidInput(f"the kind {kind!r} is midturn's own; use reconfigure")
        message = CustomMessage(content_of(text), kind, storable("details", details))
        return await self._write(MessageEntry(message))

    async def annotate(self, kind: str, data: Any) -> str:
        return await self._write(CustomEntry(clean_id("kind", kind), storable("data", data)))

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
        reconfigurer, patch = self._parts.reconfigurer, {**(patch or {}), **keys}
        request = Request(
            reconfigurer.parse(patch),
            None if at is None else one_of("value of at", at, get_args(At)),
            "preset" if "preset" in patch else "set",
            strict=strict,
        )
        if dry_run:
            return await reconfigurer.dry_run(request)
        return await reconfigurer.apply(request, save_default=save_default)

    async def cycle(
        self, key: Literal["model", "effort"] = "model", *, backward: bool = False
    ) -> Receipt | None:
        state, step = self._journal.state, -1 if backward else 1
        if one_of("key to cycle", key, ("model", "effort")) == "model":
            scope = self._kit.environment.policy(state.policy).models
            values, notices = await cycling.next_model(self._kit, state.config, scope, step)
        else:
            values, notices = await cycling.next_effort(self._kit, state.config, step), []
        if values is None:
            return None
        receipt = await self._parts.reconfigurer.apply(Request(values, source="cycle"))
        receipt.notices.extend(notices)
        return receipt

    async def set_policy(self, **values: Any) -> Policy:
        async with self._journal.edit() as draft:
            draft.set(policy=opening.checked_policy(self._kit, draft.state.policy, values))
        policy = self._kit.environment.policy(draft.state.policy)
        return Policy(**{name: getattr(policy, name) for name in Policy.__struct_fields__})

    async def approve(
        self,
        approval: str,
        allow: bool = True,
        *,
        reason: str | None = None,
        prefix: str | None = None,
        preset: str | None = None,
    ) -> None:
        gate = self._parts.gate
        waiting = gate.waiting(approval)
        if allow and (preset := preset or waiting.preset):
            await self.reconfigure(preset=preset)
            if approval not in self._journal.waiting:
                return  # the preset's permission settled it
        await gate.answer(waiting, allow, reason and well_formed(reason), prefix)

    async def abort(self) -> list[str]:
        return await self._turns.abort()

    async def shell(self, command: str) -> ToolResult:
        result, message = await run_shell(command, self._kit.environment.workspace)
        await self._write(MessageEntry(message))
        return result

    async def command(self, name: str, arguments: str = "") -> str | None:
        extensions = self._kit.environment.extensions
        if name in extensions.commands:
            return await extensions.run(name, arguments)
        for template in self._kit.resources.templates:
            if template.name == name:
                await self.prompt(expand(template, arguments), mode="follow_up")
                return None
        raise NotFound.unknown("command", name, (await self.choices()).commands)

    async def compact(self, instructions: str | None = None) -> Entry:
        async def work() -> Entry:
            entry = await self._parts.compactor.compact(instructions)
            async with self._parts.live.exclusively():
                await self._parts.live.stop()  # an outside agent starts again, from the summary
            return entry

        return await self._turns.occupy("compacting", work)

    async def navigate(self, entry: str, *, summarize: bool = False) -> Status:
        await self._turns.occupy("navigating", lambda: tree.navigate(self._parts, entry, summarize))
        return await self.status()

    async def fork(self, entry: str | None = None, *, name: str | None = None) -> Session:
        copied = await opening.fork(self._kit.services, self._journal.state, entry, name)
        return await self._resume(copied)

    async def label(self, entry: str, label: str | None) -> None:
        target = await tree.find(self._journal.store, self.id, entry)
        await self._write(
            LabelEntry(target.id, None if label is None else clean_id("a label", label))
        )

    async def rename(self, name: str | None) -> None:
        async with self._journal.edit() as draft:
            draft.set(name=None if name is None else clean_id("a session's name", name))

    async def reload(self) -> list[str]:
        return await asyncio.shield(spawn(reload(self._parts, self)))

    async def set_mcp(self, name: str, server: McpSettings | None) -> list[str]:
        return await self._kit.toolbox.set_server(clean_id("a server's name", name), server)

    async def entries(self, *, branch: bool = False) -> list[Entry]:
        store = self._journal.store
        if branch:
            return await store.branch(self.id, self._journal.state.leaf, whole=True)
        return await store.entries(self.id)

    def events(self, *, after: int | None = None) -> AsyncGenerator[Event]:
        feed = self._journal.feed
        return feed.read(feed.seq if after is None else after)

    def subscribe(self, observer: Observer) -> Callable[[], None]:
        return self._journal.observers.add(observer)

    def on(
        self, name: str, handler: Handler, *, agents: Collection[str] | None = None
    ) -> Callable[[], None]:
        """Add a hook, for all agents or only for `agents`. Gives the function that removes it."""
        hook, state = Registration.of(name, handler, agents), self._journal.state
        for agent in {state.active.agent, state.config.agent}:
            hook.check(self._kit.agent(agent))
        self._kit.own_hooks.append(hook)
        return lambda: self._kit.own_hooks.remove(hook)

    def set_tools(self, tools: Iterable[Tool | Callable[..., Any]]) -> None:
        """Replace the built-in tools, from the next request. A function becomes a tool."""
        self._kit.toolbox.replace(map(as_tool, tools))

    def add_tool(self, tool: Tool | Callable[..., Any]) -> None:
        self.set_tools([*self._kit.toolbox.own, tool])

    def set_resources(self, **values: Any) -> None:
        """Replace fields of `Resources`, from the next request. None gives back what is on disk."""
        self._kit.own_resources = _overridden(self._kit.own_resources, values, Resources)

    def set_stream_options(self, **values: Any) -> None:
        """Replace fields of `StreamOptions`, from the next request."""
        self._kit.own_options = _overridden(self._kit.own_options, values, StreamOptions)

    async def close(self) -> None:
        if not (self.closing and self._journal.observers.calling):  # each would wait for the other
            await asyncio.shield(self._begin_closing())

    def abandon(self) -> None:
        """Another process may have the lease now: stop at once, and write nothing more."""
        self._journal.closed = True
        self._begin_closing()

    async def _write(self, entry: Entry) -> str:
        if not self._parts.hooks.stage(entry):
            await self._parts.write([entry])
        return entry.id

    def _begin_closing(self) -> asyncio.Task[None]:
        self._closing = self._closing or spawn(self._close())
        return self._closing

    async def _close(self) -> None:
        journal = self._journal
        try:
            await self._turns.close()
            await self._parts.live.stop()
            await self._kit.close()
        finally:
            await journal.close()
            with suppress(MidturnError):  # the store then tries again by itself
                await journal.store.release(self.id, journal.fence)
            self._on_closed(self)


def _overridden(own: dict[str, Any], values: dict[str, Any], of: type[Any]) -> dict[str, Any]:
    for name in values.keys() - set(of.__struct_fields__):
        raise InvalidInput.unknown("field", name, of.__struct_fields__)
    merged = {name: value for name, value in (own | values).items() if value is not None}
    try:
        checked = msgspec.convert(merged, of)
    except msgspec.ValidationError as error:
        raise InvalidInput(in_plain_words(error)) from None
    return {name: getattr(checked, name) for name in merged}
