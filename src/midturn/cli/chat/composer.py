"""The input, and what becomes of what is typed into it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Literal

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document

from midturn.cli.chat.approvals import BARE_ANSWERS
from midturn.cli.chat.attachments import split_prompt, with_attachments
from midturn.cli.chat.chat import Chat
from midturn.cli.chat.dial import Dial
from midturn.cli.chat.discovery import Discovery
from midturn.cli.chat.history import InputHistory
from midturn.cli.chat.menu import Menu
from midturn.cli.chat.slash import ALIASES, COMMANDS, Command, run_added
from midturn.cli.display.text import one_line, paint
from midturn.cli.inputs.answers import Answer, read_answer
from midturn.cli.inputs.prompts import COMMAND
from midturn.core.errors import MidturnError
from midturn.core.events import ApprovalRequested
from midturn.core.messages import well_formed
from midturn.core.permission import Permission
from midturn.session.interface import Mode
from midturn.session.tasks import kept

Work = Callable[[], Awaitable[str | None]]  # it may give back text for the input


class Composer:
    def __init__(self, chat: Chat) -> None:
        self.chat = chat
        self.buffer = Buffer(
            history=InputHistory(), on_text_changed=self._edited, tempfile_suffix=".md"
        )
        self._discovery = Discovery(chat)
        self.menu = Menu(self.buffer, chat.terminal, self._discovery.offer)
        self.dial = Dial(self._set_permission)
        self.hint = ""  # until the next key
        self._was_empty = True
        self._begun_under: ApprovalRequested | None = None  # when the first character was typed
        self._ahead: set[asyncio.Task[None]] = set()  # what the next input must wait for
        self._shells: set[asyncio.Task[None]] = set()
        self._aborts = 0

    @property
    def busy(self) -> bool:
        return self.chat.status.phase != "idle" or bool(self._shells or self._ahead)

    def submit(self, mode: Mode) -> None:
        text = well_formed(self.buffer.text).rstrip()
        if text.strip() in ("", "/", "!") or self._answer(text):
            return
        found = COMMAND.fullmatch(f"/{text}" if text in ("exit", "quit") else text)
        name, arguments = (found[1], (found[2] or "").strip()) if found else ("", "")
        name = ALIASES.get(name.lower(), name)
        command = COMMANDS.get(name.lower()) or Command("", partial(run_added, name))
        if command.picks and not arguments:
            self.buffer.document = Document(f"/{name} ")
            self.menu.search()
            return
        self.clear(remember=True)
        if found:
            work = partial(command.run, self.chat, arguments)
            self._start(f"/{name}", work, text, ordered=command.ordered)
        elif text.startswith("!"):
            task = self.chat.do(f"$ {text[1:]}", self._shell(text[1:].strip()))
            kept(task, self._shells)
        else:
            self._start("sending", partial(self._prompt, text, mode), text)

    def cycle(self, key: Literal["model", "effort"], *, backward: bool = False) -> None:
        async def work() -> None:
            session = await self.chat.session()
            if not await self.chat.change(session.cycle(key, backward=backward)):
                self.hint = f"There is no other {key} to step to."

        self._start(f"changing the {key}", work)

    def abort(self) -> None:
        async def work() -> None:
            for text in reversed(await (await self.chat.session()).abort()):
                self.give_back(split_prompt(text)[0])

        self._aborts += 1
        for shell in self._shells:
            shell.cancel()
        self.chat.do("aborting", work())

    def clear(self, *, remember: bool = False) -> None:
        self.buffer.reset(append_to_history=remember)
        self._edited(self.buffer)

    def give_back(self, text: str) -> None:
        """Put `text` before whatever has been typed since."""
        self.buffer.document = Document("\n\n".join(filter(None, (text, self.buffer.text))))
        self._begun_under = None
        self.menu.close()

    def _edited(self, buffer: Buffer) -> None:
        if self._was_empty:
            self._begun_under = self.chat.approvals.asked
        self._was_empty = not buffer.text
        self.dial.leave()
        self.menu.search()

    def _answer(self, text: str) -> bool:
        """Only text that was begun with the question in sight can answer it."""
        approvals, meant = self.chat.approvals, self._begun_under
        if meant and meant is approvals.asked and (answer := read_answer(text, meant)):
            approvals.answering(meant)
            self.chat.do("answering", self._approve(meant, answer))
        elif (meant or approvals.first) and text.strip().lower() in BARE_ANSWERS:
            self.hint = "That answered nothing."
            self.hint += " Read the question, then type it again." if approvals.first else ""
        else:
            return False
        self.clear()
        return True

    async def _approve(self, approval: ApprovalRequested, answer: Answer) -> None:
        await answer.give(await self.chat.session(), approval)

    def _start(self, doing: str, work: Work, typed: str = "", *, ordered: bool = True) -> None:
        """What fails, or is aborted while it waits, comes back to the input."""
        ahead, aborts = set(self._ahead) if ordered else set(), self._aborts

        async def in_turn() -> None:
            if ahead:
                await asyncio.wait(ahead)
            try:
                back = typed if ahead and aborts != self._aborts else await work()
            except MidturnError:
                if not (typed.startswith("/") and "\n" not in typed):  # Up brings a command back
                    self.give_back(typed)
                raise
            finally:
                self._discovery.forget()
                self.menu.refresh()  # it may list another agent's models
            if back:
                self.give_back(back)

        kept(self.chat.do(doing, in_turn()), self._ahead)

    async def _prompt(self, text: str, mode: Mode) -> str | None:
        aborts = self._aborts
        prompt = await asyncio.to_thread(with_attachments, text, self.chat.status.cwd)
        if aborts != self._aborts:
            return text
        for why in prompt.left_out:
            self.chat.terminal.remark("note", f"{why}, so only its name was sent")
        await (await self.chat.session()).prompt(prompt.text, images=prompt.images, mode=mode)
        return None

    async def _shell(self, command: str) -> None:
        transcript = self.chat.transcript
        transcript.own_commands.append(command)
        try:
            transcript.show_result(f"! {command}", await (await self.chat.session()).shell(command))
        except BaseException as error:
            if isinstance(error, asyncio.CancelledError):
                self.chat.terminal.print([paint(f"Stopped: {one_line(command)}", "yellow")])
            with suppress(ValueError):
                transcript.own_commands.remove(command)
            raise

    def _set_permission(self, permission: Permission) -> None:
        work = partial(COMMANDS["permission"].run, self.chat, permission)
        self._start("/permission", work, ordered=False)
