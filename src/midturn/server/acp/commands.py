"""Slash commands: midturn's own, then a session's extension commands and templates."""

import re

from midturn.core.receipts import Receipt
from midturn.core.wording import dollars, outcomes, receipt_remarks, transition
from midturn.process.frames import Json
from midturn.server.acp.options import KEYS
from midturn.session.interface import Session

# Each with its description and its hint.
OWN = {
    "agent": ("Hand the conversation to another agent", "NAME [now]"),
    "model": ("Change the model", "MODEL [now]"),
    "effort": ("Change the effort", "LEVEL [now]"),
    "permission": ("Change the permission", "MODE [now]"),
    "preset": ("Apply a preset from the settings", "NAME [now]"),
    "tools": ("Choose the active tools", "A,B or all"),
    "status": ("Show what is requested, running and spent", None),
    "compact": ("Summarize the older part of the conversation", "what to keep"),
    "reload": ("Read settings, resources and extensions again", None),
}
_COMMAND = re.compile(r"/(\S+)\s*(.*)", re.DOTALL)


async def available(session: Session) -> list[Json]:
    theirs = {
        name: (text, "arguments") for name, text in (await session.choices()).commands.items()
    }
    return [
        {"name": name, "description": text, "input": hint and {"hint": hint}}
        for name, (text, hint) in (OWN | theirs | OWN).items()
    ]


async def parse(session: Session, text: str) -> tuple[str, str] | None:
    """The command and its arguments. Any other text, such as `/tmp is full`, is a prompt."""
    found = _COMMAND.match(text)
    if found and (found[1] in OWN or found[1] in (await session.choices()).commands):
        return found[1], found[2].strip()
    return None


async def run(session: Session, name: str, arguments: str) -> list[str]:
    """The lines to show."""
    if name not in OWN:
        return (await session.command(name, arguments) or "").splitlines()
    if name == "compact":
        await session.compact(arguments or None)
        return []  # its event says so
    if name == "reload":
        return ["reloaded", *await session.reload()]
    if name == "status" or not arguments:
        return await _status(session, name)
    value = arguments.removesuffix(" now")
    patch = {name: None if (name, value) == ("tools", "all") else value}
    return receipt_lines(await session.reconfigure(patch, at="now" if value != arguments else None))


def receipt_lines(receipt: Receipt) -> list[str]:
    remarks = receipt_remarks(receipt, at_now="cancelling the turn")
    return [str(line) for line in (*outcomes(receipt), *remarks)]


async def _status(session: Session, name: str) -> list[str]:
    status, choices = await session.status(), await session.choices()
    if name == "preset":
        return [f"presets: {', '.join(choices.presets) or 'none'}"]
    if name == "tools":
        active = choices.tools if status.config.tools is None else status.config.tools
        return [f"tools: {', '.join(active) or 'none'}"]
    if name != "status":
        return [f"{name}: {transition(status, name)}"]
    lines = [f"{key}: {transition(status, key)}" for key in KEYS]
    return [*lines, f"session {status.id}, {dollars(status.cost)}"]
