"""What an ACP error means. Most agents use only its code for a missing login."""

import re

from midturn.agents.acp.options import said
from midturn.agents.acp.schema import AUTH_REQUIRED, OVERLOADED, QUOTA_EXCEEDED
from midturn.agents.outside.profile import Profile
from midturn.core.errors import AgentError, FailureKind
from midturn.process.frames import RpcError
from midturn.providers.failures import classify

_CODES: dict[object, FailureKind] = {
    AUTH_REQUIRED: "auth",
    QUOTA_EXCEEDED: "quota",
    OVERLOADED: "outage",
}
_STATUS = r"(?i)(?:: |^|status(?: code)?:? |HTTP )([45]\d\d)\b"
# Agents pass on a model API's words, and mostly drop its status and codes.
_WORDS: dict[FailureKind, str] = {
    "quota": r"quota|rate.?limit|usage (limit|exceeded)|too many requests|credit balance",
    "auth": r"api.key|unauthori[sz]ed|authenticat|not logged in",
    "outage": r"overloaded|unavailable|server (had an )?error|connection error|cannot connect"
    r"|ECONN|fetch failed|timed? ?out",
}
# No retry mends these. Gemini's API words a limit for the minute alike, and says when to retry.
_SPENT = (
    r"(?is)^(?!.*retry in).*(exceeded your current quota|usage (limit|exceeded)|credit balance)"
)


def is_spent(failure: AgentError) -> bool:
    return failure.kind == "quota" and bool(re.search(_SPENT, str(failure)))


def failure_of(error: RpcError, profile: Profile) -> AgentError:
    text = " ".join(said(error).split())
    return profile.failure(text, _kind(error, text))


def _kind(error: RpcError, text: str) -> FailureKind:
    if error.code in _CODES:
        return _CODES[error.code]
    status = int(found[1]) if (found := re.search(_STATUS, text)) else 0
    if isinstance(error.code, int) and 400 <= error.code < 600:
        status = error.code
    kind = classify({"message": text, "data": error.data}, status).kind
    if status or kind != "outage":  # which is its verdict on anything that it does not know
        return kind
    return next((k for k, words in _WORDS.items() if re.search(words, text, re.I)), "agent")
