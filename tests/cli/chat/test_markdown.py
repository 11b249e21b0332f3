import re

import pytest

from midturn.cli.chat.markdown import rendered
from midturn.cli.chat.stream import Stream
from midturn.cli.display.text import paint, unpainted, width_of

DOCUMENT = """# Title

Some *text*, with a [link](http://example.com).

1. one

   ```sh
   ls

   pwd
   ```
2. two

````md
```
inner

```
````

| a | b |
|---|---|
| 1 | 2 |
"""
SHAPES = {
    "paragraphs": ("", "w{} is a word.\n\n"),
    "one line": ("", "w{} is a word "),
    "a list": ("", "- w{} is an item\n"),
    "a nested list": ("- top\n", "  - w{} is an item\n"),
    "code": ("```python\n", "w{} = 'some code'\n"),
    "a table": ("| a | b |\n|---|---|\n", "| w{} | a cell |\n"),
    "a quote": ("", "> w{} is quoted\n"),
}


def streamed(text, size, columns=60):
    stream = Stream()
    pieces = (text[at : at + size] for at in range(0, len(text), size))
    lines = [line for piece in pieces for line in stream.feed(piece, columns)]
    return [unpainted(line) for line in lines + stream.finish(columns)]


@pytest.mark.parametrize("size", [1, 7])
def test_how_a_reply_is_cut_into_deltas_changes_nothing(size):
    lines = streamed(DOCUMENT.replace("\n", "\r\n"), size)
    assert lines == streamed(DOCUMENT, len(DOCUMENT))
    assert "  Some text, with a link (http://example.com)." in lines
    assert [line.strip() for line in lines].count("```") == 2


@pytest.mark.parametrize("shape", SHAPES)
def test_each_part_of_a_long_reply_is_rendered_once_in_a_small_block(shape, monkeypatch):
    opening, line = SHAPES[shape]
    count = 600 if shape == "one line" else 200
    text = opening + "".join(line.format(number) for number in range(count))
    sizes = []
    monkeypatch.setattr(
        "midturn.cli.chat.stream.rendered",
        lambda t, *how: sizes.append(len(t)) or rendered(t, *how),
    )
    lines = streamed(text, 50)
    assert re.findall(r"w(\d+)", "\n".join(lines)) == [str(number) for number in range(count)]
    assert sum(sizes) < 1.1 * len(text) and max(sizes) < 0.6 * len(text)


def test_nothing_is_cut_off_in_a_narrow_terminal():
    word = "abcdefghij" * 5
    for text in (word, f"```\n{word}\n```", f"- {word}", f"| A | B |\n|-|-|\n| {word} | Z |"):
        lines = streamed(text, 100, columns=24)
        assert max(map(width_of, lines)) <= 24
        assert "".join(re.findall("[a-j]", "".join(lines))) == word


def test_lists_quotes_code_and_tables_are_laid_out():
    text = (
        "9. nine\n10. ten, and a little more\n    - inner\n\n> said\n\n"
        "```py\nif x:\n\tgo()  # now\n```\n\n"
        "| n | what |\n|--:|---|\n| 1 | a cell that is long |\n| 22 | b |"
    )
    lines = rendered(text, 20)
    assert [unpainted(line) for line in lines] == [
        *("9. nine", "10. ten, and a", "    little more", "    • inner", ""),
        *("▌ said", ""),
        *("  if x:", "      go()  # now", ""),
        *(" n  what", "──  ────────────────", " 1  a cell that is", "    long", "22  b"),
    ]
    assert paint("if", "blue") in lines[7] and paint("# now", "dim") in lines[8]


@pytest.mark.parametrize("mark", ["- ", "> "])
def test_nothing_is_lost_however_deeply_it_is_nested(mark):
    for depth in range(1, 30):
        assert "Z" in "".join(rendered(mark * depth + "Z", 80))
