"""Prompts, tool calls, their output and their diffs, as painted lines."""

from msgspec import Struct

from midturn.cli.chat.attachments import split_prompt
from midturn.cli.display.quoting import GUTTER, diff_lines, diff_size, glimpse, quoted
from midturn.cli.display.receipts import receipt_lines
from midturn.cli.display.text import lines_of, one_line, paint
from midturn.core.messages import Image, ToolCall, ToolResult, UserMessage
from midturn.core.receipts import Receipt
from midturn.core.wording import counted, subject_of

OUTPUT_LINES, DIFF_LINES, PROMPT_LINES, PROMPT_CHARACTERS = 4, 40, 20, 2000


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


def result_block(summary: str, result: ToolResult, columns: int, *, seen: bool) -> Block:
    """`seen` says that an approval has just shown its diff."""
    mark = paint("✗", "red") if result.is_error else paint("●", "green")
    heading = f"{mark} {one_line(summary, 2 * columns)}"
    diff = (result.details or {}).get("diff")
    if result.is_error or not diff or not isinstance(diff, str):
        return _output_block(heading, result, columns)
    heading += f"  {diff_size(diff)}"
    if seen:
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
    command = call.arguments.get("command") or call.arguments.get("cmd")
    if isinstance(command, str) and summary in (None, command):
        return f"$ {command}"
    if (plan := call.arguments.get("plan")) and summary in (None, plan):
        return "the plan"
    return summary or f"{call.name} {subject_of(call)}"


def _output_block(heading: str, result: ToolResult, columns: int) -> Block:
    """The end of a command's output says how it went. What was only read is just counted."""
    lines = [line for line in lines_of(result.text) if line.strip()]
    if not result.is_error and result.name.lower() in ("read", "read_file") and len(lines) > 1:
        count = paint(counted(len(lines_of(result.text)), "line"), "dim")
        return Block([f"{heading}  {count}"], heading, result.text)
    if result.is_error and len(lines) == 1 and len(lines[0]) < OUTPUT_LINES * columns:
        return Block([heading, GUTTER + paint(lines[0], "dim")])
    kept = lines if len(lines) <= OUTPUT_LINES + 1 else lines[-OUTPUT_LINES:]
    hidden = [_folded(len(lines) - len(kept), "earlier line")] if len(kept) < len(lines) else []
    return Block([heading, *hidden, *glimpse(kept, columns)], heading, result.text or None)


def _folded(count: int, noun: str) -> str:
    return GUTTER + paint(f"… {counted(count, noun)} (ctrl-o)", "dim")
