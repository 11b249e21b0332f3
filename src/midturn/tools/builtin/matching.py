"""Finding the text that a model quoted, and changing only what it asked to change."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice

from midturn.tools.base import ToolError
from midturn.tools.diff import Change, common_start

MAX_MATCHES = 10_000
MAX_COMPARED = 1_000_000  # pairs of lines or words
PIECE = 8 * 1024  # bytes; small, so that few of a file's lines need the regex

_LOOK_ALIKES = {
    **dict.fromkeys("\u2018\u2019\u201a\u201b", "'"),
    **dict.fromkeys("\u201c\u201d\u201e\u201f", '"'),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-"),
    **dict.fromkeys("\u00a0\u2002\u2003\u2007\u2008\u2009\u200a\u202f\u205f\u3000", " "),
}
_LINE_ENDS = r"(\r(?=\n))"
# Also spaces at a line's end, and bytes that are not UTF-8, which `read` shows as U+FFFD.
_TOLERANT = (
    r"(\r(?=\n)|[ \t](?<![ \t]{2})[ \t]*+\r?(?=\n)"
    rf"|[{''.join(_LOOK_ALIKES)}]|[\udc80-\udcff\ufffd]+)"
)
_SPACED_END = re.compile(rb"\n(?<=[ \t]\n)").search
_LINES, _WORDS = rb"[^\n]*\n|[^\n]+", rb"\w+|\W[\x80-\xbf]*"


class _Folded:
    """A text without the differences that `pattern` finds, and the way between the two."""

    def __init__(self, original: bytes, pattern: str) -> None:
        self._original, self._pattern = original, re.compile(pattern)
        self._starts, pieces = [0], []
        while (start := self._starts[-1]) < len(original):
            self._starts.append(original.find(b"\n", start + PIECE) + 1 or len(original))
            pieces.append(self._fold(original[start : self._starts[-1]]))
        self._folded_starts = [0, *accumulate(map(len, pieces))]
        self._marks: dict[int, tuple[list[int], list[int]]] = {}
        self.text = b"".join(pieces)

    def unfolded(self, position: int) -> int:
        """Where `position` is in the original: before anything that was dropped there."""
        originals, folded = self._marks_of(bisect_right(self._folded_starts, position) - 1)
        index = bisect_left(folded, position)
        return originals[index] - (folded[index] - position)

    def folded(self, position: int) -> int:
        originals, folded = self._marks_of(bisect_right(self._starts, position) - 1)
        index = bisect_left(originals, position)
        return max(folded[index] - (originals[index] - position), folded[max(index - 1, 0)])

    def _fold(self, piece: bytes) -> bytes:
        # Most pieces need no more than this, and the regex is slow.
        plain = piece.replace(b"\r\n", b"\n") if b"\r" in piece else piece
        if self._pattern.pattern == _LINE_ENDS or (plain.isascii() and not _SPACED_END(plain)):
            return plain
        return b"".join(folded for _, folded in self._parts(piece))

    def _parts(self, piece: bytes) -> Iterator[tuple[bytes, bytes]]:
        """What is the same and what differs, by turns, each as it is in either text."""
        for index, part in enumerate(self._pattern.split(piece.decode(errors="surrogateescape"))):
            original = part.encode(errors="surrogateescape")
            if index % 2 == 0:
                yield original, original
            else:
                plain = "" if part[0] in "\r \t" else _LOOK_ALIKES.get(part, "\ufffd")
                yield original, plain.encode()

    def _marks_of(self, piece: int) -> tuple[list[int], list[int]]:
        """Both ends of each difference in a piece, in either text."""
        if piece not in self._marks:
            start, end = (self._starts[piece : piece + 2] * 2)[:2]
            originals, folded = zip(*self._parts(self._original[start:end]), strict=True)
            self._marks[piece] = (
                [*accumulate(map(len, originals), initial=start)],
                [*accumulate(map(len, folded), initial=self._folded_starts[piece])],
            )
        return self._marks[piece]


class Document:
    """A file's bytes. They are not decoded as a whole, which would hold up every other thread."""

    def __init__(self, text: bytes) -> None:
        self.text = text

    @cached_property
    def _has_returns(self) -> bool:
        return b"\r" in self.text

    @cached_property
    def _with_plain_ends(self) -> _Folded:
        return _Folded(self.text, _LINE_ENDS)

    @cached_property
    def _tolerant(self) -> _Folded:
        return _Folded(self.text, _TOLERANT)

    def changes(self, old: bytes, new: bytes, *, everywhere: bool) -> list[list[Change[bytes]]]:
        """The changes for each match of `old`, of which the first and last mark its ends."""
        verbatim = b"\r" in old or not self._has_returns
        if verbatim and (starts := _find(self.text, old, everywhere)):
            new = new if b"\r" in old else new.replace(b"\r\n", b"\n")
            return [[Change(start, start + len(old), new)] for start in starts]
        old, new = old.replace(b"\r\n", b"\n"), new.replace(b"\r\n", b"\n")
        for view, quoted in self._views(old):
            if starts := _find(view.text, quoted.text, everywhere):
                edges = [(0, 0, b""), *_differences(old, new), (len(old), len(old), b"")]
                steps = [(quoted.folded(a), quoted.folded(b), text) for a, b, text in edges]
                return [
                    [self._change(view, start + a, start + b, text) for a, b, text in steps]
                    for start in starts
                ]
        raise ToolError(f"old_text is not in the file.{self._closest(old)}")

    def line_end(self, position: int) -> bytes:
        """That of the line at `position`, or else of the one before."""
        index = self.text.find(b"\n", position)
        index = index if index >= 0 else self.text.rfind(b"\n")
        return b"\r\n" if index > 0 and self.text.startswith(b"\r", index - 1) else b"\n"

    def _views(self, old: bytes) -> Iterator[tuple[_Folded, _Folded]]:
        if self._has_returns:
            yield self._with_plain_ends, _Folded(old, _LINE_ENDS)
        yield self._tolerant, _Folded(old, _TOLERANT)

    def _change(self, view: _Folded, start: int, end: int, text: bytes) -> Change[bytes]:
        start, end = view.unfolded(start), view.unfolded(end)
        if b"\n" in text:
            text = text.replace(b"\n", self.line_end(start))
        return Change(start, end, text)

    def _closest(self, old: bytes) -> str:
        longest = max(map(bytes.strip, old.split(b"\n")), key=len)
        if not longest or (start := self.text.find(longest)) < 0:
            return " Read the file again, and quote it exactly."
        line = self.text.count(b"\n", 0, start) + 1
        return f" Part of it is at line {line}: compare the lines there, and their indentation."


