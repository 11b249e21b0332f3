"""Text that a terminal or a Markdown reader shows, and does not obey."""

import re

import msgspec

# Control characters but tab and newline, the marks that reorder text, and lone surrogates.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# JSON itself escapes only the lower controls. Some readers end a line at the two separators.
_UNSAFE_IN_JSON = re.compile(r"[\x7f-\x9f\u2028\u2029]")
# What would be markup anywhere in a line, and at its start. An `_` within a word is none.
_MARKUP = r"[\\`*\[<~|]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|^[#>+=-]"


def safe(text: str) -> str:
    """`text` with its control characters spelled out, so that a terminal shows them."""
    if text.isprintable():
        return text
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def code_block(text: str, language: str = "") -> str:
    fence, text = _fence(text, 3), text.removesuffix("\n")
    return f"{fence}{language}\n{text}\n{fence}"


def code_span(text: str) -> str:
    text = " ".join(text.split())
    fence, padding = _fence(text, 1), " " * ("`" in text)
    return text and f"{fence}{padding}{text}{padding}{fence}"


def plain_markdown(text: str) -> str:
    """One line that Markdown shows as it is."""
    escaped = re.sub(_MARKUP, r"\\\g<0>", flat(text))
    return re.sub(r"^(\d+)([.)](?: |$))", r"\1\\\2", escaped)  # nor is it a numbered list


def _fence(text: str, least: int) -> str:
    """More backticks than any run of them in `text`."""
    runs = re.findall("`+", text) if "`" in text else ()
    return "`" * max(least, max(map(len, runs), default=0) + 1)


def flat(text: str) -> str:
    """Safe, and on one line."""
    return safe(" ".join(text.split()))


def json_of(value: object) -> str:
    text = msgspec.json.encode(value).decode()
    if text.isascii() and "\x7f" not in text:
        return text
    return _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
