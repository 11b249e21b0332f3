"""Markdown as painted lines, in the terminal's own colours, which suit light and dark alike."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache, reduce
from itertools import takewhile, zip_longest
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from midturn.cli.chat.folding import folded
from midturn.cli.display.text import GAP, RESET, Style, paint, width_of
from midturn.core.text import safe

Styles = tuple[Style, ...]
MAX_NESTING = 20
LEAST_COLUMNS = 4  # however deep a list is nested
TAG_STYLES: dict[str, Styles] = {
    "em": ("italic",),
    "strong": ("bold",),
    "s": ("struck",),
    "a": ("underline",),
    "code": ("cyan",),
    "th": ("bold",),
    "h1": ("bold", "underline"),
    **{f"h{level}": ("bold",) for level in range(2, 7)},
}
# By the names in a kind of Pygments token, such as `Name.Function`; the last that is here wins.
CODE_STYLES: dict[str, Style] = {
    "Comment": "dim",
    "Keyword": "blue",
    "Word": "blue",
    "Tag": "blue",
    "String": "yellow",
    "Number": "magenta",
    "Decorator": "magenta",
    "Builtin": "cyan",
    "Type": "cyan",
    "Subheading": "cyan",
    "Function": "green",
    "Class": "green",
    "Inserted": "green",
    "Deleted": "red",
}
_LAST_NEWLINE = re.compile(rf"\n(?=(?:{re.escape(RESET)})?\Z)")
_WITHIN_A_WORD = re.compile(r"[A-Za-z0-9][/*]*\Z")
_BETWEEN_CELLS = re.compile(r"(?<!\\)\|")
ALIGNMENTS = {"text-align:right": 1.0, "text-align:center": 0.5}  # the padding that goes first


def rendered(text: str, columns: int, styles: Styles = ()) -> list[str]:
    tokens = _parser().parse(text := safe(text).expandtabs(4))
    if _drops_text(tokens, text.split("\n")):
        return folded(text, columns)
    return _apart(_blocks(iter(tokens), columns, styles))


def _drops_text(tokens: list[Token], lines: list[str]) -> bool:
    """The parser leaves out what is nested too deeply, and the cells that a header lacks."""
    cells = 0
    for token in tokens:
        if token.level >= MAX_NESTING - 1:
            return True
        if token.type == "table_open":
            cells = 0
        elif token.type == "th_open":
            cells += 1
        elif token.type == "tr_open" and cells and token.map:
            row = lines[token.map[0]].lstrip(" >").removeprefix("|").rstrip(" |")
            if len(_BETWEEN_CELLS.findall(row)) >= cells:
                return True
    return False


@cache
def _parser() -> MarkdownIt:
    """Without the rules whose text a terminal could not show, and would lose."""
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": MAX_NESTING})
    return parser.enable(["strikethrough", "table"]).disable(["entity", "image", "reference"])


def _blocks(tokens: Iterator[Token], columns: int, styles: Styles) -> Iterator[list[str]]:
    """The lines of each block, until the token that closes what holds them."""
    columns = max(columns, LEAST_COLUMNS)
    for token in takewhile(lambda token: token.nesting >= 0, tokens):
        match token.type:
            case "inline":
                yield folded(_inline(token, styles), columns)
            case "fence" | "code_block":
                yield [row and GAP + row for row in folded(_code(token), columns - len(GAP))]
            case "hr":
                yield [paint("─" * columns, "dim")]
            case "table_open":
                yield _table(tokens, columns, styles)
            case "blockquote_open":
                bar, inside = paint("▌ ", "dim"), _blocks(tokens, columns - 2, (*styles, "dim"))
                yield [bar + line for line in _apart(inside)]
            case "bullet_list_open" | "ordered_list_open":
                yield [line for item in _blocks(tokens, columns, styles) for line in item]
            case "list_item_open":
                mark = f"{token.info}{token.markup} " if token.info else "• "
                inside = _blocks(tokens, columns - len(mark), styles)
                first, *rest = [line for block in inside for line in block] or [""]
                yield [paint(mark, "dim") + first, *(row and " " * len(mark) + row for row in rest)]
            case _:
                yield from _blocks(tokens, columns, styles + TAG_STYLES.get(token.tag, ()))


def _inline(token: Token, styles: Styles) -> str:
    stack, parts, address = [styles], [], ""
    for child in _with_literal_marks(token.children or []):
        own = stack[-1] + TAG_STYLES.get(child.tag, ())
        if child.nesting > 0:
            stack.append(own)
            address = str(child.attrs.get("href", address))
        elif child.nesting == 0:
            parts.append("\n" if child.tag == "br" else reduce(paint, own, safe(child.content)))
        else:
            stack.pop()
            if child.tag == "a" and child.markup != "autolink":  # it shows where it leads
                parts.append(paint(f" ({safe(address)})", "dim"))
    return "".join(parts)


def _with_literal_marks(children: list[Token]) -> Iterator[Token]:
    """Markdown takes `__init__`, `2*3*4` and `src/**/*` for emphasis. Their marks are text."""
    literal, before = [], ""
    for child in children:
        if child.tag in ("em", "strong"):
            if child.nesting > 0:
                literal.append(child.markup == "__" or bool(_WITHIN_A_WORD.search(before[-9:])))
            if literal[-1] if child.nesting > 0 else literal.pop():
                child = Token("text", "", 0, content=child.markup)
        before = before + child.content if child.type == "text" else ""
        yield child


def _code(token: Token) -> str:
    language, code = token.info.split()[:1], token.content.removesuffix("\n")
    if not (lexer := language and _lexer(language[0].lower())):
        return code
    pieces = ((text, _style_of(kind)) for kind, text in lexer.get_tokens(code))
    painted = "".join(paint(text, style) if style else text for text, style in pieces)
    return _LAST_NEWLINE.sub("", painted)  # which the lexer has added


@lru_cache
def _lexer(language: str) -> Any:
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


@cache
def _style_of(kind: tuple[str, ...]) -> Style | None:
    return next((CODE_STYLES[name] for name in reversed(kind) if name in CODE_STYLES), None)


def _table(tokens: Iterator[Token], columns: int, styles: Styles) -> list[str]:
    rows: list[list[str]] = []
    shares = []
    for token in takewhile(lambda token: token.type != "table_close", tokens):
        if token.type == "tr_open":
            rows.append([])
        elif token.type in ("th_open", "td_open"):
            shares.append(ALIGNMENTS.get(str(token.attrs.get("style")), 0))
            rows[-1].append(_inline(next(tokens), styles + TAG_STYLES.get(token.tag, ())))
    widths = _shared([max(map(width_of, cells)) for cells in zip(*rows, strict=True)], columns)
    rows.insert(1, [paint("─" * width, "dim") for width in widths])
    lines = []
    for row in rows:
        for cells in zip_longest(*map(folded, row, widths), fillvalue=""):
            lines.append(GAP.join(map(_aligned, cells, widths, shares)).rstrip(" "))
    return lines


def _shared(widths: list[int], columns: int) -> list[int]:
    """The narrow columns keep their width, and the others share what is left."""
    room = columns - len(GAP) * (len(widths) - 1)
    for number, width in enumerate(sorted(widths)):
        if width > (share := room // (len(widths) - number)):
            return [min(each, max(share, 2)) for each in widths]
        room -= width
    return widths


def _aligned(cell: str, width: int, share: float) -> str:
    before = int((spare := width - width_of(cell)) * share)
    return " " * before + cell + " " * (spare - before)


def _apart(blocks: Iterator[list[str]]) -> list[str]:
    return [line for block in blocks for line in ("", *block)][1:]
