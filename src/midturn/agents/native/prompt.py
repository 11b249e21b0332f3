"""The system prompt. It names no date and no model, so that it outlasts changes of either."""

from pathlib import Path

from midturn.core.messages import well_formed
from midturn.core.permission import MEANINGS, Permission
from midturn.core.resources import Resources
from midturn.core.text import json_of

OPENING = """\
You are a coding agent, working in the user's project with the tools that you are given.

- Read code before you change it, follow its conventions, and change only what the task needs.
- Prefer a tool made for the job to a shell command, and make independent calls together.
- Check your work when you can, and say plainly what you did and what you could not do.
- When a call is refused, do not look for a way around the refusal.
- Be concise, and name files by their paths."""


def system_prompt(resources: Resources, cwd: Path, permission: Permission) -> str:
    sections = [
        OPENING if resources.system_prompt is None else resources.system_prompt,
        f"The working directory is {cwd}.",
        *(
            f"<instructions path={json_of(each.path)}>\n{each.text.strip()}\n</instructions>"
            for each in resources.instructions
        ),
        _skills(resources),
        f"The permission is {permission}: {MEANINGS[permission]}. The model, the permission and "
        "the tools can change as you work; a later <session-change> note overrides what is said "
        "here, and the newest note holds.",
    ]
    return well_formed("\n\n".join(filter(None, sections)))


def _skills(resources: Resources) -> str:
    lines = [f"- {skill.name} ({skill.path}): {skill.description}" for skill in resources.skills]
    heading = "Skills. When a task fits one, read its file first:"
    return "\n".join([heading, *lines]) if lines else ""
