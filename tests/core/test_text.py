import json
import unicodedata

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from midturn.core.text import code_block, flat, json_of, plain_markdown, safe


def controls(text):
    return {each for each in text if unicodedata.category(each) == "Cc"}


@given(st.text())
def test_safe_text_has_no_control_but_tab_and_newline(text):
    assert controls(safe(text)) <= {"\t", "\n"}


@given(st.text())
def test_json_is_one_line_without_controls_and_reads_back(text):
    line = json_of(text)
    assert not controls(line) and len(line.splitlines()) == 1 and json.loads(line) == text


@given(st.text("`~a \n").map(lambda text: f"{text}\n"))
def test_no_text_breaks_out_of_its_code_block(text):
    assert [token.content for token in MarkdownIt().parse(code_block(text))] == [text]


@given(st.text("a1 _*`\\[]()<>&;#~|!+-=.:/"))
def test_plain_markdown_is_shown_as_it_is(text):
    blocks = MarkdownIt().enable("strikethrough").parse(plain_markdown(text))
    assert [block.type for block in blocks[:1]] == ["paragraph_open"] * bool(text.strip())
    spans = [span for block in blocks for span in block.children or ()]
    assert [(span.type, span.content) for span in spans] == [("text", flat(text))] * bool(blocks)
