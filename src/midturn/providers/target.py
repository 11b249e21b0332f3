"""One model on one provider, with all that a request to it needs."""

import re

from msgspec import Struct

from midturn.core.messages import Usage
from midturn.core.models import ModelInfo
from midturn.providers.quirks import Quirks

_RELEASE = re.compile(r"(-preview|-exp|[-@]\d{4}-?\d\d-?\d\d|-\d\d-\d{2,4}|-\d{3,4}|:.*)+$")


class Target(Struct, frozen=True, kw_only=True):
    provider: str
    model: str  # as the API takes it
    info: ModelInfo
    api: str
    base_url: str
    key: str | None
    key_envs: tuple[str, ...]
    headers: dict[str, str]
    quirks: Quirks
    origin: str  # signed and encrypted data goes back only to where this is the same

    def __repr__(self) -> str:
        return f"<Target {self.info.id}>"  # without the key

    def cost(self, usage: Usage) -> float:
        if not (prices := self.info.prices):
            return 0
        return (
            usage.input * prices.input
            + usage.output * prices.output
            + usage.cache_read * (prices.cache_read or prices.input)
            + usage.cache_write * (prices.cache_write or prices.input)
        ) / 1e6

    def served_by(self, reported: object) -> str:
        """The id of the model that answered, given the name that the API `reported`."""
        if (
            not (reported and isinstance(reported, str))
            or reported == self.model
            or not self.quirks.reports_model
            or "latest" in self.model  # an alias for whatever the provider likes
            or _family(reported) == _family(self.model)
        ):
            return self.info.id
        return f"{self.provider}/{reported}"


def _family(model: str) -> list[str]:
    """A model's name without its vendor, date and tag, however its words are ordered."""
    name = _RELEASE.sub("", model[:200].lower().rpartition("/")[2])
    words = [word for word in re.split(r"[-._]", name) if word != "0"]
    return sorted(words, key=str.isdigit)
