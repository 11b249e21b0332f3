"""How a session behaves by itself. Unlike its config, this is not part of the tree."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Release = Literal["one-at-a-time", "all"]
Seconds = Annotated[float, Meta(ge=0, le=7 * 86400)]
Tokens = Annotated[int, Meta(ge=0, le=10**9)]


class Policy(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    steering: Release = "one-at-a-time"
    follow_up: Release = "one-at-a-time"
    models: tuple[str, ...] = ()  # what cycling visits: globs, each with an optional `:effort`
    fallback: tuple[str, ...] = ()  # models, agents, or agent:model
    fallback_cooldown: Seconds = 300
    wait_for_quota: Seconds = 0  # the longest wait for a spent quota to reset
    cost_limit: Annotated[float, Meta(gt=0)] | None = None  # US dollars
    cost_preset: str | None = None  # applied at the limit, in place of stopping
    after_plan: str | None = None  # the preset that approving a plan applies
    auto_compact: bool = True
    reserve_tokens: Tokens = 16_384  # compact when less than this is left of the window
    keep_tokens: Tokens = 20_000  # how much of the newest history compaction leaves as it is
