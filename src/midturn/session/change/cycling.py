"""The next model or effort, for a key that steps through them."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

from midturn.core.config import EFFORTS, Config
from midturn.core.errors import InvalidInput
from midturn.session.equipment.kit import Kit


async def next_model(
    kit: Kit, config: Config, scope: tuple[str, ...], step: int
) -> tuple[dict[str, Any] | None, list[str]]:
    """Through the usable models that `scope` names; with a notice for each glob that names none."""
    offered = [model.id for model in (await kit.agent(config.agent).models()).models]
    patches: dict[str, dict[str, Any]] = {}
    for pattern in scope or ("*",):
        for patch in matches(pattern, offered):
            patches.setdefault(patch["model"], patch)
    idle = [
        f"{pattern!r} in `models` matches no usable model of {config.agent}"
        for pattern in scope
        if not matches(pattern, offered)
    ]
    chosen = _neighbour(list(patches), config.model, step)
    if chosen is None and idle:
        raise InvalidInput("; ".join(idle), offered)
    return None if chosen is None else patches[chosen], idle


def matches(pattern: str, offered: Iterable[str]) -> list[dict[str, Any]]:
    """A patch for each model that a glob names, with the glob's `:effort` if it has one."""
    glob, _, effort = pattern.lower().rpartition(":")
    pinned = {"effort": effort} if glob and effort in EFFORTS else {}
    glob = (glob if pinned else pattern.lower()).strip()
    return [
        {"model": model, **pinned}
        for model in offered
        if any(fnmatchcase(name.lower(), glob) for name in (model, model.split("/")[-1]))
    ]


async def next_effort(kit: Kit, config: Config, step: int) -> dict[str, Any] | None:
    resolution = await kit.resolve(config)
    if "effort" in resolution.unsupported:
        return None
    offered = resolution.model.efforts if resolution.model else None
    levels: list[str] = [each for each in EFFORTS if offered is None or each in offered]
    chosen = _neighbour(levels, resolution.effective.effort, step)
    return None if chosen is None else {"effort": chosen}


def _neighbour(choices: list[str], current: str | None, step: int) -> str | None:
    if len(choices) < 2:
        return None
    if current not in choices:
        return choices[0 if step > 0 else -1]
    return choices[(choices.index(current) + step) % len(choices)]
