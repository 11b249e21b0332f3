"""Makes sessions, and brings stored ones back to life."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from midturn.core.config import NATIVE, Config, diff
from midturn.core.context import Context
from midturn.core.entries import (
    BranchSummaryEntry,
    CompactionEntry,
    ConfigEntry,
    Entry,
    MessageEntry,
    new_id,
    path_to,
)
from midturn.core.errors import InvalidInput
from midturn.core.messages import AssistantMessage, ToolResult, Usage, UserMessage
from midturn.core.patch import clean_id, parse_patch, parse_policy
from midturn.core.permission import Permission, no_wider
from midturn.core.policy import Policy
from midturn.core.state import Record, State
from midturn.session.change.proposal import Request, check
from midturn.session.change.receipts import effort_notices
from midturn.session.equipment.environment import Environment
from midturn.session.equipment.kit import Kit
from midturn.session.equipment.services import Services
from midturn.session.parts import Parts
from midturn.session.stored.draft import Draft
from midturn.session.stored.journal import Journal
from midturn.session.stored.revisions import enforce
from midturn.session.stored.steps import recover
from midturn.session.tree import landing, without_open_step
from midturn.session.turns import title_of
from midturn.store.protocol import Commit, Store


async def create(
    services: Services,
    cwd: str | PathLike[str],
    name: str | None,
    policy: Mapping[str, Any],
    patch: Mapping[str, Any],
    session_id: str,
) -> Parts:
    name = None if name is None else clean_id("a session's name", name)
    folder = working_folder(cwd)
    async with _equipped(services, folder, session_id) as kit:
        environment = kit.environment
        given = {key: value for key, value in patch.items() if value is not None}
        values = parse_patch(given, environment.presets(), {})
        agent = values.get("agent") or environment.settings.defaults.agent
        if agent is None:
            agent = NATIVE if "model" in values else environment.default_agent()
            if agent != NATIVE:
                kit.notices.append(f"no provider has a key, so the installed {agent} is used")
        agent = kit.agent(agent).name
        config = environment.default_config(agent).updated(values | {"agent": agent})
        config, resolution = await check(config, values, kit)
        unsupported = [why for key, why in resolution.unsupported.items() if key in values]
        if reason := kit.agent(agent).cannot_hold(config.permission):
            raise InvalidInput(reason)
        config = config.updated(dict.fromkeys(resolution.unsupported.keys() - {"effort"}))
        kit.notices += [*resolution.notices, *unsupported]
        if "effort" in values:
            kit.notices += effort_notices(config, resolution)
        state = _new_state(session_id, folder, name, config, resolution.effective)
        window = resolution.model and resolution.model.context_window
        draft = Draft(replace(state, policy=checked_policy(kit, {}, policy)), {}, [])
        draft.set(context_window=window)
        draft.place(ConfigEntry(config, source="create"))
        await services.store.create(draft.commit(), leased=True)
        record = Record(draft.state, [], None, 1)
        return Parts(Journal(services.store, record, Context(draft.entries)), kit)


async def copy(
    services: Services,
    cwd: str | PathLike[str],
    entries: Sequence[Entry],
    leaf: str | None,
    *,
    name: str | None,
    origin: State | None = None,
) -> str:
    """Store `entries` as a new session: a fork of `origin`, or else an import."""
    name = None if name is None else clean_id("a session's name", name)
    session_id, folder = new_id(), working_folder(cwd)
    entries = await asyncio.to_thread(lambda: [replace(e, seq=n) for n, e in enumerate(entries, 1)])
    path = await asyncio.to_thread(path_to, entries, leaf)
    async with _equipped(services, folder, session_id) as kit:
        default = origin.config if origin else kit.environment.default_config(NATIVE)
        found = (await asyncio.to_thread(Context, path)).config
        config = _held_to(found or default, default.permission)
        state = _new_state(session_id, folder, name, config, await kit.comes_to(config))
    await kit.close()
    prompts = (e.message for e in path if isinstance(e, MessageEntry))
    first = next((message for message in prompts if isinstance(message, UserMessage)), None)
    draft = Draft(replace(state, leaf=leaf, seq=len(entries)), {}, [])
    draft.set(title=title_of(first) if first else "")
    if origin:
        draft.set(forked_from=origin.id, policy=origin.policy)
    else:
        draft.set(usage=await asyncio.to_thread(_totals, entries, config))
    if config != found:
        draft.place(ConfigEntry(config, diff(found or config, config), "restore"))
    await services.store.create(Commit(draft.state, [*entries, *draft.entries]), leased=False)
    return session_id


async def fork(services: Services, origin: State, entry: str | None, name: str | None) -> str:
    """Store the path to `entry`, or to the leaf, as a new session."""
    store = services.store
    leaf = origin.leaf if entry is None else await landing(store, origin.id, entry)
    path = without_open_step(await store.branch(origin.id, leaf, whole=True))
    leaf = path[-1].id if path else None
    return await copy(services, origin.cwd, path, leaf, name=name, origin=origin)


async def resume(services: Services, record: Record) -> Parts:
    state = record.state
    async with _equipped(services, Path(state.cwd), state.id) as kit:
        parts = Parts(Journal(services.store, record), kit)
        if state.phase != "idle" or not services.brief:  # most changes need no history
            await parts.journal.recall()
        await parts.journal.must(recover)
        if not services.brief:  # another terminal's lack of a key is no reason to change the model
            await refresh(parts)
        return parts


async def recover_only(store: Store, record: Record) -> None:
    """For a process whose settings and keys may not be those of the session's user."""
    journal = Journal(store, record)
    await journal.recall()
    async with journal.edit() as draft:
        recover(draft)


