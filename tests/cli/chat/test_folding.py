import random
import re

from midturn.cli.chat.folding import fitted, folded
from midturn.cli.display.quoting import diff_lines
from midturn.cli.display.text import paint, unpainted, width_of

WORDS = ("a", "word", " ", "   ", "\n", "漢字", "e\u0301", "x" * 30)


def test_folding_loses_nothing_but_spaces_and_keeps_each_letters_paint():
    chance = random.Random(1)
    for _ in range(300):
        pieces = ["".join(chance.choices(WORDS, k=4)) for _ in range(5)]
        text = "".join(piece + paint("RED RED", "red") for piece in pieces)
        rows = folded(text, columns := chance.randint(2, 40))
        assert max(map(width_of, rows)) <= columns
        assert "".join(unpainted("".join(rows)).split()) == "".join(unpainted(text).split())
        red = "".join(re.findall("\x1b\\[31m(.*?)\x1b\\[0m", "\n".join(rows)))
        assert red.replace(" ", "") == "RED" * 10


def test_a_folded_line_of_a_diff_stays_behind_its_margin():
    lines = fitted(diff_lines("@@ -1 +1 @@\n+  one two three"), 18)
    assert [unpainted(line) for line in lines] == ["  │ 1 +  one two", "  │      three"]
