"""The next model or effort, for a key that steps through them."""

from fnmatch import fnmatchcase
from typing import Any

from midturn.core.config import EFFORTS, Config
from midturn.session.kit import Kit


async def next_model(
    kit: Kit, config: Config, scope: tuple[str, ...], step: int
) -> dict[str, Any] | None:
    """Through the models that have credentials, or those of them that `scope` names."""
    offered = [model.id for model in (await kit.agent(config.agent).models()).models]
    patches: dict[str, dict[str, Any]] = {}
    for pattern in scope or ("*",):
        glob, _, effort = pattern.rpartition(":")
        pinned = {"effort": effort.lower()} if glob and effort.lower() in EFFORTS else {}
        glob = (glob if pinned else pattern).strip().lower()
        for model in offered:
            if any(
                fnmatchcase(name, glob) for name in (model.lower(), model.lower().split("/")[-1])
            ):
                patches.setdefault(model, {"model": model, **pinned})
    chosen = _neighbour(list(patches), config.model, step)
    return None if chosen is None else patches[chosen]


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
