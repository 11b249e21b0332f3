"""Ordinary text to work on: the standard library's source, and this project's manual."""

import sysconfig
from functools import cache
from itertools import cycle, islice
from pathlib import Path

from benchmarks.bench import HERE

DELTA = 12  # characters


@cache
def snippets():
    """Pieces of source, of 5 to 40 lines."""
    found, lengths = [], cycle(range(5, 41))
    for file in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        lines = iter(file.read_text("utf-8").splitlines(keepends=True))
        while piece := "".join(islice(lines, next(lengths))):
            found.append(piece)
    return found


def snippet(number):
    return snippets()[number % len(snippets())]


def source(characters):
    text = "".join(snippets())
    return (text * (characters // len(text) + 1))[:characters]


def markdown_deltas(kilobytes, last):
    """Whole paragraphs, tables and code blocks, and then the word `last`."""
    pages = [page.read_text("utf-8") for page in sorted(HERE.parent.glob("docs/*.md"))]
    sections, text = cycle("\n".join(pages).split("\n## ")), ""
    while len(text) < kilobytes * 1000:
        text += f"\n## {next(sections)}"
    return [*(text[at : at + DELTA] for at in range(0, len(text), DELTA)), f"\n\n{last}"]
