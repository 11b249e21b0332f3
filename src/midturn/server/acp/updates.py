"""Messages and events as ACP's session updates."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from midturn.agents.acp.calls import PATH_ARGUMENTS
from midturn.agents.acp.schema import Block, Location, ToolContent, ToolUpdate
from midturn.core.entries import new_id
from midturn.core.events import ApprovalRequested, Delta, ThinkingDelta
from midturn.core.messages import (
    AssistantMessage,
    Image,
    Message,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    UserMessage,
)
from midturn.core.text import code_block, plain_markdown
from midturn.process.frames import Json
from midturn.tools.diff import lines_of

Update = Json | ToolUpdate
LIVE_OUTPUT = 16 * 1024  # characters; each update replaces the one before
_NAMES = {  # of every agent's tools, in lower case
    "read": ("read", "read_file", "ls", "list_directory"),
    "edit": ("write", "edit", "write_file", "replace", "apply_patch", "notebookedit"),
    "search": ("grep", "find", "glob", "grep_search"),
    "execute": ("bash", "shell", "exec_command", "run_shell_command", "execute"),
    "fetch": ("webfetch", "websearch", "web_fetch", "web_search", "fetch"),
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names}
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@")


def chunk(kind: str, block: Text | Image) -> Json:
    """`kind` is `user_message`, `agent_message` or `agent_thought`."""
    return {"sessionUpdate": f"{kind}_chunk", "content": Block.of(block)}


def streamed(delta: Delta, *, after_a_reply: bool) -> Json:
    """An editor joins neighbouring chunks, so a reply that follows another starts a paragraph."""
    if isinstance(delta, ThinkingDelta):
        return chunk("agent_thought", Text(delta.text))
    return chunk("agent_message", Text("\n\n" * (after_a_reply and not delta.offset) + delta.text))


def remark(*lines: str) -> Json:
    """midturn's own words, set off from the model's. They may quote a command, or an error."""
    quoted = "".join(f"> {plain_markdown(line)}  \n" for line in lines)
    return chunk("agent_message", Text(f"\n\n{quoted}\n"))


def spoken(message: Message) -> Iterator[Json]:
    if isinstance(message, UserMessage):
        yield from (chunk("user_message", block) for block in message.content)
    elif isinstance(message, AssistantMessage):
        for block in message.content:
            if not isinstance(block, ToolCall) and block.text:
                kind = "agent_thought" if isinstance(block, Thinking) else "agent_message"
                yield chunk(kind, Text(block.text))


class Calls:
    """The open tool calls. Each gets an id of its own, since a model may use one again."""

    def __init__(self, cwd: str) -> None:
        self._cwd = Path(cwd)
        self._open: dict[str, ToolUpdate] = {}
        self._output: dict[str, str] = {}

    def of_message(self, message: Message) -> Iterator[ToolUpdate]:
        for call in message.calls if isinstance(message, AssistantMessage) else ():
            yield from self.announce(call)
        if isinstance(message, ToolResult) and message.call_id in self._open:
            yield self._ended(message)

    def announce(self, call: ToolCall) -> Iterator[ToolUpdate]:
        if call.id not in self._open:
            named = (call.arguments.get(name) for name in PATH_ARGUMENTS)
            paths = [path for path in named if isinstance(path, str)]
            command = call.arguments.get("command") or call.arguments.get("cmd")
            title = command or " ".join(
                [call.name, *(p.removeprefix(f"{self._cwd}/") for p in paths)]
            )
            self._open[call.id] = ToolUpdate(
                new_id(),
                "tool_call",
                title=str(title),
                kind=_KINDS.get(call.name.lower(), "other"),
                status="pending",
                locations=[Location(str(self._cwd / path)) for path in paths],
                raw_input=call.arguments,
            )
            yield self._open[call.id]

    def started(self, call: ToolCall, summary: str) -> ToolUpdate:
        id = self._open[call.id].tool_call_id
        return ToolUpdate(id, "tool_call_update", title=summary, status="in_progress")

    def progressed(self, call_id: str, text: str) -> Iterator[ToolUpdate]:
        if shown := self._open.get(call_id):
            output = self._output[call_id] = (self._output.get(call_id, "") + text)[-LIVE_OUTPUT:]
            yield ToolUpdate(
                shown.tool_call_id, "tool_call_update", content=[_literal(Text(output))]
            )

    def asked(self, approval: ApprovalRequested) -> ToolUpdate:
        """All that an answer allows."""
        shown, action = self._open[approval.call.id], approval.action
        content = list(self._diffs(action.diff or "", shown))
        content += [_literal(Text(text)) for text in (action.command, action.why) if text]
        return ToolUpdate(
            shown.tool_call_id,
            title=action.summary,
            kind=shown.kind,
            content=content,
            locations=[Location(action.path)] if action.path else shown.locations,
            raw_input=approval.call.arguments,
        )

    def _ended(self, result: ToolResult) -> ToolUpdate:
        shown, diff = self._open.pop(result.call_id), (result.details or {}).get("diff")
        self._output.pop(result.call_id, None)
        content = list(self._diffs(diff, shown)) if isinstance(diff, str) else []
        return ToolUpdate(
            shown.tool_call_id,
            "tool_call_update",
            status="failed" if result.is_error else "completed",
            content=content or [_literal(block) for block in result.content],
        )

    def _diffs(self, unified: str, shown: ToolUpdate) -> Iterator[ToolContent]:
        """One for each hunk: the whole texts are not stored."""
        path = shown.locations[0].path if shown.locations else str(self._cwd)
        lines = iter(lines_of(unified))
        for line in lines:
            if line.startswith("+++ ") and line.strip() != "+++ /dev/null":
                path = str(self._cwd / line[4:].rstrip("\n").removeprefix("b/"))
            elif hunk := _HUNK.match(line):
                old, new = _sides(lines, int(hunk[2] or 1), int(hunk[3] or 1))
                before = None if hunk[1] == "0" else old
                yield ToolContent("diff", path=path, old_text=before, new_text=new)


def _sides(lines: Iterator[str], old_count: int, new_count: int) -> tuple[str, str]:
    """Read one hunk by its counts, since a changed line may look like a header."""
    old: list[str] = []
    new: list[str] = []
    for line in islice(lines, None if old_count or new_count else 0):
        old += [line[1:]] if line[0] in " -" else []
        new += [line[1:]] if line[0] in " +" else []
        if len(old) >= old_count and len(new) >= new_count:
            break
    return "".join(old), "".join(new)


def _literal(block: Text | Image) -> ToolContent:
    """An editor reads text as Markdown, so output is fenced."""
    if isinstance(block, Text):
        block = Text(code_block(block.text.rstrip()))
    return ToolContent("content", Block.of(block))
