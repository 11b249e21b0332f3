"""Says truthfully what became of each key of a change."""

from msgspec.structs import replace

from midturn.agents.protocol import Outcome, Resolution
from midturn.core.config import Config, When
from midturn.core.context import Context
from midturn.core.messages import AssistantMessage, Image, Thinking
from midturn.core.models import ModelInfo
from midturn.core.receipts import Bucket, Preview, Receipt, Setting
from midturn.core.state import State
from midturn.session.change.live import Live
from midturn.session.change.proposal import Proposal, Request
from midturn.session.equipment.kit import Kit

HANDOFFS = {
    "history": "it is given the conversation as real history",
    "transcript": "it is given the conversation as a transcript, fitted to its window",
}


def write_receipt(
    request: Request,
    proposal: Proposal,
    before: State,
    outcomes: dict[str, Outcome],
    *,
    kit: Kit,
    live: Live,
    context: Context,
) -> Receipt:
    """`outcomes` are the live agent's; a key without one has not reached it."""
    config, resolution = proposal.config, proposal.resolution
    switching = config.agent != before.active.agent
    reached = _is_reached(config, kit)
    stale = live.delivery.stale if live.delivery and not switching else None

    def account(key: str) -> tuple[Bucket, Setting]:
        setting = Setting(
            proposal.requested[key], proposal.upcoming.get(key), None, resolution.reasons.get(key)
        )
        if key in resolution.unsupported:
            return "unsupported", replace(setting, reason=resolution.unsupported[key])
        outcome = outcomes.get(key)
        if outcome and outcome.status != "applied":
            stands = before.effective.get(key)
            return outcome.status, replace(setting, effective=stands, reason=outcome.reason)
        when: When
        if key == "permission" and proposal.tightening:  # it waits for no turn, and no switch
            if not (outcome or _is_reached(proposal.active, kit)):
                return "deferred", replace(setting, when="next_start", reason=stale)
            when = "now"
        elif (switching and request.at != "now") or _is_held(proposal, key):
            when = "next_turn"
        elif outcome or reached:
            when = live.timing(key, proposal.active)
            when = "next_request" if when == "next_turn" else when  # it already had this value
        else:
            return "deferred", replace(setting, when="next_start", reason=setting.reason or stale)
        if when == "next_turn":
            return "deferred", replace(setting, when=when)
        if outcome and key != "permission":
            setting = replace(setting, effective=outcome.effective, reason=outcome.reason)
        elif proposal.active != config:
            setting = replace(setting, effective=proposal.effective.get(key))
        return "applied", replace(setting, when=when)

    keys = {key: account(key) for key in proposal.requested}
    notices = list(resolution.notices)
    if config.agent != before.config.agent and "agent" in keys:
        bucket, setting = keys["agent"]
        keys["agent"] = bucket, replace(setting, reason=_handoff(proposal, before, kit, context))
        if before.config.tools is not None and config.tools is None:
            notices.append(f"the choice of tools stays with {before.config.agent}")
    if "model" in keys and "effort" not in keys:
        notices += effort_notices(config, resolution)
    window = resolution.model and resolution.model.context_window
    if window and keys.keys() & {"agent", "model"} and (tokens := context.tokens()) > window:
        notices.append(
            f"the history (about {tokens:,} tokens) is larger than {config.model}'s window "
            f"({window:,}), so it will be shortened first"
        )
    return replace(Receipt.of(before.revision, keys), notices=notices)


def effort_notices(config: Config, resolution: Resolution) -> list[str]:
    effort, reason = resolution.effective.effort, resolution.reasons.get("effort")
    fate = f"runs as {effort}" if effort else "is not sent"
    return [f"effort {config.effort} {fate}: {reason}"] if reason else []


def preview(proposal: Proposal, before: State, context: Context) -> Preview:
    model = proposal.resolution.model or ModelInfo(id="", name="")
    old, new, tokens = before.effective, proposal.upcoming, context.tokens()
    thinking = images = 0
    for message in context.messages:
        if isinstance(message, AssistantMessage):
            if (message.agent, message.model) != (new.agent, new.model):
                thinking += sum(isinstance(block, Thinking) for block in message.content)
        elif not model.images:
            images += sum(isinstance(block, Image) for block in message.content)
    cost: float | None = 0.0
    if (old.agent, old.model, old.effort) != (new.agent, new.model, new.effort):
        prices = model.prices
        extra = max(prices.input, prices.cache_write) - prices.cache_read if prices else None
        cost = None if extra is None else tokens * extra / 1e6
    fits = model.context_window is None or tokens <= model.context_window
    return Preview(tokens, model.context_window, fits, thinking, images, cost)


def _is_reached(config: Config, kit: Kit) -> bool:
    """Whether its agent has a change as soon as that is stored."""
    return kit.agent(config.agent).traits.stateless and not kit.services.brief


def _is_held(proposal: Proposal, key: str) -> bool:
    active, config = proposal.active, proposal.config
    return active.agent != config.agent or active.get(key) != config.get(key)


def _handoff(proposal: Proposal, before: State, kit: Kit, context: Context) -> str | None:
    if not context.messages:
        return None
    name = proposal.config.agent
    how = HANDOFFS[kit.agent(name).traits.handoff]
    if (memory := before.agents.get(name)) and memory.conversation:
        return "its own session is resumed, and " + how.replace(
            "the conversation", "what it missed"
        )
    return how
