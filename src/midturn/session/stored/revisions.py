"""What a change of config does to the stored state."""

from msgspec.structs import replace

from midturn.core.config import Config, Source, diff
from midturn.core.entries import ConfigEntry
from midturn.core.events import ApprovalResolved, ConfigChanged, ConfigEffective
from midturn.core.permission import tightens, widens
from midturn.core.state import AgentMemory
from midturn.session.stored.draft import Draft
from midturn.session.stored.rulings import rule


def revise(
    draft: Draft, config: Config, upcoming: Config, source: Source, reason: str | None = None
) -> None:
    """Make `config` the requested one. It is a new revision only if a value differs."""
    state = draft.state
    draft.set(config=config, upcoming=upcoming)
    if not (changes := diff(state.config, config)):
        return
    revision = state.revision + 1
    awaited = state.awaited | dict.fromkeys(changes, revision)
    draft.set(revision=revision, source=source, awaited=awaited)
    if "agent" in changes:
        left = replace(state.agents.get(state.config.agent, AgentMemory()), config=state.config)
        draft.set(agents=state.agents | {state.config.agent: left}, confirmed={})
    if "agent" in changes or "model" in changes:
        draft.set(detour=None)
    draft.emit(ConfigChanged(revision, source, changes, reason))


def await_confirmation(draft: Draft, before: Config) -> None:
    """Keep the values to go back to, should the agent refuse the requested ones."""
    state = draft.state
    if before.agent != state.config.agent:
        return
    confirmed = before.pick(diff(before, state.config)) | state.confirmed
    if "permission" in confirmed and widens(state.config.permission, confirmed["permission"]):
        del confirmed["permission"]  # a tightening is never rolled back
    draft.set(confirmed=confirmed)


def activate(draft: Draft, active: Config, effective: Config) -> None:
    """Let the running turn, or the next, go by `active`. This is what the tree records."""
    state = draft.state
    if changes := diff(state.active, active):
        draft.write(ConfigEntry(active, changes, state.source, state.revision))
    if tightens(state.active.permission, active.permission):
        draft.set(prefixes=())
    draft.set(active=active)
    enforce(draft, effective)


def enforce(draft: Draft, effective: Config) -> None:
    """Set the gate, and judge the waiting approvals again."""
    draft.set(effective=effective)
    for approval in draft.approvals():
        ruling, reason = rule(draft.state, approval.call, approval.action)
        if ruling != "ask":
            draft.drop(approval.id)
            draft.emit(ApprovalResolved(approval.id, ruling == "allow", "permission", reason))


def announce_effective(draft: Draft, served: Config, undelivered: list[str]) -> None:
    """A step starts under `served`: say which revisions that brings into force."""
    state = draft.state
    if not state.awaited:
        return
    late = {*diff(state.active, state.config), *diff(served, state.effective), *undelivered}
    still = {revision for key, revision in state.awaited.items() if key in late}
    for revision in sorted(set(state.awaited.values()) - still):
        draft.emit(ConfigEffective(revision, served))
    draft.set(awaited={key: each for key, each in state.awaited.items() if each in still})
