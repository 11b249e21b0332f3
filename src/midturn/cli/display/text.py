"""Text for a terminal: made safe, measured, coloured and laid out."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Literal, get_args

from midturn.core.text import flat, safe

Colour = Literal["red", "green", "yellow", "blue", "magenta", "cyan"]
Style = Literal["bold", "dim", "italic", "underline", "struck", Colour]
_CODES = dict(zip(get_args(Style), (1, 2, 3, 4, 9, 31, 32, 33, 34, 35, 36), strict=True))
PAINT, RESET = re.compile(r"\x1b\[\d+m"), "\x1b[0m"
_PERHAPS_NOT_ONE_COLUMN = re.compile(r"[^\x00-\u02ff…•─-╿●○]")
# A word, with what reads badly when it is broken off.
_WORD = re.compile(r"\((?:next \w+|save point)\)\S*|-> \S+|(?:(?<=run )`[^`]+`|`[^`]{,60}`)\S*|\S+")
GAP = "  "


def one_line(text: str, columns: int | None = None) -> str:
    """Safe, on one line, and no wider than `columns`."""
    return flat(text) if columns is None else clip(flat(text[: 4 * max(columns, 1)]), columns)


def lines_of(text: str) -> list[str]:
    """Anybody's text as safe lines."""
    return safe(text).expandtabs(4).rstrip("\n").split("\n")


def paint(text: str, style: Style) -> str:
    """Colour text that is already safe. `say` and `note` undo it where colour is not wanted."""
    return f"\x1b[{_CODES[style]}m{text}{RESET}" if text else ""


def unpainted(text: str) -> str:
    return PAINT.sub("", text) if "\x1b" in text else text


def width_of(text: str) -> int:
    if (text := unpainted(text)).isascii():
        return len(text)
    unusual = _PERHAPS_NOT_ONE_COLUMN.findall(text)
    return len(text) - len(unusual) + sum(map(_columns, unusual))


def clip(text: str, columns: int) -> str:
    """Cut unpainted text to `columns`, ending it with an ellipsis."""
    return text if width_of(text) <= columns else start_of(text, columns - 1) + "…"


def start_of(text: str, columns: int) -> str:
    """As much of unpainted text as fits."""
    text = text[: max(columns, 0)]
    excess = width_of(text) - columns
    while text and excess > 0:
        text, excess = text[:-1], excess - _columns(text[-1])
    return text


def wrap(text: str, columns: int) -> list[str]:
    """Safe lines of whole words. Paths and commands stay in one piece, to be copied."""
    return packed(_WORD.findall(flat(text)) or [""], columns)


def packed(parts: Iterable[str], columns: int, gap: str = " ") -> list[str]:
    """As many whole, safe parts on each line as fit."""
    lines: list[str] = []
    for part in parts:
        if lines and width_of(lines[-1] + gap + part) <= columns:
            lines[-1] += gap + part
        else:
            lines.append(part)
    return lines


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Align safe cells. A row's last cell takes the room that it needs, and widens no column."""
    widths: dict[int, int] = {}
    for row in rows:
        for column, cell in enumerate(row[:-1]):
            widths[column] = max(widths.get(column, 0), width_of(cell))
    return [
        GAP.join(
            cell + " " * (widths.get(column, 0) - width_of(cell)) for column, cell in enumerate(row)
        ).rstrip()
        for row in rows
    ]


def headed(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    return table([[paint(heading, "dim") for heading in headings], *rows])


def trimmed(headings: Sequence[str], rows: Sequence[Sequence[str]], columns: int) -> list[str]:
    """`headed`, without the last columns where they do not fit."""
    ends = accumulate(
        max(map(width_of, cells)) + len(GAP) for cells in zip(headings, *rows, strict=True)
    )
    kept = max(sum(end - len(GAP) <= columns for end in ends), 1)
    return headed(headings[:kept], [row[:kept] for row in rows])


def described(rows: Sequence[tuple[str, str]], columns: int) -> list[str]:
    """Safe names, each with anybody's text wrapped beside it."""
    indent = max((width_of(name) for name, _ in rows), default=0) + len(GAP)
    return table(
        [
            ["" if number else name, line]
            for name, text in rows
            for number, line in enumerate(wrap(text, columns - indent))
        ]
    )


def _columns(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