def _find(text: bytes, old: bytes, everywhere: bool) -> list[int]:
    step, limit = (len(old), MAX_MATCHES) if everywhere else (1, 5)
    starts = list(islice(_occurrences(text, old, step), limit + 1))
    if everywhere and len(starts) > limit:
        raise ToolError(f"old_text is in the file more than {limit:,} times; use bash")
    if len(starts) > 1 and not everywhere:
        lines = ", ".join(str(text.count(b"\n", 0, start) + 1) for start in starts[:limit])
        raise ToolError(
            f"old_text is in the file more than once (lines {lines}"
            f"{', …' * (len(starts) > limit)}). Quote more around it, or set replace_all."
        )
    return starts


def _occurrences(text: bytes, old: bytes, step: int) -> Iterator[int]:
    start = text.find(old)
    while start >= 0:
        yield start
        start = text.find(old, start + step)


def _differences(
    old: bytes, new: bytes, units: Sequence[bytes] = (_LINES, _WORDS)
) -> Iterator[Change[bytes]]:
    """What turns `old` into `new`, so that the text which they share is left as the file has it."""
    from difflib import SequenceMatcher

    if not units:
        yield Change(0, len(old), new)
        return
    a, b = re.findall(units[0], old), re.findall(units[0], new)
    head = common_start(a, b)
    tail = common_start(a[head:][::-1], b[head:][::-1])
    offsets = [0, *accumulate(map(len, a))][head:]
    a, b = a[head : len(a) - tail], b[head : len(b) - tail]
    steps: Sequence[tuple[str, int, int, int, int]] = [("replace", 0, len(a), 0, len(b))]
    if len(a) * len(b) <= MAX_COMPARED:
        steps = SequenceMatcher(None, a, b).get_opcodes()
    for kind, a_start, a_end, b_start, b_end in steps:
        if kind != "equal":
            base = offsets[a_start]
            pair = b"".join(a[a_start:a_end]), b"".join(b[b_start:b_end])
            for start, end, text in _differences(*pair, units[1:]):
                yield Change(base + start, base + end, text)
