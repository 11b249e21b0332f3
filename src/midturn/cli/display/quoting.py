"""Commands, output and diffs, behind a margin so that they cannot pose as midturn's own words."""

import re
from collections.abc import Iterator

from midturn.cli.display.text import Style, clip, lines_of, paint

GUTTER = f"  {paint('│', 'dim')} "
GUTTER_COLUMNS = 4
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_MARKS: dict[str, Style] = {"+": "green", "-": "red", " ": "dim"}


def quoted(text: str) -> list[str]:
    return [GUTTER + line for line in lines_of(text)]


def glimpse(lines: list[str], columns: int) -> list[str]:
    return [GUTTER + paint(clip(line, columns - GUTTER_COLUMNS), "dim") for line in lines]


def diff_lines(diff: str) -> list[str]:
    rows = list(_numbered(diff))
    width = max((len(number) for number, _ in rows), default=0)
    return [
        f"{GUTTER}{paint(number.rjust(width), 'dim')} {paint(line, _MARKS.get(line[:1], 'dim'))}"
        for number, line in rows
    ]


def diff_size(diff: str) -> str:
    marks = [line[:1] for _, line in _numbered(diff)]
    return " ".join(paint(f"{m}{marks.count(m)}", _MARKS[m]) for m in "+-" if m in marks)


def _numbered(diff: str) -> Iterator[tuple[str, str]]:
    """Each line with its number in the file, without the header that names the one file."""
    lines = lines_of(diff)
    named = len(lines) > 1 and lines[0].startswith("--- ") and lines[1].startswith("+++ ")
    old = new = None
    for line in lines[2 * named :]:
        if hunk := _HUNK.match(line):
            if old is not None:
                yield "", "⋯"
            old, new = int(hunk[1]), int(hunk[2])
        elif old is None or new is None or line[:1] not in _MARKS:
            yield "", line
        else:
            yield str(old if line[0] == "-" else new), line
            old, new = old + (line[0] != "+"), new + (line[0] != "-")
