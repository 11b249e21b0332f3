import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midturn.cli.chat.folding import fitted
from midturn.cli.chat.markdown import rendered
from midturn.cli.chat.stream import Stream
from midturn.cli.display.text import paint, unpainted, width_of
from midturn.core.text import safe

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
ODD_PIECES = [
    *("\x1b[31m", "\x1b]0;t\x07", "\x9b2J", "\x01", "\r", "\u202e", "&#27;[31m", "%1B[31m"),
    *("語語語", "👍🏽", "e\u0301", "\u2028", "\t", " ", "\n", "\n\n", "word", "\\"),
    *("**", "_", "`", "~~", "# ", "> ", "- ", "1. ", "[a](", ")", "<http://a/", ">", "|"),
    *("```py\n", "```\n", "| a | b |\n|-|-|\n"),
]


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


@pytest.mark.parametrize(
    "text",
    ["see __init__.py", "2*3*4 is 24", "a**2 + b**2", "src/**/*.py and tests/**/*.py"],
)
def test_marks_that_belong_to_a_name_or_a_formula_stay(text):
    assert rendered(text, 80) == [text]


@pytest.mark.parametrize("text", ["**b**", "(**b**)", '"**b**"', "語**b**語", "**a**/**b**"])
def test_marks_around_words_are_emphasis(text):
    [line] = rendered(text, 80)
    assert paint("b", "bold") in line and "*" not in line


def test_a_row_with_more_cells_than_its_table_loses_none():
    assert "wc -l" in "".join(rendered("| a | b |\n|-|-|\n| count | `ls | wc -l` |", 80))
    assert unpainted(rendered("> a | b\n> -|-\n> | 1 | `x \\| y` |", 80)[-1]) == "▌ 1  x | y"


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(ODD_PIECES), max_size=40).map("".join), st.integers(1, 9))
def test_any_reply_stays_text_and_fits(text, size):
    for line in fitted(streamed(text, size, columns=24), 24):
        assert line == safe(line) and "\n" not in line and width_of(line) <= 24
    assert "\x1b[31m" not in "".join(rendered(text, 24))
