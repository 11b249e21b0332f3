"""The choices under the input. They are looked for beside the typing, never in its way."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from itertools import islice

from msgspec import Struct
from prompt_toolkit.buffer import Buffer

from midturn.cli.chat.terminal import Terminal
from midturn.cli.display.text import GAP, one_line, paint, unpainted, width_of, wrap
from midturn.core.errors import MidturnError

ROWS = 8
MAX_OPTIONS = 500
SLOW_SECONDS = 0.2


class Option(Struct, frozen=True):
    value: str  # as it is put into the input
    about: str = ""
    label: str | None = None  # safe, perhaps painted, and shown in place of the value
    final: bool = True  # Enter on it sends the input


class Offer(Struct, frozen=True):
    typed: str = ""  # the end of the input, which an option replaces
    options: list[Option] = []
    from_end: bool = False  # the list opens at its end
    why_none: str = ""


def matching(typed: str, options: Iterable[Option], *, anywhere: bool = False) -> Offer:
    """Those that start with what was typed, then those that hold it."""
    wanted = typed.lower()
    texts = (
        (f"{unpainted(o.label or o.value)} {o.about if anywhere else ''}".lower(), o)
        for o in options
    )
    found = list(islice(((text, o) for text, o in texts if wanted in text), MAX_OPTIONS))
    found.sort(key=lambda each: not each[0].startswith(wanted))
    return Offer(typed, [option for _, option in found])


class Menu:
    def __init__(
        self, buffer: Buffer, terminal: Terminal, find: Callable[[str], Awaitable[Offer]]
    ) -> None:
        self._buffer, self._terminal, self._find = buffer, terminal, find
        self._offer, self._for = Offer(), ""
        self._index: int | None = None
        self._search: asyncio.Task[None] | None = None
        self._slow = False
        self._take_first = False  # Tab came before the options did

    @property
    def open(self) -> bool:
        return bool(self._offer.options or self._offer.why_none) or self._slow

    @property
    def chosen(self) -> bool:
        return self._index is not None

    def refresh(self) -> None:
        """Look again, unless the user has closed it or is choosing."""
        if (self.open or self._search) and not (self.chosen or self._take_first):
            self.search()

    def search(self) -> None:
        """The old options stay in sight until the new ones come, so that nothing flickers."""
        offer = self._offer
        self.close()
        self._offer = offer
        self._search = asyncio.create_task(self._look(self._buffer.document.text_before_cursor))

    def close(self) -> None:
        if self._search:
            self._search.cancel()
        self._offer, self._for, self._index, self._search = Offer(), "", None, None
        self._slow = self._take_first = False

    def move(self, step: int) -> None:
        if count := self._current and len(self._offer.options):
            first = -1 if step < 0 or self._offer.from_end else 0
            self._index = (first if self._index is None else self._index + step) % count

    def take(self) -> Option | None:
        """Put the chosen option, or else the first, into the input."""
        if not self._current:
            self.search()
            self._take_first = True
            return None
        if not self._offer.options:
            return None
        option = self._offer.options[self._in_view]
        self._buffer.delete_before_cursor(len(self._offer.typed))
        self._buffer.insert_text(option.value)
        return option

    def lines(self) -> list[str]:
        if self._slow:
            return [paint("  looking…", "dim")]
        options, columns = self._offer.options, self._terminal.columns - 2
        if self._offer.why_none:
            return [f"  {paint(line, 'dim')}" for line in wrap(self._offer.why_none, columns)]
        rows = max(min(ROWS, self._terminal.rows // 3), 1)
        top = max(min(self._in_view - rows // 2, len(options) - rows), 0)
        shown = options[top : top + rows]
        labels = [_fitting(option.label or one_line(option.value), columns) for option in shown]
        width = max(map(width_of, labels), default=0)
        lines = []
        for number, (option, label) in enumerate(zip(shown, labels, strict=True), top):
            room = columns - width - len(GAP)
            about = paint(one_line(option.about, room), "dim") if room > 4 else ""
            padding = " " * (width - width_of(label)) + GAP if about else ""
            start = (
                paint(f"› {unpainted(label)}", "cyan") if number == self._index else f"  {label}"
            )
            lines.append(start + padding + about)
        hidden = {"↑": top, "↓": len(options) - top - len(shown)}
        more = "".join(f"  {arrow} {count} more" for arrow, count in hidden.items() if count)
        return lines + [paint(more, "dim")] * bool(more)

    @property
    def _in_view(self) -> int:
        if self._index is not None:
            return self._index
        return len(self._offer.options) - 1 if self._offer.from_end else 0

    @property
    def _current(self) -> bool:
        return self._for == self._buffer.document.text_before_cursor

    async def _look(self, before: str) -> None:
        timer = asyncio.get_running_loop().call_later(SLOW_SECONDS, self._admit_slowness)
        try:
            offer = await self._find(before)
        except MidturnError as error:
            offer = Offer(why_none=str(error))
        except OSError:  # a path that is half typed
            offer = Offer()
        finally:
            timer.cancel()
        self._offer, self._for, self._slow, self._search = offer, before, False, None
        if self._take_first:
            self._take_first = False
            self.take()
        self._terminal.redraw()

    def _admit_slowness(self) -> None:
        self._slow = True
        self._terminal.redraw()


def _fitting(label: str, columns: int) -> str:
    fits = width_of(label) <= columns and "\n" not in label
    return label if fits else one_line(unpainted(label), columns)
