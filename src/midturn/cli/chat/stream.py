"""Markdown as it streams: each finished block is rendered once, and the open one stays small."""

import re
from collections.abc import Iterator
from functools import lru_cache

from midturn.cli.chat.markdown import Styles, rendered

INDENT = "  "
MAX_OPEN_LINES, MAX_OPEN_CHARACTERS = 40, 3000
MAX_LINE = 2000  # characters; a longer one is broken

_FENCE = re.compile(r"\s*(?:[-*+] +|\d{1,9}[.)] +)?(`{3,}(?=[^`]*$)|~{3,})")
_TABLE_RULE = re.compile(r"[\s:-]*\|[\s|:-]*")


class Stream:
    """`feed` and `finish` give the lines that will not change, and `tail` those that may."""

    def __init__(self, styles: Styles = ()) -> None:
        self.begun = False  # whether it has given any lines
        self._styles = styles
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
        lines = _lines("\n".join(block), columns, self._styles)
        return [""] * (not self._goes_on) + lines if lines else []


@lru_cache(maxsize=2)  # the open block is drawn at each frame
def _lines(text: str, columns: int, styles: Styles) -> list[str]:
    return [line and INDENT + line for line in rendered(text, columns - len(INDENT), styles)]


def _only_marks(line: str) -> bool:
    return len(set(line.strip())) == 1
