"""How messages enter the tree, so that nothing lands between a call and its result."""

from midturn.core.entries import Entry, MessageEntry
from midturn.core.errors import Problem
from midturn.core.events import ApprovalResolved, ToolEnd, TurnEnd
from midturn.core.messages import AssistantMessage, ToolCall, ToolResult, Usage
from midturn.core.policy import Release
from midturn.core.state import Lane
from midturn.session.stored.draft import Draft
from midturn.session.stored.revisions import activate

CUT_SHORT = "Interrupted: {why} while this call was running. Its outcome is unknown."
NOT_RUN = "Not run: {why} before this call started."


def record(draft: Draft, entry: MessageEntry) -> None:
    """Store a reply or a result. It enters the tree once every earlier call has its result."""
    message = entry.message
    if isinstance(message, AssistantMessage):
        charge(draft, message.agent, message.model, message.usage)
        draft.set(in_flight=None, context_tokens=message.usage.tokens or draft.state.context_tokens)
    elif isinstance(message, ToolResult):
        if not any(call.id == message.call_id for call in _unanswered(draft)):
            return  # the call was closed when its step was cut short
        if message.usage:
            charge(draft, "tool", message.name, message.usage)
        started = draft.state.started
        if message.call_id in started:
            draft.set(started={key: started[key] for key in started if key != message.call_id})
        draft.emit(ToolEnd(message.call_id, message.name, message.is_error))
    draft.hold("step", entry)
    while ready := next((each for each in draft.held("step") if _is_next(draft, each)), None):
        draft.drop(ready.id)
        draft.place(ready)


def charge(draft: Draft, agent: str, model: str | None, usage: Usage) -> None:
    totals, key = draft.state.usage, f"{agent}:{model}"
    if usage.tokens or usage.cost:
        draft.set(usage=totals | {key: totals.get(key, Usage()) + usage})


def place_pending(draft: Draft) -> None:
    if not draft.open_calls:
        release(draft, "pending", "all")


def release(draft: Draft, lane: Lane, how: Release) -> bool:
    entries = draft.take(lane, None if how == "all" else 1)
    for entry in entries:
        draft.place(entry)
    return bool(entries)


def close_step(draft: Draft, why: str) -> None:
    """Give each open call a truthful result, and place what was waiting for that."""
    for approval in draft.approvals():
        draft.drop(approval.id)
        draft.emit(ApprovalResolved(approval.id, False, "withdrawal", why))
    for call in _unanswered(draft):
        wording = CUT_SHORT if call.id in draft.state.started else NOT_RUN
        record(draft, MessageEntry(ToolResult.failure(call, wording.format(why=why))))
    draft.set(in_flight=None, started={})
    place_pending(draft)


def end_turn(draft: Draft, ending: TurnEnd, why: str) -> None:
    state = draft.state
    if state.phase == "turn" and state.turn == ending.turn:
        close_step(draft, why)
        settle(draft)
        draft.emit(ending)


def settle(draft: Draft) -> None:
    """Become idle: everything that was pending or held is now in the tree and in force."""
    place_pending(draft)
    draft.set(phase="idle")
    activate(draft, draft.state.config, draft.state.upcoming)


def recover(draft: Draft) -> None:
    """Finish what the last owner left, without running anything."""
    why = "midturn stopped unexpectedly"
    end_turn(draft, TurnEnd(draft.state.turn, "crashed", Problem("crashed", why)), why)
    settle(draft)


def _unanswered(draft: Draft) -> list[ToolCall]:
    calls = list(draft.open_calls)
    for entry in draft.held("step"):
        if isinstance(entry, MessageEntry):
            if isinstance(message := entry.message, AssistantMessage):
                calls += message.calls
            elif isinstance(message, ToolResult):
                calls.remove(next(call for call in calls if call.id == message.call_id))
    return calls


def _is_next(draft: Draft, entry: Entry) -> bool:
    if isinstance(entry, MessageEntry) and isinstance(result := entry.message, ToolResult):
        return bool(draft.open_calls) and draft.open_calls[0].id == result.call_id
    return not draft.open_calls
