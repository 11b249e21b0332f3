"""Codex's items as tool calls: what was asked, and what came of it."""

import re
import shlex

import msgspec

from midturn.agents.outside.reports import Ending
from midturn.core.messages import Content, Image, Text, ToolCall, ToolResult, content_of
from midturn.process.frames import Json
from midturn.tools.diff import lines_of
from midturn.tools.workspace import Workspace

COMMAND, PATCH, MCP = "commandExecution", "fileChange", "mcpToolCall"
GRANT = "permissions"  # a request for more than the sandbox gives, for the rest of the turn
# The other tools, each with the field that says what it was used for.
_OTHERS = {
    GRANT: ("request_permissions", "permissions"),
    "webSearch": ("web_search", "query"),
    "imageView": ("view_image", "path"),
    "imageGeneration": ("image_generation", "revisedPrompt"),
}
CALLS = frozenset((COMMAND, PATCH, MCP, *_OTHERS))
_VERBS = {"add": "write", "update": "edit", "delete": "delete"}
# The model may name any program as its shell, and then that is part of what it runs.
_SHELL = re.compile(r"(/usr(/local)?|/opt/homebrew)?/bin/(ba|z|da)?sh -l?c ")


def call_of(item: Json, workspace: Workspace) -> ToolCall:
    """Named and shaped as Codex's own tools are, so that it can be given its calls back."""
    id, kind = item["id"], item["type"]
    if kind == COMMAND:
        return ToolCall(id, "exec_command", {"cmd": _script(item), "workdir": item.get("cwd")})
    if kind == PATCH:
        return ToolCall(id, "apply_patch", {"patch": diff_of(item, workspace)})
    if kind == MCP:
        given = item["arguments"] or {}  # any JSON that the model wrote
        arguments = given if isinstance(given, dict) else {"arguments": given}
        return ToolCall(id, f"mcp__{item['server']}__{item['tool']}", arguments)
    name, field = _OTHERS[kind]
    return ToolCall(id, name, {field: item.get(field)})


def summary_of(item: Json, workspace: Workspace) -> str:
    if item["type"] == COMMAND:
        return _script(item)
    if item["type"] == PATCH:
        return ", ".join(_change_summary(change, workspace) for change in item["changes"])
    return call_of(item, workspace).name


def result_of(item: Json, workspace: Workspace) -> ToolResult:
    call, status = call_of(item, workspace), item.get("status", "completed")
    if status == "declined":
        return ToolResult.failure(call, "Not run: it was declined.")
    failed, details = status == "failed", None
    if item["type"] == COMMAND:
        content = Ending(item.get("aggregatedOutput") or "", item.get("exitCode")).content()
    elif item["type"] == MCP:
        error = item.get("error")
        content = content_of(error["message"]) if error else _mcp_content(item.get("result") or {})
    else:
        content = content_of("It failed." if failed else "Done.")
        details = {"diff": call.arguments["patch"]} if item["type"] == PATCH else None
    return ToolResult(call.id, call.name, content, failed, details)


def _script(item: Json) -> str:
    """The command as the model wrote it, without the shell that Codex puts around it."""
    command: str = item["command"]
    words = shlex.split(command) if _SHELL.match(command) else []
    return words[2] if len(words) == 3 else command


def paths_of(item: Json) -> list[str]:
    named = (p for change in item["changes"] for p in (change["path"], _new_path(change)))
    return list(dict.fromkeys(named))


def _new_path(change: Json) -> str:
    return str(change["kind"].get("move_path") or change["path"])


def _change_summary(change: Json, workspace: Workspace) -> str:
    old, new = workspace.shown(change["path"]), workspace.shown(_new_path(change))
    return f"{_VERBS[change['kind']['type']]} {old}" if old == new else f"move {old} to {new}"


def diff_of(item: Json, workspace: Workspace) -> str:
    return "".join(file_diff(change, workspace) for change in item["changes"])


def file_diff(change: Json, workspace: Workspace) -> str:
    """For a file that is added or deleted, Codex gives its text in place of a diff."""
    old, new = f"a/{workspace.shown(change['path'])}", f"b/{workspace.shown(_new_path(change))}"
    hunks = change["diff"].removesuffix(f"\n\nMoved to: {_new_path(change)}")
    lines = lines_of(hunks)
    if change["kind"]["type"] == "add":
        old, hunks = "/dev/null", "+".join([f"@@ -0,0 +1,{len(lines)} @@\n", *lines])
    elif change["kind"]["type"] == "delete":
        new, hunks = "/dev/null", "-".join([f"@@ -1,{len(lines)} +0,0 @@\n", *lines])
    return "\n".join((f"--- {old}", f"+++ {new}", hunks.removesuffix("\n"), ""))


def _mcp_content(result: Json) -> Content:
    structured = result.get("structuredContent")
    return tuple(map(_mcp_block, result.get("content") or ([structured] if structured else ())))


def _mcp_block(block: Json) -> Text | Image:
    match block:
        case {"type": "text", "text": text}:
            return Text(text)
        case {"type": "image", "data": data, "mimeType": media_type}:
            return Image(data, media_type)
    return Text(msgspec.json.encode(block).decode())
