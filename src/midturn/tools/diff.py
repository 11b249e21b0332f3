"""Changes to a text: applying them, and showing them in time that a large file does not add to."""

from collections.abc import Iterator, Sequence
from typing import AnyStr, Generic, NamedTuple

from midturn.core.messages import well_formed

CONTEXT = 3  # lines
MAX_COMPARED_LINES = 2000  # in one run of changes
MAX_DIFF = 64 * 1024  # characters
MAX_LINE = 2000
PIECE = 1024 * 1024
CUT = "[The rest of the change is not shown.]\n"


class Change(NamedTuple, Generic[AnyStr]):
    start: int
    end: int
    text: AnyStr


def applied(
    text: AnyStr, changes: Sequence[Change[AnyStr]], start: int = 0, end: int | None = None
) -> AnyStr:
    """`text[start:end]` with `changes`, which are in order and apart."""
    return text[:0].join(pieces(text, changes, start, len(text) if end is None else end))


def pieces(
    text: AnyStr, changes: Sequence[Change[AnyStr]], start: int, end: int
) -> Iterator[AnyStr]:
    """The same, without a copy of a large text."""
    for change in changes:
        yield from _slices(text, start, change.start)
        yield change.text
        start = change.end
    yield from _slices(text, start, end)


def _slices(text: AnyStr, start: int, end: int) -> Iterator[AnyStr]:
    return (text[at : min(at + PIECE, end)] for at in range(start, end, PIECE))


def lines_of(text: str) -> list[str]:
    """With their ends. `str.splitlines` would also break at form feeds and the like."""
    *whole, last = text.split("\n")
    return [f"{line}\n" for line in whole] + [last] * bool(last)


def common_start(old: Sequence[AnyStr], new: Sequence[AnyStr]) -> int:
    unequal = (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(unequal, min(len(old), len(new)))


def unified(name: str, text: AnyStr, changes: Sequence[Change[AnyStr]]) -> str:
    """Of a file's bytes, only those near a change are decoded."""
    shown, size = [f"--- a/{name}\n+++ b/{name}\n"], 0
    for line in _diff_lines(text, changes):
        if (size := size + len(line)) > MAX_DIFF:
            shown.append(CUT)
            break
        shown.append(line)
    return well_formed("".join(shown))


def _diff_lines(text: AnyStr, changes: Sequence[Change[AnyStr]]) -> Iterator[str]:
    from difflib import SequenceMatcher

    position = line = growth = 0
    newline = b"\n" if isinstance(text, bytes) else "\n"
    for start, end, nearby in _windows(text, changes, newline):
        position, line = start, line + text.count(newline, position, start)
        old, new = (
            lines_of(side.decode(errors="surrogateescape") if isinstance(side, bytes) else side)
            for side in (text[start:end], applied(text, nearby, start, end))
        )
        same = max(common_start(old, new) - CONTEXT, 0)
        a, b = (lines[same : same + MAX_COMPARED_LINES] for lines in (old, new))
        for hunk in SequenceMatcher(None, a, b).get_grouped_opcodes(CONTEXT):
            before = _range(line + same, hunk[0][1], hunk[-1][2])
            yield f"@@ -{before} +{_range(line + same + growth, hunk[0][3], hunk[-1][4])} @@\n"
            for kind, a_start, a_end, b_start, b_end in hunk:
                yield from _marked(" " if kind == "equal" else "-", a[a_start:a_end])
                yield from _marked("+", [] if kind == "equal" else b[b_start:b_end])
        if max(len(old), len(new)) - same > MAX_COMPARED_LINES:
            yield CUT
            return
        growth += len(new) - len(old)


def _windows(
    text: AnyStr, changes: Sequence[Change[AnyStr]], newline: AnyStr
) -> Iterator[tuple[int, int, list[Change[AnyStr]]]]:
    """Runs of whole lines, each with the changes in it and their context."""
    start = end = 0
    nearby: list[Change[AnyStr]] = []
    for change in changes:
        if not nearby or change.start >= end:
            above = change.start + 1
            for _ in range(CONTEXT + 1):
                above = text.rfind(newline, 0, max(above - 1, 0)) + 1
            if nearby and above > end:
                yield start, end, nearby
                nearby = []
            start = start if nearby else above
        nearby.append(change)
        end = change.end
        for _ in range(CONTEXT + 1):
            end = text.find(newline, end) + 1 or len(text)
    if nearby:
        yield start, end, nearby


def _range(offset: int, start: int, end: int) -> str:
    return f"{offset + start + (end > start)},{end - start}"


def _marked(mark: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        if len(line) > MAX_LINE:
            line = f"{line[:MAX_LINE]}[… {len(line) - MAX_LINE} more characters]\n"
        yield mark + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n")