async def refresh(parts: Parts) -> None:
    """See what the config comes to under today's settings. A model that is gone is replaced."""
    kit, config = parts.kit, parts.journal.state.config
    agent = kit.environment.agents.get(config.agent)
    if agent is None or not agent.traits.stateless:
        return  # an outside agent is asked when it starts
    try:
        effective = (await agent.resolve(config)).effective
    except InvalidInput as gone:
        reason = f"{config.model} cannot be used: {gone}"
        try:
            receipt = await parts.reconfigurer.apply(
                Request({"model": None}, None, "restore", reason)
            )
        except InvalidInput:
            return  # nor can the default; a prompt will say so, and `set` can mend it
        kit.notices.append(f"going on with {receipt.settings['model'].effective}, as {reason}")
    else:
        async with parts.journal.edit() as draft:
            if draft.state.config == draft.state.active == config:
                draft.set(upcoming=effective)
                enforce(draft, effective)


def checked_policy(kit: Kit, own: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    policy = parse_policy(own, values)
    given = Policy(**{key: policy[key] for key in values if key in policy})
    for misspelling in kit.environment.misspellings(given):
        raise misspelling
    return policy


def working_folder(cwd: str | PathLike[str]) -> Path:
    try:
        folder = Path(cwd).expanduser().resolve()
        if folder.is_dir() and str(folder).isprintable():
            return folder
    except (OSError, ValueError, RuntimeError):
        pass
    raise InvalidInput(f"there is no folder {str(cwd)[:200]!r}")


@asynccontextmanager
async def _equipped(services: Services, cwd: Path, session_id: str) -> AsyncIterator[Kit]:
    kit = Kit(services, await Environment.load(services, cwd, session_id))
    try:
        yield kit
    except BaseException:
        await kit.close()
        raise


def _new_state(
    session_id: str, cwd: Path, name: str | None, config: Config, effective: Config
) -> State:
    now = time.time()
    return State(
        id=session_id,
        name=name,
        cwd=str(cwd),
        created=now,
        updated=now,
        config=config,
        active=config,
        effective=effective,
        upcoming=effective,
    )


def _held_to(config: Config, limit: Permission) -> Config:
    return replace(config, permission=no_wider(config.permission, limit))


def _totals(entries: Sequence[Entry], config: Config) -> dict[str, Usage]:
    """What the entries cost, on all branches. A branch summary goes to `config`'s model."""
    totals: dict[str, Usage] = defaultdict(Usage)
    for entry in entries:
        match entry:
            case MessageEntry(message=AssistantMessage() as reply):
                totals[f"{reply.agent}:{reply.model}"] += reply.usage
            case MessageEntry(message=ToolResult(usage=Usage() as usage) as result):
                totals[f"tool:{result.name}"] += usage
            case CompactionEntry():
                totals[f"{entry.config.agent}:{entry.config.model}"] += entry.usage
            case BranchSummaryEntry():
                totals[f"{config.agent}:{config.model}"] += entry.usage
    return {key: usage for key, usage in totals.items() if usage.tokens or usage.cost}
