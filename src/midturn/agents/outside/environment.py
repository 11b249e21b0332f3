"""The environment that an agent's program gets."""

import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

OURS = "MIDTURN_*"
API_KEYS = ("*_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "HF_TOKEN")
_REFERENCE = re.compile(r"\$\{(\w+)\}")


def inherited(
    environ: Mapping[str, str], *, own_keys: Collection[str], keys: Collection[str] = ()
) -> dict[str, str]:
    """The user's variables, less midturn's, and less every API key but `own_keys`."""
    keys = (*API_KEYS, *keys)
    return {
        name: value
        for name, value in environ.items()
        if not fnmatchcase(name, OURS) and (matches(name, own_keys) or not matches(name, keys))
    }


def expanded(env: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    """`env` with each `${NAME}` filled in, so that a key need not be written into the settings."""
    return {
        name: _REFERENCE.sub(lambda found: environ.get(found[1], ""), value)
        for name, value in env.items()
    }


def matches(name: str, globs: Collection[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)
