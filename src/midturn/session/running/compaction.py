"""Replaces the older part of a branch with a summary, for the model only. Nothing is deleted."""

from collections.abc import Sequence

from midturn.core.context import Context, estimate_tokens, is_config_note
from midturn.core.entries import CompactionEntry, MessageEntry
from midturn.core.errors import AgentError, InvalidInput, Vetoed
from midturn.core.events import Notice
from midturn.core.hooks import BeforeCompactHook
from midturn.core.messages import (
    AssistantMessage,
    CustomMessage,
    Message,
    ToolResult,
    Usage,
    well_formed,
)
from midturn.core.state import AgentMemory
from midturn.session.equipment.hooks import Hooks
from midturn.session.equipment.kit import Kit
from midturn.session.running.summaries import summarize
from midturn.session.stored.draft import Draft
from midturn.session.stored.journal import Journal
from midturn.session.stored.steps import charge


class Compactor:
    def __init__(self, journal: Journal, kit: Kit, hooks: Hooks) -> None:
        self._journal, self._kit, self._hooks = journal, kit, hooks
        self._given_up: tuple[int, str | None] | None = None
        self._window: tuple[object, int | None] = (None, None)

    async def compact_if_full(self, reply: AssistantMessage, results: Sequence[Message]) -> None:
        """The last step, of `reply` and `results`, and its save point may not be stored yet.

        A failure is a notice: the request may fit after all, and if not, it says so itself.
        """
        journal, state = self._journal, self._journal.state
        policy = self._kit.environment.policy(state.policy)
        attempt = (state.turn, state.effective.model)
        if not policy.auto_compact or self._given_up == attempt:
            return
        if (window := await self._window_now()) is None:
            return
        limit = window - min(policy.reserve_tokens, window // 4)
        due = (each.item for each in journal.waiting.values() if each.lane in ("pending", "steer"))
        newest = [reply, *results, *(e.message for e in due if isinstance(e, MessageEntry))]
        if max(journal.context.tokens(), reply.usage.tokens) + estimate_tokens(newest) > limit:
            await journal.flush()
        if journal.context.tokens() <= limit or not _cut(journal.context.messages, 0):
            return
        try:
            await self.compact()
        except (AgentError, Vetoed) as error:
            self._given_up = attempt
            await self._journal.emit(Notice("compaction", f"could not compact: {error}"))

    async def compact(self, instructions: str | None = None) -> CompactionEntry:
        journal = self._journal
        await journal.recall()
        state, context = journal.state, journal.context
        keep = self._kit.environment.policy(state.policy).keep_tokens
        if window := await self._window_now():
            keep = min(keep, window // 4)
        if not (cut := _cut(context.messages, keep) or _cut(context.messages, 0)):
            raise InvalidInput("there is nothing to compact yet")
        older, tokens = context.messages[:cut], context.tokens()
        hook = BeforeCompactHook(older, state.active, instructions)
        hook = await self._hooks.run(hook, state.active.agent, f"{state.id}/{state.leaf}")
        summary, usage = hook.summary, Usage()
        if summary is None:
            await journal.emit(Notice("compaction", f"compacting about {tokens:,} tokens"))
            summary, usage = await summarize(self._kit, state.active, older, hook.instructions)
        first_kept = context.ids[cut] if cut < len(context.ids) else None
        entry = CompactionEntry(
            well_formed(summary), first_kept, context.config or state.active, tokens, usage
        )
        async with journal.edit() as draft:
            entry = draft.place(entry)
            start = next((i for i, e in enumerate(context.entries) if e.id == first_kept), None)
            kept = [] if start is None else context.entries[start:]
            charge(draft, state.effective.agent, state.effective.model, usage)
            restart_from(draft, Context([*kept, entry]))
        return entry

    async def _window_now(self) -> int | None:
        state, environment = self._journal.state, self._kit.environment
        asked = (state.active.agent, state.active.model, id(environment))
        if self._window[0] != asked:
            model = (await self._kit.resolve(state.active)).model
            self._window = (asked, model.context_window if model else None)
        return self._window[1]


def restart_from(draft: Draft, context: Context) -> None:
    """The history is no longer what any agent was told, so each starts again from `context`."""
    memories = {name: AgentMemory(memory.config) for name, memory in draft.state.agents.items()}
    draft.set(agents=memories, context_tokens=None)
    draft.switch_to(context)


def _cut(messages: Sequence[Message], keep: int) -> int:
    """Where the kept part starts: never within a step, nor after a message still unanswered.

    0 when only notes, or an earlier summary, come before that.
    """
    cut = len(messages)
    while cut and not isinstance(messages[cut - 1], AssistantMessage | ToolResult):
        cut -= 1
    for index in range(cut - 1, -1, -1):
        keep -= estimate_tokens([messages[index]])
        if keep < 0:
            break
        if not isinstance(messages[index], ToolResult) and not is_config_note(messages[index]):
            cut = index
    return 0 if all(isinstance(each, CustomMessage) for each in messages[:cut]) else cut
