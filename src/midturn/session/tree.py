"""Moves the leaf. A branch brings back its own config, but never a wider permission."""

from msgspec.structs import replace

from midturn.core.context import Context, message_of
from midturn.core.entries import BranchSummaryEntry, ConfigEntry, Entry, MessageEntry
from midturn.core.events import Navigated
from midturn.core.hooks import BeforeNavigateHook
from midturn.core.messages import Usage, UserMessage, well_formed
from midturn.core.permission import no_wider
from midturn.session.compaction import restart_from
from midturn.session.parts import Parts
from midturn.session.revisions import activate, revise
from midturn.session.steps import charge
from midturn.session.summaries import summarize


def landing(entry: Entry) -> str | None:
    """Going to a user's message goes to just before it, so that it can be said another way."""
    said_by_user = isinstance(entry, MessageEntry) and isinstance(entry.message, UserMessage)
    return entry.parent if said_by_user else entry.id


async def navigate(parts: Parts, reference: str, with_summary: bool) -> None:
    journal, kit = parts.journal, parts.kit
    state, store = journal.state, journal.store
    target = landing(await store.entry(state.id, reference))
    summary = await _summary(parts, target, with_summary)
    context = Context(await store.branch(state.id, target, whole=False))
    async with parts.live.exclusively():
        # What was changed meanwhile has a receipt, so it comes along.
        changed = [
            key
            for waiting in journal.waiting.values()
            if isinstance(waiting.item, ConfigEntry)
            for key in waiting.item.changes
        ]
        current = journal.state.config
        branch = context.config or current
        config = current if changed and branch.agent != current.agent else branch
        config = config.updated(current.pick(changed))
        effective = await kit.comes_to(config)
        async with journal.edit() as draft:
            permission = no_wider(config.permission, draft.state.config.permission)
            config, effective = (replace(c, permission=permission) for c in (config, effective))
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
        await parts.live.stop()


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
