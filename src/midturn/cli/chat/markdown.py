"""Markdown as it streams: each finished block is rendered once, and the open one stays small."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from markdown_it import MarkdownIt
from rich import markdown
from rich.console import Console, ConsoleOptions, RenderResult
from rich.syntax import Syntax
from rich.table import Table

from midturn.cli.chat.painting import rendered
from midturn.cli.display.text import unpainted
from midturn.core.text import safe

INDENT = "  "
MAX_OPEN_LINES, MAX_OPEN_CHARACTERS = 40, 3000
MAX_LINE = 2000  # characters; a longer one is broken

_FENCE = re.compile(r"\s*(?:[-*+] +|\d{1,9}[.)] +)?(`{3,}(?=[^`]*$)|~{3,})")
_TABLE_RULE = re.compile(r"[\s:-]*\|[\s|:-]*")


class Stream:
    """`feed` and `finish` give the lines that will not change, and `tail` those that may."""

    def __init__(self, style: str = "none") -> None:
        self.begun = False  # whether it has given any lines
        self._style = style
        self._block: list[str] = []
        self._size = 0
        self._partial = ""
        self._fence: re.Match[str] | None = None
        self._goes_on = False  # the open block is the rest of one that grew too long

    def feed(self, text: str, columns: int) -> list[str]:
        done = [row for line in self._whole_lines(text) for row in self._add(line, columns)]
        return done + self._close(columns) if self._starts_a_block(self._partial) else done

    def finish(self, columns: int) -> list[str]:
        return self._add(self._partial, columns) + self._close(columns)

    def tail(self, columns: int) -> list[str]:
        return self._render([*self._block, self._partial.removesuffix("\r")], columns)

    def _whole_lines(self, text: str) -> Iterator[str]:
        *whole, last = (self._partial + text).split("\n")
        for number, line in enumerate([*whole, last]):
            start = 0
            while len(line) - start > MAX_LINE:
                end = line.rfind(" ", start, start + MAX_LINE) + 1 or start + MAX_LINE
                yield line[start:end]
                start = end
            if number < len(whole):
                yield line[start:].removesuffix("\r")
        self._partial = line[start:]

    def _add(self, line: str, columns: int) -> list[str]:
        block, fence, done = self._block, self._fence, []
        outermost = line[:1].strip() != ""
        closing = bool(fence and line.strip().startswith(fence[1]) and _only_marks(line))
        excess = max(len(block) / MAX_OPEN_LINES, self._size / MAX_OPEN_CHARACTERS)
        if self._starts_a_block(line):
            done = self._close(columns)
        elif line.strip() and not closing and excess >= (1 if outermost or fence else 2):
            done = self._close(columns)
            self._block, self._goes_on = [fence.string.lstrip()] if fence else [], True
            if not fence and len(block) > 1 and _TABLE_RULE.fullmatch(block[1]):
                self._block, self._goes_on = block[:2], False
        if self._block or line.strip():
            if line.strip() or fence or self._block[-1].strip():
                self._block.append(line)
                self._size += len(line)
            self._fence = None if closing else fence or _FENCE.match(line)
        return done

    def _starts_a_block(self, line: str) -> bool:
        after_a_gap = bool(self._block) and not self._block[-1].strip()
        return after_a_gap and not self._fence and bool(line[:1].strip())

    def _close(self, columns: int) -> list[str]:
        lines = self._render(self._block, columns)
        self._block, self._size, self._goes_on = [], 0, False
        self.begun = self.begun or bool(lines)
        return lines

    def _render(self, block: list[str], columns: int) -> list[str]:
        lines = _lines("\n".join(block), columns, self._style)
        return [""] * (not self._goes_on) + lines if lines else []


def whole(text: str, columns: int) -> list[str]:
    stream = Stream()
    return stream.feed(text, columns) + stream.finish(columns)


class _Heading(markdown.Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Code(markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = self.text.plain.removesuffix("\n")
        yield Syntax(code, self.lexer_name, theme=self.theme, word_wrap=True, padding=(0, 0, 0, 2))


class _Table(markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"  # rich would cut a long word off
            yield table


class _Markdown(markdown.Markdown):
    elements = markdown.Markdown.elements | {
        "heading_open": _Heading,
        "table_open": _Table,
        "fence": _Code,
        "code_block": _Code,
    }

    def __init__(self, text: str, style: str) -> None:
        self.parsed, self.style, self.justify = _parser().parse(text), style, None
        self.code_theme = self.inline_code_theme = "ansi_dark"
        self.inline_code_lexer = None
        self.hyperlinks = False  # so that a link shows where it leads
        for token in self.parsed:
            for child in token.children or ():
                child.type = "hardbreak" if child.type == "softbreak" else child.type


@cache
def _parser() -> MarkdownIt:
    """Without the rules whose text a terminal could not show, and would lose."""
    parser = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
    return parser.disable(["entity", "image", "reference"])


@lru_cache(maxsize=2)
def _lines(text: str, columns: int, style: str) -> list[str]:
    lines = rendered(_Markdown(safe(text), style), columns - len(INDENT))
    shown = [number for number, line in enumerate(lines) if unpainted(line)]
    return [line and INDENT + line for line in lines[shown[0] : shown[-1] + 1]] if shown else []


def _only_marks(line: str) -> bool:
    return len(set(line.strip())) == 1
