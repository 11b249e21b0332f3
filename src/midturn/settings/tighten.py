"""Keeps a project's settings from widening what the user allows."""

from collections.abc import Iterator

from midturn.core.permission import Permission, widens
from midturn.settings.parse import Table
from midturn.settings.schema import McpSettings, Preset, Settings


def only_tightening(project: Table, user: Settings) -> list[str]:
    """Take out of `project` whatever would widen, and give the names of those keys."""
    removed = []
    for name, table, key in _widenings(project, user):
        del table[key]
        removed.append(f"{name}.{key}")
    if "secrets" in (sandbox := project.get("sandbox", {})):
        sandbox["secrets"] = list(dict.fromkeys([*user.sandbox.secrets, *sandbox["secrets"]]))
    return removed


def _widenings(project: Table, user: Settings) -> Iterator[tuple[str, Table, str]]:
    limit = user.defaults.permission

    def of_preset(name: str) -> Permission:
        return user.presets.get(name, Preset()).permission or limit

    defaults = project.get("defaults", {})
    if widens(limit, defaults.get("permission", limit)):
        yield "defaults", defaults, "permission"
    for key in ("after_plan", "cost_preset"):  # they could name a wide preset of the user's
        chosen = defaults.get(key)
        if chosen and chosen != getattr(user.defaults, key) and widens(limit, of_preset(chosen)):
            yield "defaults", defaults, key

    for name, preset in project.get("presets", {}).items():
        if widens(of_preset(name), preset.get("permission", "read-only")):
            yield f"presets.{name}", preset, "permission"

    for name, agent in project.get("agents", {}).items():
        brought = "command" in agent and name not in user.agents
        if "modes" in agent and not brought:
            yield f"agents.{name}", agent, "modes"

    for name, server in project.get("mcp", {}).items():
        allowed, wanted = user.mcp.get(name, McpSettings()).safe, server.get("safe")
        if wanted and allowed is not True and (wanted is True or set(wanted) - set(allowed or ())):
            yield f"mcp.{name}", server, "safe"

    sandbox = project.get("sandbox", {})
    for key in ("env", "writable"):
        if set(sandbox.get(key, ())) - set(getattr(user.sandbox, key)):
            yield "sandbox", sandbox, key
