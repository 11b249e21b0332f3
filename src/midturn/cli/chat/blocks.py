"""Prompts, tool calls, their output and their diffs, as painted lines."""

import re
from collections.abc import Iterator

from msgspec import Struct

from midturn.cli.chat.attachments import split_prompt
from midturn.cli.chat.painting import lines_of
from midturn.cli.display.receipts import receipt_lines
from midturn.cli.display.text import Style, clip, one_line, paint
from midturn.core.messages import Image, ToolCall, ToolResult, UserMessage
from midturn.core.receipts import Receipt
from midturn.core.wording import counted

GUTTER = f"  {paint('│', 'dim')} "
GUTTER_COLUMNS = 4
OUTPUT_LINES, DIFF_LINES, PROMPT_LINES, PROMPT_CHARACTERS = 4, 40, 20, 2000
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_MARKS: dict[str, Style] = {"+": "green", "-": "red", " ": "dim"}


class Block(Struct, frozen=True):
    """`lines` are shown. If they leave something out, unfolding shows `heading` and `whole`."""

    lines: list[str]
    heading: str = ""
    whole: str | None = None
    is_diff: bool = False

    def unfolded(self) -> list[str]:
        return [self.heading, *(diff_lines if self.is_diff else quoted)(self.whole or "")]


def prompt_block(message: UserMessage) -> Block:
    typed, files = split_prompt(message.text)
    lines = lines_of(typed[:PROMPT_CHARACTERS])
    first, *rest = (paint(line, "bold") for line in lines[:PROMPT_LINES])
    heading = f"{paint('❯', 'cyan')} {first}"
    images = sum(isinstance(block, Image) for block in message.content)
    attached = [*map(one_line, files), *[counted(images, "image")] * bool(images)]
    notes = [f"attached {', '.join(attached)}"] * bool(attached)
    if folded := len(lines) > PROMPT_LINES or len(typed) > PROMPT_CHARACTERS:
        notes.append(f"… {counted(len(typed), 'character')} in all (ctrl-o)")
    body = [f"  {line}" for line in [*rest, *(paint(note, "dim") for note in notes)]]
    return Block([heading, *body], heading, message.text if folded or files else None)


def result_block(summary: str, result: ToolResult, columns: int, *, seen: str | None) -> Block:
    """`seen` is a diff that an approval has just shown."""
    mark = paint("✗", "red") if result.is_error else paint("●", "green")
    heading = f"{mark} {one_line(summary, 2 * columns)}"
    diff = (result.details or {}).get("diff")
    if result.is_error or not diff or not isinstance(diff, str):
        return _output_block(heading, result, columns)
    heading += f"  {diff_size(diff)}"
    if diff == seen:
        return Block([heading])
    lines = diff_lines(diff)
    if len(lines) <= DIFF_LINES:
        return Block([heading, *lines])
    kept = lines[: DIFF_LINES - 1]
    return Block(
        [heading, *kept, _folded(len(lines) - len(kept), "more line")], heading, diff, True
    )


def receipt_block(receipt: Receipt, columns: int) -> list[str]:
    lines = receipt_lines(receipt, columns - 2)
    return [f"{' ' if n else paint('◆', 'magenta')} {line}" for n, line in enumerate(lines)]


def call_summary(call: ToolCall, summary: str | None = None) -> str:
    """There is no `summary` of a call that never started, or did before this chat was watching."""
    if isinstance(command := call.arguments.get("command"), str) and summary in (None, command):
        return f"$ {command}"
    if (plan := call.arguments.get("plan")) and summary in (None, plan):
        return "the plan"
    values = (call.arguments.get("path"), *call.arguments.values())
    return summary or f"{call.name} {next((v for v in values if isinstance(v, str)), '')}"


def quoted(text: str) -> list[str]:
    return [GUTTER + line for line in lines_of(text)]


def glimpse(lines: list[str], columns: int) -> list[str]:
    return [GUTTER + paint(clip(line, columns - GUTTER_COLUMNS), "dim") for line in lines]


def diff_lines(diff: str) -> list[str]:
    rows = list(_numbered(diff))
    width = max((len(number) for number, _ in rows), default=0)
    return [
        f"{GUTTER}{paint(number.rjust(width), 'dim')} {paint(line, _MARKS.get(line[:1], 'dim'))}"
        for number, line in rows
    ]


def diff_size(diff: str) -> str:
    marks = [line[:1] for _, line in _numbered(diff)]
    return " ".join(paint(f"{m}{marks.count(m)}", _MARKS[m]) for m in "+-" if m in marks)


def _output_block(heading: str, result: ToolResult, columns: int) -> Block:
    """The end of a command's output says how it went. What was only read is just counted."""
    lines = [line for line in lines_of(result.text) if line.strip()]
    if not result.is_error and result.name.lower() == "read" and len(lines) > 1:
        count = paint(counted(len(lines_of(result.text)), "line"), "dim")
        return Block([f"{heading}  {count}"], heading, result.text)
    if result.is_error and len(lines) == 1 and len(lines[0]) < OUTPUT_LINES * columns:
        return Block([heading, GUTTER + paint(lines[0], "dim")])
    kept = lines if len(lines) <= OUTPUT_LINES + 1 else lines[-OUTPUT_LINES:]
    hidden = [_folded(len(lines) - len(kept), "earlier line")] if len(kept) < len(lines) else []
    return Block([heading, *hidden, *glimpse(kept, columns)], heading, result.text or None)


def _folded(count: int, noun: str) -> str:
    return GUTTER + paint(f"… {counted(count, noun)} (ctrl-o)", "dim")


def _numbered(diff: str) -> Iterator[tuple[str, str]]:
    """Each line with its number in the file, without the header that names the one file."""
    lines = lines_of(diff)
    named = len(lines) > 1 and lines[0].startswith("--- ") and lines[1].startswith("+++ ")
    old = new = None
    for line in lines[2 * named :]:
        if hunk := _HUNK.match(line):
            if old is not None:
                yield "", "⋯"
            old, new = int(hunk[1]), int(hunk[2])
        elif old is None or new is None or line[:1] not in _MARKS:
            yield "", line
        else:
            yield str(old if line[0] == "-" else new), line
            old, new = old + (line[0] != "+"), new + (line[0] != "-")
