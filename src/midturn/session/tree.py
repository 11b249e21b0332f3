"""Moves the leaf. A branch brings back its own config, but never a wider permission."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from midturn.core.context import Context, message_of
from midturn.core.entries import BranchSummaryEntry, ConfigEntry, Entry, labelled
from midturn.core.errors import NotFound
from midturn.core.events import Navigated
from midturn.core.hooks import BeforeNavigateHook
from midturn.core.messages import AssistantMessage, ToolResult, Usage, UserMessage, well_formed
from midturn.core.permission import no_wider
from midturn.core.state import Waiting
from midturn.session.parts import Parts
from midturn.session.running.compaction import restart_from
from midturn.session.running.summaries import summarize
from midturn.session.stored.revisions import activate, revise
from midturn.session.stored.steps import charge
from midturn.store.protocol import Store


async def find(store: Store, session_id: str, reference: str) -> Entry:
    """The entry with that id or start of an id, or else the one most recently given that label."""
    try:
        return await store.entry(session_id, reference)
    except NotFound:
        if target := labelled(await store.entries(session_id), reference):
            return await store.entry(session_id, target)
        raise


async def landing(store: Store, session_id: str, reference: str) -> str | None:
    """Just before a user's message, so that it can be said another way; else after a whole step."""
    entry = await find(store, session_id, reference)
    if isinstance(message_of(entry), UserMessage):
        return entry.parent
    while later := await store.entries(session_id, after=entry.seq, limit=1):
        if later[0].parent != entry.id or not isinstance(message_of(later[0]), ToolResult):
            break
        entry = later[0]
    return entry.id


def without_open_step(path: list[Entry]) -> list[Entry]:
    """A fork would never get the results of calls that are still running."""
    for results, message in enumerate(map(message_of, reversed(path))):
        if isinstance(message, AssistantMessage) and len(message.calls) > results:
            return path[: -results - 1]
        if not isinstance(message, ToolResult):
            break
    return path


async def navigate(parts: Parts, reference: str, with_summary: bool) -> None:
    state, store = parts.journal.state, parts.journal.store
    target = await landing(store, state.id, reference)
    summary = await _summary(parts, target, with_summary)
    context = Context(await store.branch(state.id, target, whole=False))
    async with parts.live.exclusively():
        while not await _move(parts, target, context, summary):
            pass
        await parts.live.stop()


async def _move(
    parts: Parts, target: str | None, context: Context, summary: BranchSummaryEntry | None
) -> bool:
    """False if a change came between: one that tightens waits for no lock."""
    journal, state = parts.journal, parts.journal.state
    current, changed = state.config, _changed_meanwhile(journal.waiting.values())
    branch = context.config or current
    bound_to_agent = set(changed) - {"effort", "permission"}
    config = current if bound_to_agent and branch.agent != current.agent else branch
    config = config.updated(current.pick(changed))
    config = replace(config, permission=no_wider(config.permission, current.permission))
    effective = await parts.kit.comes_to(config)
    async with journal.edit() as draft:
        if draft.state.revision != state.revision:
            return False
        pending = [each for each in draft.take("pending") if not isinstance(each, ConfigEntry)]
        restart_from(draft, context)
        draft.set(leaf=target, active=branch, confirmed={}, phase="idle")
        draft.emit(Navigated(target))
        if context.config is None:
            draft.place(ConfigEntry(branch, source="restore", revision=draft.state.revision))
        if summary:
            draft.place(summary)
            charge(draft, state.effective.agent, state.effective.model, summary.usage)
        revise(draft, config, effective, "restore", "the branch has its own config")
        activate(draft, config, effective)
        for entry in pending:
            draft.place(entry)
    return True


def _changed_meanwhile(waiting: Iterable[Waiting]) -> list[str]:
    """These keys have a receipt, so they come along. One that the agent refused does not."""
    changes = Counter[str]()
    for entry in (each.item for each in waiting):
        if isinstance(entry, ConfigEntry):
            changes.update(dict.fromkeys(entry.changes, -1 if entry.source == "rollback" else 1))
    return list(+changes)


async def _summary(parts: Parts, target: str | None, wanted: bool) -> BranchSummaryEntry | None:
    state, store = parts.journal.state, parts.journal.store
    if not (wanted or parts.host.has_hook(BeforeNavigateHook.name)):
        return None
    shared = {entry.id for entry in await store.branch(state.id, target, whole=True)}
    left = [e for e in await store.branch(state.id, state.leaf, whole=True) if e.id not in shared]
    text, usage = (await parts.host.run_hook(BeforeNavigateHook(target, left))).summary, Usage()
    if text is None and wanted and (messages := list(filter(None, map(message_of, left)))):
        text, usage = await summarize(parts.kit, state.active, messages)
    return BranchSummaryEntry(well_formed(text), state.leaf, usage) if text else None
