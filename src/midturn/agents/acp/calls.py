"""A tool call as ACP tells of it piece by piece, and how far it reaches."""

from typing import Any

import msgspec
from msgspec.structs import replace

from midturn.agents.acp.profiles import AcpProfile
from midturn.agents.acp.schema import ToolContent, ToolUpdate
from midturn.agents.outside.reports import Ending, widest
from midturn.core.messages import Content, Text, ToolCall, content_of
from midturn.core.permission import Action, Permission, judge
from midturn.process.frames import Incoming
from midturn.tools.diff import Change, unified
from midturn.tools.workspace import Workspace

WRITES = ("edit", "delete", "move")
PATH_ARGUMENTS = ("path", "file_path", "filePath", "dir_path", "notebook_path")
_REMEDY = (
    "; to run them, the user must set the permission to workspace and approve each, set it to "
    "full, or switch to the agent native, claude or codex"
)


class Call:
    def __init__(self, first: ToolUpdate, profile: AcpProfile, permission: Permission) -> None:
        self.id, self._profile = first.tool_call_id, profile
        self.permission = permission  # when it was announced
        self.kind, self.title, self.status = "other", "", "pending"
        self.request: Incoming | None = None  # the latest for permission
        self.asked = self.recorded = False  # whether it was put to the gate, and into the log
        self.shown = ""  # its output so far
        self._input: dict[str, Any] = {}
        self._paths: dict[str, None] = {}
        self._diffs: list[ToolContent] = []
        self._output: Content = ()
        self._raw_output: Any = None
        prefix, found, _ = self.id.partition("__")
        names = {
            "meta": (first.meta or {}).get("toolName"),
            "title": first.title,
            "id": found and prefix,
        }
        self._name = str(names[profile.tool_name] or first.kind or "tool")

    @property
    def finished(self) -> bool:
        return self.status in ("completed", "failed")

    def merge(self, update: ToolUpdate) -> None:
        content = update.content or ()
        asking = update.session_update is None  # its input may be a digest of the model's
        if asking or not (self._diffs and self._profile.whole_diff_first):
            self._diffs = [part for part in content if part.type == "diff"] or self._diffs
        self._paths |= dict.fromkeys(place.path for place in update.locations or ())
        self._paths |= dict.fromkeys(part.path for part in self._diffs if part.path)
        if update.kind not in (None, "other"):
            self.kind = str(update.kind)
        self._name = update.name or self._name
        self.title = update.title or self.title
        if isinstance(update.raw_input, dict) and not (asking and self._profile.input_follows):
            self._input = update.raw_input or self._input
        if not asking:
            self.status = update.status or self.status
        if update.session_update == "tool_call_update" or self.finished:
            if update.content is not None:
                self._output = tuple(part.content.content() for part in content if part.content)
            self._raw_output = update.raw_output or self._raw_output

    @property
    def command(self) -> str | None:
        command = self.title if self._profile.title_is_command else self._input.get("command")
        return command if self.kind == "execute" and isinstance(command, str) else None

    @property
    def summary(self) -> str:
        return self.command or self.title or self._name

    @property
    def output(self) -> str:
        return "\n".join(block.text for block in self._output if isinstance(block, Text))

    @property
    def ending(self) -> Ending | None:
        """Of a finished command, if the agent tells."""
        if self.kind != "execute":
            return None
        return self._profile.ending(self.output, self._raw_output)

    def as_call(self) -> ToolCall:
        """Where the agent keeps the model's arguments to itself, what it shows stands in."""
        shown = {"command": self.command} if self.command else {"title": self.title}
        if self._paths and not self.command:
            shown["path"] = next(iter(self._paths))
        return ToolCall(self.id, self._name, self._input or shown)

    def result(self, diff: str | None) -> Content:
        raw = self._raw_output or ""
        text = raw if isinstance(raw, str) else msgspec.json.encode(raw).decode()
        return self._output or content_of(diff or text or f"[{self.status}; no output was shown]")

    def diff(self, workspace: Workspace) -> str | None:
        """It may take long for a large file."""
        diffs = (
            unified(
                workspace.shown(part.path or ""), old, [Change(0, len(old), part.new_text or "")]
            )
            for part in self._diffs
            for old in (part.old_text or "",)
        )
        return "".join(diffs) or None

    def action(self, workspace: Workspace) -> Action:
        """It may take long, as `diff` does."""
        named = (self._input.get(name) for name in PATH_ARGUMENTS)
        paths = [*self._paths, *(path for path in named if path and isinstance(path, str))]
        if self.kind in WRITES and paths:
            actions = [workspace.writing(path, self._verb()) for path in paths]
            return replace(_worst(actions), diff=self.diff(workspace))
        if self.kind == "read" and paths:
            return _worst(list(map(workspace.reading, paths)))
        if self.kind == "search":
            return _worst(list(map(workspace.searching, paths or ["."])))
        if self.kind == "think":
            return Action("read", self.summary)
        if self.kind == "switch_mode":
            return Action("plan", self.summary)
        return Action("beyond", self.summary, self._why_beyond(), command=self.command)

    def _verb(self) -> str:
        """ACP's `edit` also stands for the writing of a whole file."""
        is_new = self._diffs and not any(part.old_text for part in self._diffs)
        return "write" if self.kind == "edit" and (is_new or "write" in self._name) else self.kind

    def _why_beyond(self) -> str:
        if self.kind == "fetch":
            return "it uses the network"
        if self.kind != "execute":
            return "midturn cannot tell what this call touches"
        why = f"{self._profile.title} runs commands outside the sandbox"
        return why + _REMEDY if judge(self.permission, "beyond") == "refuse" else why


def _worst(actions: list[Action]) -> Action:
    worst = widest(actions)
    others = len({action.path for action in actions}) - 1
    return replace(worst, summary=f"{worst.summary} and {others} more") if others else worst
