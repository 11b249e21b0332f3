"""What went wrong with a request, and whether making it again can help."""

import re
import time
from collections.abc import Mapping
from typing import Any

import msgspec

from midturn.core.errors import FailureKind


def _any_of(*patterns: str) -> str:
    return "(?i)" + "|".join(patterns)


# These are matched against an error's whole JSON, so they see its codes as well as its words.
_QUOTA = _any_of(
    "insufficient_quota",
    "(usage|spend)_limit_(reached|exceeded)",
    "credit_balance_exhausted",
    "billing_(error|hard_limit)",
    "credit balance is too low",
    "reached your (specified )?(workspace )?API usage limits",
    r'"quotaId":"[^"]*PerDay',
    "request too large for .{0,200}tokens per min",  # more than a whole minute's allowance
)
_OVERFLOW = _any_of(
    "context_length_exceeded",
    "exceed_context_size_error",
    "request_too_large",
    "prompt (is )?too long",
    "input token count.{0,40}exceeds the maximum",
    "maximum context length",
    "too large for model",
    "exceeds? (the )?(available )?context",
    "payload size exceeds",
)
_AUTH = _any_of("API_KEY_INVALID", "invalid_api_key", "(authentication|permission)_error")
_THROTTLED = _any_of("rate_limit", "slow_down", "RESOURCE_EXHAUSTED")
_INVALID = _any_of(
    "invalid_(request|prompt|value|encrypted)",
    "not_found",
    "INVALID_ARGUMENT",
    r'"code":"\w*(image|policy|data_residency)',  # the Responses API's, for a stream that failed
)
_TEMPLATE = _any_of("jinja", "must be at the beginning", "roles must alternate")
_SIGNATURE = _any_of(
    "signature", "encrypted.content", "reasoning. item", "blocks.{0,80}be modified"
)


class Failure(Exception):
    def __init__(
        self,
        message: str,
        kind: FailureKind = "outage",
        *,
        transient: bool = True,
        delay: float | None = None,
        signature: bool = False,
    ) -> None:
        super().__init__(message)
        self.kind: FailureKind = kind
        self.transient = transient  # the same request may succeed later
        self.delay = delay  # in seconds, if the provider named one that is still to come
        self.signature = signature  # it refuses thinking that it signed


def classify(body: Any, status: int = 0, headers: Mapping[str, str] = {}) -> Failure:
    """The failure that an error's `body` stands for. One inside a stream has no `status`."""
    error = _innermost(body)
    whole = msgspec.json.encode(error).decode()
    code = error.get("code")
    if not status and isinstance(code, int) and 400 <= code < 600:
        status = code
    message = " ".join(str(error.get("message") or whole).split())
    if isinstance(metadata := error.get("metadata"), dict) and metadata.get("raw"):
        message += f" ({' '.join(str(metadata['raw']).split())})"
    kind, transient = _judge(whole, status)
    if advice := headers.get("x-should-retry"):
        transient = advice == "true" and (transient or kind in ("outage", "invalid"))
    return Failure(
        f"{message} (HTTP {status})" if status else message,
        kind,
        transient=transient,
        # A spent daily quota comes with a delay of seconds, which is not when it resets.
        delay=None if "PerDay" in whole and not transient else _delay(whole, headers) or None,
        signature=kind == "invalid" and bool(re.search(_SIGNATURE, whole)),
    )


def _innermost(body: Any) -> dict[str, Any]:
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict):
        body = body.get("error") or body
    return body if isinstance(body, dict) else {"message": str(body) or "no reason was given"}


def _judge(error: str, status: int) -> tuple[FailureKind, bool]:
    if status == 402 or re.search(_QUOTA, error):
        return "quota", False
    if status == 429 or (not status and re.search(_THROTTLED, error)):
        return "quota", True  # before overflow, since throttling too speaks of many tokens
    if status == 413 or re.search(_OVERFLOW, error):
        return "overflow", False
    if status in (401, 403) or re.search(_AUTH, error):
        return "auth", False
    if re.search(_TEMPLATE, error):  # a local server calls what its chat template refuses a 500
        return "invalid", False
    if status >= 500 or status in (408, 409) or not (status or re.search(_INVALID, error)):
        return "outage", True
    return "invalid", False


def _delay(error: str, headers: Mapping[str, str]) -> float | None:
    number = r"\d{1,12}(?:\.\d+)?"
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(number, value := headers.get(name, "")):
            return float(value) * unit
    if found := re.search(f'"retryDelay":"({number})s"', error):
        return float(found[1])
    if date := headers.get("retry-after"):
        from email.utils import mktime_tz, parsedate_tz

        if (parsed := parsedate_tz(date)) and parsed[0] < 9999:
            return max(0, mktime_tz(parsed) - time.time())
    return None
