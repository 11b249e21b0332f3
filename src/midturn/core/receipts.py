"""The answer to a change: what became of each key, and when it is in force."""

from typing import Any, Literal, Self, get_args

from msgspec import Struct

from midturn.core.config import When

Bucket = Literal["applied", "deferred", "unsupported", "failed"]
BUCKETS: tuple[Bucket, ...] = get_args(Bucket)


class Setting(Struct, frozen=True, omit_defaults=True):
    requested: Any
    effective: Any
    when: When | None = None  # the latest moment by which `effective` is in force
    reason: str | None = None


class Preview(Struct, frozen=True):
    """What a switch would do to the conversation. Token counts are estimates."""

    tokens: int
    context_window: int | None
    fits: bool
    thinking_left_out: int
    images_left_out: int
    lost_cache_cost: float | None  # US dollars; None when the prices are not known


class Receipt(Struct, frozen=True, kw_only=True):
    revision: int
    applied: list[str] = []
    deferred: list[str] = []
    unsupported: list[str] = []
    failed: list[str] = []
    interrupted: bool = False
    settings: dict[str, Setting] = {}
    running: list[str] = []  # after a tightening: what had started, and has not ended
    notices: list[str] = []
    preview: Preview | None = None  # only for a dry run

    @property
    def ok(self) -> bool:
        return not (self.failed or self.unsupported)

    def bucket_of(self, key: str) -> Bucket:
        return next(bucket for bucket in BUCKETS if key in getattr(self, bucket))

    @classmethod
    def of(cls, revision: int, keys: dict[str, tuple[Bucket, Setting]]) -> Self:
        receipt = cls(revision=revision)
        for key, (bucket, setting) in keys.items():
            getattr(receipt, bucket).append(key)
            receipt.settings[key] = setting
        return receipt
