"""The top-level text fields of a Markdown file's YAML front matter."""

import re

import msgspec

_BLOCK = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^([\w-]+)[ \t]*:(.*(?:\n(?:[ \t].*)?$)*)", re.MULTILINE)


def split_front_matter(text: str) -> tuple[dict[str, str], str]:
    """The fields, each folded to one line, and the text after them."""
    if not (block := _BLOCK.match(text)):
        return {}, text
    fields = {name.lower(): _scalar(value) for name, value in _FIELD.findall(block[1])}
    return fields, text[block.end() :]


def _scalar(source: str) -> str:
    value = " ".join(source.split())
    if block := re.match(r"[|>][-+\d]* ", value):
        return value[block.end() :]
    if quoted := re.match(r"'((?:[^']|'')*)'", value):
        return quoted[1].replace("''", "'")
    if quoted := re.match(r'"((?:[^"\\]|\\.)*)"', value):
        try:
            return " ".join(msgspec.json.decode(quoted[0], type=str).split())
        except msgspec.DecodeError:  # an escape that YAML has and JSON lacks
            return quoted[1]
    return value.partition(" #")[0]
