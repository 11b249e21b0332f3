"""From painted text of any length to rows that fit."""

import re
from collections.abc import Iterable, Iterator

from midturn.cli.display.text import PAINT, RESET, start_of, unpainted, width_of

_MARGIN = re.compile(r" *(?:│ (?: *\d+ [-+ ])? *)?")  # with a diff's line number and sign
_SPACES = re.compile(" *")
Stretch = tuple[int, int]


def folded(painted: str, columns: int) -> list[str]:
    """Broken at each newline, and then between words, or else within one."""
    if "\n" not in painted and width_of(painted) <= columns:
        return [painted]
    return list(_cut(painted, _rows(unpainted(painted), 0, columns)))


def fitted(lines: Iterable[str], columns: int) -> list[str]:
    """Fold the lines that are too wide, keeping their margin."""
    fitting = []
    for line in lines:
        if width_of(line) <= columns:
            fitting.append(line)
            continue
        plain = unpainted(line)
        start = min(len(_MARGIN.findall(plain[:columns])[0]), columns // 2)
        rows = _rows(plain, start, columns - (start or 2))
        margin, first, *rest = _cut(line, [(0, start), *rows])
        pieces = re.split(f"({PAINT.pattern})", margin or "  ")
        hanging = "".join(p if n % 2 else re.sub("[^│]", " ", p) for n, p in enumerate(pieces))
        fitting += [margin + first, *(hanging + row for row in rest)]
    return fitting


def _rows(plain: str, start: int, columns: int) -> Iterator[Stretch]:
    for line in plain[start:].split("\n"):
        at, length = 0, len(line.rstrip(" "))
        while (end := at + (len(start_of(line[at : at + columns], columns)) or 1)) < length:
            if words := line[at : end + 1].rpartition(" ")[0].rstrip(" "):
                end = at + len(words)
            yield start + at, start + end
            at = _SPACES.match(line, end).end()  # type: ignore[union-attr]
        yield start + at, start + length
        start += len(line) + 1


def _cut(painted: str, stretches: Iterable[Stretch]) -> Iterator[str]:
    """Those stretches of the unpainted text, in order, each with its own paint."""
    plain, runs = unpainted(painted), _runs(painted)
    codes, until = "", 0
    for start, end in stretches:
        row = ""
        while start < end:
            while until <= start:
                codes, until = next(runs)
            text, start = plain[start : min(end, until)], until
            row += f"{codes}{text}{RESET}" if codes else text
        yield row


def _runs(painted: str) -> Iterator[tuple[str, int]]:
    """The paint of each run of text, and where that ends in the unpainted text."""
    codes, until = "", 0
    for text, code in zip(PAINT.split(painted), [*PAINT.findall(painted), RESET], strict=True):
        until += len(text)
        yield codes, until
        codes = "" if code == RESET else codes + code
