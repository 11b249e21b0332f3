"""The real, pinned agents, and what a test must know to drive any one of them."""

import json
from pathlib import Path
from typing import Protocol

import pytest

from midturn.testing import Call, ModelServer, Request

PROGRAMS = Path(__file__).resolve().parents[2] / ".cache" / "agents" / "bin"
PIXEL = (  # a PNG, in base64
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAA"
    "DUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def program(name):
    """The full path of a pinned program; skips the test if it is not installed."""
    if not (PROGRAMS / name).exists():
        pytest.skip(f"{name} is not installed; run scripts/install-agents")
    return str(PROGRAMS / name)


def agent_table(name, command, env=None, **more):
    """An `[agents.NAME]` table of midturn's settings."""
    fields = {"command": command, "env": env or {}, **more}
    return f"[agents.{name}]\n" + "".join(f"{key} = {_toml(v)}\n" for key, v in fields.items())


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(v)}" for key, v in value.items()) + "}"
    return json.dumps(value, default=str, ensure_ascii=False)


class Rig(Protocol):
    """One agent, set up against a model server. Each `tests/support/NAME.py` has one as `RIG`."""

    name: str
    models: dict[str, str]  # two ids as midturn takes them, each with its name on the wire
    efforts: tuple[str, ...]  # levels that both models offer; none if the agent has no such setting

    def settings(self, server: ModelServer, home: Path) -> str:
        """Its `[agents.NAME]` table, with a dummy key and the throw-away `home` as its HOME.

        Also writes the agent's own files there, and makes `server` ignore its side requests.
        """

    def write(self, path: Path, text: str) -> Call:
        """How the model asks this agent to create a file."""

    def edit(self, path: Path, old: str, new: str) -> Call:
        """How the model asks this agent to replace a line of a file that it has read."""

    def read(self, path: Path) -> Call:
        """How the model asks this agent to read a file."""

    def run(self, command: str) -> Call:
        """How the model asks this agent to run a shell command."""

    def effort(self, request: Request) -> str | None:
        """The level that a request carries."""
