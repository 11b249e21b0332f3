"""Checks a patch as a whole, and works out which of it may reach a running turn."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from midturn.agents.protocol import Resolution
from midturn.core.config import At, Config, Source, diff
from midturn.core.errors import InvalidInput
from midturn.core.permission import tightens, widens
from midturn.core.state import Detour, State
from midturn.session.change.live import Live
from midturn.session.equipment.kit import Kit

AUTOMATIC: tuple[Source, ...] = ("fallback", "restore", "limit")


class Request(Struct, frozen=True):
    values: Mapping[str, Any]  # from `parse_patch`
    at: At | None = None
    source: Source = "set"
    reason: str | None = None
    strict: bool = False
    detour: Detour | None = None


class Proposal(Struct, frozen=True, kw_only=True):
    """What the state becomes. The four configs are those of `State`."""

    requested: dict[str, Any]  # each submitted key, with a reset replaced by its default
    resolution: Resolution
    config: Config
    active: Config
    effective: Config
    upcoming: Config
    tightening: bool


async def propose(request: Request, state: State, kit: Kit, live: Live) -> Proposal:
    values = dict(request.values)
    if request.source in AUTOMATIC and widens(
        state.config.permission, values.get("permission") or state.config.permission
    ):
        del values["permission"]
    config = _requested(values, state, kit)
    tightening = "permission" in values and tightens(state.active.permission, config.permission)
    if values.keys() <= {"permission"}:  # nothing about the model may delay or refuse this
        resolution = Resolution(effective=replace(state.upcoming, permission=config.permission))
    else:
        config, resolution = await check(config, values, kit, strict=request.strict)
    requested = config.pick(values)
    kept = state.config if config.agent == state.config.agent else Config(effort=config.effort)
    config = config.updated(kept.pick(resolution.unsupported.keys() & values.keys()))
    if "permission" in values or config.agent != state.config.agent:
        narrower = tightens(state.config.permission, config.permission)
        reason = kit.agent(config.agent).cannot_hold(config.permission)
        if reason and not (narrower and config.agent == state.config.agent):
            raise InvalidInput(reason)

    active = _active(request, state, config, live)
    if tightening:
        active = replace(active, permission=config.permission)
    if active == config:
        effective = resolution.effective
    elif diff(state.active, active).keys() <= {"permission"}:
        effective = replace(state.effective, permission=active.permission)
    else:
        effective = await kit.comes_to(active)
    return Proposal(
        requested=requested,
        resolution=resolution,
        config=config,
        active=active,
        effective=effective,
        upcoming=resolution.effective,
        tightening=tightening,
    )


async def check(
    config: Config, values: Mapping[str, Any], kit: Kit, *, strict: bool = False
) -> tuple[Config, Resolution]:
    """Check a whole config against its agent. Gives it back with the model that was meant."""
    stateless = kit.agent(config.agent).traits.stateless
    if stateless and values.get("tools"):
        await kit.check_tools(values["tools"])
    try:
        resolution = await kit.resolve(config)
    except InvalidInput:
        _refuse_agent_as_model(values.get("model") or "", kit)
        raise
    if strict and resolution.effective.effort != config.effort:
        why = resolution.reasons.get("effort") or resolution.unsupported.get("effort")
        raise InvalidInput(f"effort {config.effort} is not offered: {why}")
    if config.model is None or stateless:  # an outside agent's aliases are its own to follow
        config = replace(config, model=resolution.effective.model)
    return config, resolution


def _refuse_agent_as_model(written: str, kit: Kit) -> None:
    """A fallback may be `agent:model`, so people try that for a model too."""
    agent, _, model = written.partition(":")
    if agent in kit.environment.agents:
        instead = f"agent={agent} model={model}" if model else f"agent={agent}"
        raise InvalidInput(f"{agent} is an agent, not a model; use {instead}")


def _requested(values: Mapping[str, Any], state: State, kit: Kit) -> Config:
    environment, base = kit.environment, state.config
    agent = base.agent
    if "agent" in values:
        agent = kit.agent(values["agent"] or environment.default_agent()).name
    default = environment.default_config(agent)
    if agent != base.agent:
        memory = state.agents.get(agent)
        last = (memory and memory.config) or default
        base = replace(last, effort=base.effort, permission=base.permission)
    resets = [key for key, value in values.items() if value is None]
    return base.updated({**values, **default.pick(resets), "agent": agent})


def _active(request: Request, state: State, config: Config, live: Live) -> Config:
    if state.phase != "turn" or (request.at == "now" and "agent" in request.values):
        return config
    if config.agent != state.active.agent:
        return state.active  # the keys were checked against an agent that is not running yet
    if request.at == "next_turn":
        return state.active
    wanted = state.active.updated(config.pick(request.values))
    if request.at == "now":
        return wanted
    late = [key for key in request.values if live.timing(key, wanted) == "next_turn"]
    return wanted.updated(state.active.pick(late))
