"""What can be typed next: commands, their arguments, and files."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from midturn.cli.chat import attachments
from midturn.cli.chat.chat import Chat
from midturn.cli.chat.menu import MAX_OPTIONS, Offer, Option, matching
from midturn.cli.chat.slash import COMMANDS
from midturn.cli.display.text import unpainted
from midturn.cli.display.tree import Tree
from midturn.cli.display.words import SHORT_ID, ago
from midturn.cli.inputs.changes import SETTABLE
from midturn.cli.inputs.listing import newest
from midturn.core.config import EFFORTS
from midturn.core.entries import Entry
from midturn.core.errors import NotFound
from midturn.core.models import ModelInfo
from midturn.core.permission import MEANINGS
from midturn.core.wording import amount, value_text
from midturn.session.interface import Choices

T = TypeVar("T")
FRESH_SECONDS = 10
LONGEST_TYPED = 500
_COMMAND = re.compile(r"/([\w:-]*)(?: +(.*))?")
_TREE_ROW = re.compile(" (?=[│├●○])")  # between an entry's id and its drawing
_MENTION = re.compile(r'(?<![^\s(])@(?:"[^"\n]*|[^\s"]*)\Z')


class Discovery:
    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._known: dict[str, tuple[float, asyncio.Future[Any]]] = {}
        self._sources: dict[str, Callable[[], Awaitable[list[Option]]]] = {
            "model": self._models,
            "effort": self._efforts,
            "permission": self._permissions,
            "agent": self._agents,
            "preset": self._presets,
            "tools": self._tools,
            "set": self._keys,
            "tree": self._entries,
            "fork": self._entries,
            "resume": self._sessions,
        }

    def forget(self) -> None:
        self._known = {}

    async def offer(self, before: str) -> Offer:
        """For the input up to the cursor."""
        if mention := _MENTION.search(before, max(len(before) - LONGEST_TYPED, 0)):
            return await self._files(mention[0])
        if not (command := _COMMAND.fullmatch(before)):
            return Offer()
        name, typed = command[1].lower(), command[2]
        if typed is None:
            return matching(before, await self._commands())
        if name not in self._sources:
            return Offer()
        if name in ("tools", "set"):
            typed = re.split(r"[\s,]", typed)[-1]
        if not (options := await self._sources[name]()):
            raise NotFound("there is nothing to choose from")
        offer = matching(typed, options, anywhere=name == "resume")
        if name in ("tree", "fork"):
            return Offer(typed, offer.options[::-1], from_end=True)
        return offer

    async def _once(self, key: str, find: Callable[[], Awaitable[T]]) -> T:
        """The next key pressed neither cancels a search nor starts it again."""
        asked, search = self._known.get(key, (0, None))
        if search is None or (search.done() and time.monotonic() - asked > FRESH_SECONDS):
            search = asyncio.ensure_future(find())
            search.add_done_callback(lambda done: done.cancelled() or done.exception())
            self._known[key] = (time.monotonic(), search)
        found: T = await asyncio.shield(search)
        return found

    async def _choices(self) -> Choices:
        return await self._once("choices", (await self._chat.session()).choices)

    async def _commands(self) -> list[Option]:
        own = [Option(f"/{name}", command.about) for name, command in COMMANDS.items()]
        added = (await self._choices()).commands.items()
        return own + [Option(f"/{name} ", about, final=False) for name, about in added]

    async def _offered(self) -> tuple[ModelInfo, ...]:
        agent = self._chat.status.config.agent
        find = partial(self._chat.runtime.models, agent)
        return (await self._once(f"models of {agent}", find)).models

    async def _models(self) -> list[Option]:
        return [self._option("model", m.id, *_facts(m)) for m in await self._offered()]

    async def _require(self, key: str) -> None:
        """Only a receipt tells whether the session's agent has such a setting."""
        config, session = self._chat.status.config, await self._chat.session()
        trial = partial(session.reconfigure, config.pick([key]), dry_run=True)
        if (receipt := await self._once(f"{key} of {config.agent}", trial)).unsupported:
            raise NotFound(str(receipt.settings[key].reason))

    async def _efforts(self) -> list[Option]:
        await self._require("effort")
        status = self._chat.status
        model = status.config.model or status.effective.model
        levels = next((each.efforts for each in await self._offered() if each.id == model), None)
        if levels == ():
            raise NotFound(f"{model} has no levels of effort")
        return [self._option("effort", level) for level in levels or EFFORTS]

    async def _permissions(self) -> list[Option]:
        return [self._option("permission", *meaning) for meaning in MEANINGS.items()]

    async def _agents(self) -> list[Option]:
        agents = await self._once("agents", self._chat.runtime.agents)
        return [self._option("agent", each.name, each.problem or "") for each in agents]

    async def _presets(self) -> list[Option]:
        return [
            Option(name, " · ".join(value_text(*setting) for setting in values.items()))
            for name, values in (await self._choices()).presets.items()
        ]

    async def _tools(self) -> list[Option]:
        await self._require("tools")
        active, tools = self._chat.status.config.tools, (await self._choices()).tools
        each = [
            Option(name, "on" if active is None or name in active else "off", final=False)
            for name in tools
        ]
        return [*each, Option("all"), Option("none")]

    async def _keys(self) -> list[Option]:
        return [Option(f"{key}=", final=False) for key in SETTABLE]

    async def _sessions(self) -> list[Option]:
        status = self._chat.status
        found = (
            await self._once("sessions", partial(newest, self._chat.runtime, MAX_OPTIONS))
        ).found
        others = sorted((s for s in found if s.id != status.id), key=lambda s: s.cwd != status.cwd)
        return [Option(s.name or s.id[:SHORT_ID], f"{ago(s.updated)} · {s.title}") for s in others]

    async def _entries(self) -> list[Option]:
        """The tree as `midturn log` draws it, from the newest entry back."""

        def draw(entries: list[Entry]) -> list[Option]:
            tree = Tree(self._chat.terminal.columns - 3 + SHORT_ID)
            for entry in entries:
                tree.add(entry)
            rows = tree.lines(self._chat.status.leaf, only_active=False)
            parts = (_TREE_ROW.split(row, maxsplit=1) for row in rows)
            return [Option(unpainted(entry).strip(), label=drawn) for entry, drawn in parts][::-1]

        async def find() -> list[Option]:
            return await asyncio.to_thread(draw, await (await self._chat.session()).entries())

        return await self._once("entries", find)

    async def _files(self, typed: str) -> Offer:
        cwd, wanted = self._chat.status.cwd, typed[1:].removeprefix('"')
        if wanted.startswith(("/", "~/", "./", "../")):
            paths = await asyncio.to_thread(attachments.list_folder, wanted, cwd)
        else:
            paths = await self._once(
                "files", partial(asyncio.to_thread, attachments.list_files, cwd)
            )
        return Offer(typed, await asyncio.to_thread(_file_options, paths, wanted.lower()))

    def _option(self, key: str, value: str, *facts: str) -> Option:
        current = self._chat.status.config.get(key) or self._chat.status.effective.get(key)
        return Option(value, " · ".join(filter(None, ["current" * (value == current), *facts])))


def _facts(model: ModelInfo) -> list[str]:
    window, prices = model.context_window, model.prices
    return [
        f"{amount(window)} context" if window else "",
        f"${prices.input:g} in, ${prices.output:g} out" if prices else "",
    ]


def _file_options(paths: list[str], wanted: str) -> list[Option]:
    """A match in a file's own name comes before one in its folder's."""
    found = [p for p in paths if wanted in p.lower() and not (p[-1] == "/" and p.lower() == wanted)]
    found.sort(key=lambda path: wanted not in path.rstrip("/").rpartition("/")[2].lower())
    return [Option(_inserted(path), label=path, final=False) for path in found[:MAX_OPTIONS]]


def _inserted(path: str) -> str:
    mention = attachments.mention(path)
    return mention.removesuffix('"') if path.endswith("/") else f"{mention} "
