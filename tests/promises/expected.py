"""What a session must do, worked out from its receipts alone, beside what a request shows."""

import re

from msgspec.structs import replace

from midturn.core.config import EFFORTS, Config
from midturn.testing.catalogue import PROVIDERS

# The ladder and the models are written out again, so that a fault in midturn's own would show.
RANKS = {"read-only": 0, "ask": 1, "workspace": 2, "auto": 2, "full": 3}
UNASKED = {"look": set(RANKS), "write": {"workspace", "auto", "full"}, "reach": {"full"}}
IF_APPROVED = {"look": set(), "write": {"ask"}, "reach": {"ask", "workspace"}}
TOOLS = tuple(UNASKED)
OFFERED = {"alpha": set(EFFORTS) - {"minimal"}, "beta": {"low", "medium", "high"}, "plain": {"off"}}
LACKS = {"gem": {"max"}}
MODELS = [f"{provider}/{model}" for provider in PROVIDERS.values() for model in OFFERED]


def effort_of(config):
    provider, _, model = config.model.partition("/")
    offered = sorted(map(EFFORTS.index, OFFERED[model] - LACKS.get(provider, set())))
    return EFFORTS[next((i for i in offered if i >= EFFORTS.index(config.effort)), offered[-1])]


def in_force(config):
    return replace(config, effort=effort_of(config))


def on_the_way(old, new):
    """An outside agent gets a tightening before the other keys, and a widening after them."""
    if old.agent != new.agent or new.agent == "native":
        return []
    if RANKS[new.permission] < RANKS[old.permission]:
        return [replace(old, permission=new.permission)]
    if RANKS[new.permission] > RANKS[old.permission]:
        return [replace(new, permission=old.permission)]
    return []


def allows(config, tool, approved):
    """Whether a call may start under `config`."""
    offered = config.tools is None or tool in config.tools
    asked = approved and config.permission in IF_APPROVED[tool]
    return offered and (config.permission in UNASKED[tool] or asked)


def shows(request, config):
    """Whether `request` was made under `config`, and under no part of another."""
    said = [request.system, *(message.text for message in request.messages)]
    agent, permission, mood = "native", None, "None"
    if own := re.search(r"Keeper (\S+) (\S+) (\w+)\.", request.system):
        agent, permission, mood = own.groups()
    else:
        permission = re.findall(r"The permission is (?:now )?([a-z-]+):", "\n".join(said))[-1]
    active = set(TOOLS if config.tools is None else config.tools)
    # Anthropic's cached prefix keeps a tool that is switched off; the gate refuses it.
    tools = (
        active <= set(request.tools) if request.api == "anthropic" else active == set(request.tools)
    )
    return (
        tools
        and (request.effort or "off") == effort_of(config)
        and (agent, f"{PROVIDERS[request.api]}/{request.model}") == (config.agent, config.model)
        and (permission, mood) == (config.permission, str(config.get("options.mood")))
    )


class Expected:
    def __init__(self, config):
        self.config = config  # as requested
        self.active = config  # what the next request must use
        self._left = {}  # each agent's config, as it was left

    def hear(self, patch, at, receipt, raced_the_end):
        """Check a receipt by itself, and take it at its word."""
        buckets = receipt.applied + receipt.deferred + receipt.unsupported + receipt.failed
        assert sorted(buckets) == sorted(patch) == sorted(receipt.settings)
        stored = {key: patch[key] for key in receipt.applied + receipt.deferred}
        base = self.config
        if (agent := stored.get("agent", base.agent)) != base.agent:
            last = self._left.get(agent, Config(agent))
            base = replace(last, effort=base.effort, permission=base.permission)
        self._become(base.updated(stored))

        due = {key: stored[key] for key in stored if receipt.settings[key].when != "next_turn"}
        if RANKS[stored.get("permission", "full")] < RANKS[self.active.permission]:
            assert receipt.settings["permission"].when in ("now", "next_start"), receipt
            due["permission"] = stored["permission"]
        switched = "agent" in stored and at == "now"
        self.active = self.config if switched else self.active.updated(due)
        for key in stored:
            sources = [self.active if key in receipt.applied else self.config]
            if raced_the_end:  # of the turn, which brings into force what was held
                sources.append(self.config)
            true = [in_force(source).get(key) for source in sources]
            assert receipt.settings[key].effective in true, (key, receipt)

    def land_on(self, branch):
        """A branch brings back its config, but never a wider permission."""
        narrower = min(branch.permission, self.config.permission, key=RANKS.get)
        self._become(replace(branch, permission=narrower))
        self.rest()

    def rest(self):
        self.active = self.config

    def _become(self, config):
        if config.agent != self.config.agent:
            self._left[self.config.agent] = self.config
        self.config = config
