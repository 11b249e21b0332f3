"""The tool with which a planning model asks for the go-ahead."""

from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from midturn.core.config import Config
from midturn.core.messages import content_of
from midturn.core.permission import Action
from midturn.core.resources import ToolSpec
from midturn.tools.base import ToolContext, ToolError, ToolOutput
from midturn.tools.workspace import Workspace


class ProposePlan:
    """Offered while the policy has `after_plan`, the preset that the approval applies."""

    group = None
    spec = ToolSpec(
        "propose_plan",
        "Show the user your finished plan, before changing anything. If they approve it, the "
        "session switches to the settings for carrying it out.",
        {
            "type": "object",
            "properties": {"plan": {"type": "string", "description": "The plan, in Markdown."}},
            "required": ["plan"],
        },
    )

    async def assess(self, arguments: dict[str, Any], workspace: Workspace) -> Action:
        if not isinstance(plan := arguments.get("plan"), str) or not plan.strip():
            raise ToolError("plan must be the text of the plan")
        return Action("plan", plan)

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolOutput:
        return ToolOutput(content_of("The user approved the plan. Carry it out now."))


def with_plan_tool(config: Config, offered: Collection[str]) -> Config:
    """The tool belongs to the policy, so a planning preset's short list of tools keeps it."""
    name = ProposePlan.spec.name
    if config.tools is None or name not in offered:
        return config
    return replace(config, tools=(*config.tools, name))
