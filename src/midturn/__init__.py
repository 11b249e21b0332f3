"""Coding-agent sessions whose model, effort, permission, tools and agent change while they run."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from midturn._api import *  # noqa: F403

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    # The command line imports this package too, and must not pay for all of it.
    if name.startswith("_") and name != "__all__":
        raise AttributeError(name)
    return getattr(import_module("midturn._api"), name)
