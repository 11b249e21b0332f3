"""Codex's words for efforts, input, usage and errors."""

import json
import re
import time
from collections.abc import Mapping

from midturn.agents.outside.profile import Profile
from midturn.core.errors import AgentError, FailureKind
from midturn.core.messages import Content, Text, Usage
from midturn.process.frames import Json
from midturn.providers.apis.wire import data_url

MAX_INPUT = 1 << 20  # characters that a turn may start with

_KINDS: dict[str, FailureKind] = {
    "usageLimitExceeded": "quota",
    "apiKeySpendLimitExceeded": "quota",
    "projectSpendLimitExceeded": "quota",
    "organizationSpendLimitExceeded": "quota",
    "rateLimitExceeded": "outage",
    "serverOverloaded": "outage",
    "internalServerError": "outage",
    "flexUnavailable": "outage",
    "policyCapacityUnavailable": "outage",
    "httpConnectionFailed": "outage",
    "responseStreamConnectionFailed": "outage",
    "responseStreamDisconnected": "outage",
    "responseTooManyFailedAttempts": "outage",
    "contextWindowExceeded": "overflow",
    "unauthorized": "auth",
    "badRequest": "invalid",
    "modelNotFound": "invalid",
    "cyberPolicy": "invalid",
    "bioPolicy": "invalid",
}
_STATUSES: dict[int, FailureKind] = {
    400: "invalid",
    401: "auth",
    402: "quota",
    403: "auth",
    404: "invalid",
    413: "overflow",
}
# What it files under "other".
_WORDINGS: dict[str, FailureKind] = {
    "^stream disconnected|^request timed out": "outage",
    "invalid_request_error": "invalid",
}


def flags(config: Mapping[str, object]) -> list[str]:
    """Arguments that override Codex's config. Tables merge with the user's."""
    return [word for key, value in config.items() for word in ("-c", f"{key}={_toml(value)}")]


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(each)}" for key, each in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def effort_for(effort: str | None) -> str | None:
    return "none" if effort == "off" else effort


def effort_from(level: str | None) -> str | None:
    return "off" if level == "none" else level


def input_of(content: Content) -> list[Json]:
    return [
        {"type": "text", "text": block.text}
        if isinstance(block, Text)
        else {"type": "image", "url": data_url(block)}
        for block in content
    ]


def usage_from(counts: Json) -> Usage:
    read, written = counts["cachedInputTokens"], counts.get("cacheWriteInputTokens") or 0
    return Usage(
        input=max(counts["inputTokens"] - read - written, 0),
        output=counts["outputTokens"],
        cache_read=read,
        cache_write=written,
        reasoning=counts["reasoningOutputTokens"],
    )


class Limits:
    """The account's windows of usage. An update has only some of them."""

    def __init__(self) -> None:
        self._windows: dict[tuple[str | None, str], Json] = {}

    def update(self, limits: Json) -> None:
        for name in filter(limits.get, ("primary", "secondary")):
            self._windows[limits.get("limitId"), name] = limits[name]

    def resets_at(self) -> float | None:
        """When the last of the spent windows opens again."""
        resets = (w.get("resetsAt") or 0 for w in self._windows.values() if w["usedPercent"] >= 100)
        return max((at for at in resets if at > time.time()), default=None)


def error_of(turn: Json) -> Json | None:
    """Why a turn did not complete, which Codex need not say."""
    if turn["status"] == "completed":
        return None
    error: Json = turn.get("error") or {"message": f"its turn ended as {turn['status']}"}
    return error


def failure_of(error: Json, resets_at: float | None, profile: Profile) -> AgentError:
    said, info = error["message"], error.get("codexErrorInfo")
    cause, details = next(iter(info.items()), ("", {})) if isinstance(info, dict) else (info, {})
    status = details.get("httpStatusCode", 0) if isinstance(details, dict) else 0
    kind = _STATUSES.get(status) or _KINDS.get(str(cause))
    kind = kind or next((k for words, k in _WORDINGS.items() if re.search(words, said)), "agent")
    return profile.failure(said, kind, resets_at)
