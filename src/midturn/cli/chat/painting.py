"""From rich's renderables to painted lines, and from long lines to lines that fit."""

import os
import re
from collections.abc import Iterable
from functools import cache

from rich.cells import cell_len
from rich.color import ColorSystem
from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.text import Text
from rich.theme import Theme

from midturn.cli.display.text import unpainted
from midturn.core.text import safe

# The terminal's own sixteen colours and no backgrounds, which suits light and dark alike.
THEME = {
    "markdown.code": "cyan",
    "markdown.code_block": "none",
    "markdown.block_quote": "dim",
    "markdown.link": "underline",
    "markdown.link_url": "dim",
    "markdown.item.bullet": "dim",
    "markdown.item.number": "dim",
    "markdown.table.border": "dim",
    "markdown.table.header": "bold",
    "markdown.h1": "bold underline",
    **{f"markdown.h{level}": "bold" for level in range(2, 7)},
}
_MARGIN = re.compile(r" *(?:│ (?: *\d+ [-+ ])? *)?")  # with a diff's line number and sign


def coloured() -> bool:
    return not os.environ.get("NO_COLOR")


def rendered(renderable: RenderableType, columns: int) -> list[str]:
    options = _console().options.update(width=max(columns, 1))
    return [_painted(line) for line in _console().render_lines(renderable, options, pad=False)]


def fitted(lines: Iterable[str], columns: int) -> list[str]:
    """Wrap painted lines that are too wide, keeping their margin."""
    fitting = []
    for line in lines:
        plain = unpainted(line)
        if (len(plain) if plain.isascii() else cell_len(plain)) <= columns:
            fitting.append(line)
            continue
        text = Text.from_ansi(line)
        margin = min(len(_MARGIN.findall(text.plain[:columns])[0]), columns // 2)
        hanging = text[:margin] if margin else Text("  ")
        hanging.plain = re.sub("[^│]", " ", hanging.plain)
        rows = text[margin:].wrap(_console(), columns - len(hanging), overflow="fold")
        for number, row in enumerate(rows):
            whole = (hanging if number else text[:margin]) + row
            fitting.append(_painted(whole.render(_console())))
    return fitting


def _painted(line: Iterable[Segment]) -> str:
    segments = list(Segment.simplify(line))
    while segments and not segments[-1].text.strip():  # padding would wrap in a narrower window
        segments.pop()
    system = ColorSystem.STANDARD if coloured() else None
    parts = []
    for number, (text, style, _) in enumerate(segments, 1):
        text = safe(text.rstrip() if number == len(segments) else text)  # a link is decoded
        parts.append(style.render(text, color_system=system) if style else text)
    return "".join(parts)


@cache
def _console() -> Console:
    return Console(theme=Theme(THEME), markup=False, emoji=False, highlight=False)
