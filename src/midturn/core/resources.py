"""What a host gives the native agent beside its config. None of it is stored."""

import re
from functools import lru_cache
from typing import Any

from msgspec import Struct

MAX_TOOL_NAME = 64


class Instructions(Struct, frozen=True):
    """One AGENTS.md."""

    path: str
    text: str


class Skill(Struct, frozen=True):
    """A SKILL.md. The model is told of it, and reads it when it needs to."""

    name: str
    description: str
    path: str


class Template(Struct, frozen=True):
    """A prompt that `/name arguments` expands to."""

    name: str
    text: str
    description: str = ""


class Resources(Struct, frozen=True, kw_only=True):
    system_prompt: str | None = None  # replaces the built-in opening
    instructions: tuple[Instructions, ...] = ()
    skills: tuple[Skill, ...] = ()
    templates: tuple[Template, ...] = ()


class StreamOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    max_tokens: int | None = None  # None: the model's own limit
    temperature: float | None = None
    headers: dict[str, str] = {}
    max_retries: int = 4
    max_retry_delay: float = 60  # a provider that asks for longer has run out of quota
    idle_timeout: float = 300  # seconds without a byte before a request counts as broken
    cache: bool = True


class ToolSpec(Struct, frozen=True):
    """A tool as a model is told of it."""

    name: str
    description: str
    parameters: dict[str, Any]  # JSON Schema


@lru_cache(maxsize=1024)
def legal_name(name: str) -> str:
    """A tool's name in a form that every model API takes. Different names stay different."""
    legal = re.sub(r"[^A-Za-z0-9_-]|^(?![A-Za-z_])", "_", name)
    if legal == name and len(name) <= MAX_TOOL_NAME:
        return name
    from zlib import crc32

    return f"{legal[: MAX_TOOL_NAME - 9]}_{crc32(name.encode(errors='replace')):08x}"
