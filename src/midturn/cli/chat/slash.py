"""The chat's own /commands. Each may give back text for the input."""

import re
import shlex
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from msgspec import Struct

from midturn.cli.chat.attachments import split_prompt
from midturn.cli.chat.chat import Chat
from midturn.cli.display.receipts import aftermath, policy_lines
from midturn.cli.display.status import status_lines
from midturn.cli.display.text import described, lines_of, one_line, paint
from midturn.cli.inputs.changes import Changes, moment_of
from midturn.cli.inputs.prompts import unknown_command
from midturn.core.context import message_of
from midturn.core.entries import labelled
from midturn.core.errors import InvalidInput
from midturn.core.messages import UserMessage

KEYS = {
    "Enter": "send; steer a running turn",
    "Alt-Enter, Ctrl-Q": "queue a follow-up",
    "Ctrl-J, \\ Enter": "new line",
    "Esc": "abort",
    "Ctrl-P, Alt-P": "next, previous model",
    "Ctrl-T, Alt-T": "next, previous effort",
    "Shift-Tab": "step through permissions",
    "Ctrl-O": "unfold output",
    "Up, Ctrl-R": "earlier inputs",
    "Ctrl-G": "write in $EDITOR",
    "Ctrl-C": "clear the input, or abort",
    "Ctrl-D": "leave",
    "@file": "attach a file or an image",
    "!command": "run it, and tell the agent",
}
_FLAG = re.compile(r"(?<!\S)--(?:at[ =]+(\S+)|(save-default|dry-run|strict)(?!\S))")
_BEFORE_A_KEY = re.compile(r"\s+(?=[\w.]+=)")
_TOOL_SETS = {"all": "", "none": "[]"}


class Command(Struct, frozen=True):
    about: str
    run: Callable[[Chat, str], Awaitable[str | None]]
    picks: bool = False  # without an argument, it offers the choices
    ordered: bool = True  # it waits for what was sent before it


async def run_added(name: str, chat: Chat, arguments: str) -> None:
    """A prompt template, or an extension's command."""
    session = await chat.session()
    if name not in (added := (await session.choices()).commands):
        raise unknown_command(name, [*COMMANDS, *added])
    if shown := await session.command(name, arguments):
        chat.terminal.print(lines_of(shown))


async def _set(key: str | None, chat: Chat, arguments: str) -> None:
    how: dict[str, Any] = {}
    for at, switch in _FLAG.findall(arguments):
        how |= {"at": moment_of(at)} if at else {switch.replace("-", "_"): True}
    if not (value := _FLAG.sub("", arguments).strip()):
        raise InvalidInput("a value is missing")
    if key == "tools":
        value = _TOOL_SETS.get(value.lower(), ",".join(value.split()))
    changes = Changes.parse(_BEFORE_A_KEY.split(f"{key}={value}") if key else _words(value))
    receipt = await chat.change(changes.apply(await chat.session(), **how))
    chat.terminal.print([*policy_lines(changes.policy), *aftermath(receipt, how)])


async def _tree(chat: Chat, arguments: str) -> str | None:
    reference = arguments.replace("--summarize", "").strip()
    session = await chat.session()
    await session.navigate(reference, summarize=reference != arguments)
    said = await _prompt_at(chat, reference)
    await chat.enter(session)
    return said


async def _fork(chat: Chat, reference: str) -> str | None:
    chat.require_free_to_leave()
    copy = await (await chat.session()).fork(reference or None)
    said = await _prompt_at(chat, reference) if reference else None
    await chat.enter(copy)
    _tell(chat, "This is a fork; /resume goes back.")
    return said


async def _compact(chat: Chat, instructions: str) -> None:
    await (await chat.session()).compact(instructions or None)


async def _reload(chat: Chat, _: str) -> None:
    notices = await (await chat.session()).reload()
    _tell(chat, "Settings, resources and extensions were read again.")
    for notice in notices:
        chat.terminal.remark("note", notice)


async def _resume(chat: Chat, reference: str) -> None:
    chat.require_free_to_leave()
    await chat.enter(await chat.runtime.resume(reference))


async def _new(chat: Chat, name: str) -> None:
    chat.require_free_to_leave()
    status = chat.status
    config = status.config.pick(status.config.all_keys())
    session = await chat.runtime.create(
        status.cwd, name=name or None, policy=status.policy, **config
    )
    await chat.enter(session, made=True)


async def _name(chat: Chat, name: str) -> None:
    if not name:
        raise InvalidInput("give the name: /name NAME")
    await (await chat.session()).rename(name)
    _tell(chat, f"This session is now {name}.")


async def _status(chat: Chat, _: str) -> None:
    chat.terminal.print(
        status_lines(await chat.runtime.status(chat.status.id), chat.terminal.columns)
    )


async def _help(chat: Chat, _: str) -> None:
    added = (await (await chat.session()).choices()).commands
    commands = {name: command.about for name, command in COMMANDS.items()}
    for rows in (KEYS, {f"/{name}": about for name, about in (added | commands).items()}):
        cells = [(paint(one_line(name), "cyan"), about) for name, about in rows.items()]
        chat.terminal.print(described(cells, chat.terminal.columns))
    _tell(chat, "A change also takes --at now, --at next-turn, --save-default and --dry-run.")


async def _quit(chat: Chat, _: str) -> None:
    chat.quit()


async def _prompt_at(chat: Chat, reference: str) -> str | None:
    """Going to a user's message goes to just before it, so it comes back to be said anew."""
    entries = await (await chat.session()).entries()
    starts = filter(None, (reference, labelled(entries, reference)))
    meant = (entry for start in starts for entry in entries if entry.id.startswith(start))
    said = next(map(message_of, meant), None)
    return split_prompt(said.text)[0] if isinstance(said, UserMessage) else None


def _tell(chat: Chat, text: str) -> None:
    chat.terminal.print([paint(one_line(text), "dim")])


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InvalidInput(str(error).lower()) from None


def _setter(key: str | None, about: str) -> Command:
    may_tighten = key not in ("model", "effort", "agent")  # and so waits behind nothing
    return Command(about, partial(_set, key), picks=True, ordered=not may_tighten)


COMMANDS = {
    "model": _setter("model", "change the model"),
    "effort": _setter("effort", "change how hard it thinks"),
    "permission": _setter("permission", "change what it may do"),
    "agent": _setter("agent", "hand over to another agent"),
    "preset": _setter("preset", "apply a preset"),
    "tools": _setter("tools", "choose the active tools"),
    "set": _setter(None, "change any KEY=VALUE"),
    "tree": Command("go on from another message", _tree, picks=True),
    "fork": Command("go on in a copy", _fork),
    "compact": Command("summarize the older part", _compact),
    "reload": Command("read the settings again", _reload),
    "resume": Command("go to another session", _resume, picks=True),
    "new": Command("start afresh, with this config", _new),
    "name": Command("name this session", _name),
    "status": Command("show config, context and cost", _status, ordered=False),
    "help": Command("list keys and commands", _help, ordered=False),
    "quit": Command("leave", _quit, ordered=False),
}
ALIASES = {"exit": "quit", "clear": "new", "rename": "name", "permissions": "permission"}
