"""Putting each of Claude Code's tool calls to the session.

The user's own allow rules would skip `can_use_tool`, but nothing skips a PreToolUse hook.
"""

import asyncio
from pathlib import Path

from msgspec.structs import replace

from midturn.agents.claude.sandbox import Sandbox
from midturn.agents.outside.reports import text_before
from midturn.agents.outside.runner import OutsideRunner
from midturn.agents.protocol import Grant
from midturn.core.errors import Vetoed
from midturn.core.messages import ToolCall
from midturn.core.permission import Action
from midturn.process.frames import Incoming, Json
from midturn.tools.diff import Change, unified

REQUESTS = ("hook_callback", "can_use_tool")
# A person may take days. The timeout is in seconds, and near the most that its timers take.
HOOKS = {"PreToolUse": [{"hookCallbackIds": ["gate"], "timeout": 2_000_000}]}

# Each with the argument that names its path.
_READS = {"Read": "file_path", "Glob": "path", "Grep": "path", "LSP": "filePath"}
_WRITES = {"Write": "file_path", "Edit": "file_path", "NotebookEdit": "notebook_path"}
# These touch only the conversation. What a subagent or a skill then calls passes the gate itself.
_HARMLESS = frozenset(
    {"Agent", "Task", "Skill", "ToolSearch", "EnterPlanMode", "ReportFindings", "TodoWrite"}
    | {"TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskStop", "TaskUpdate"}
)
_NETWORK = {"WebFetch": "url", "WebSearch": "query", "SandboxNetworkAccess": "host"}


class Gate:
    def __init__(self, runner: OutsideRunner, sandbox: Sandbox, plans: Path) -> None:
        self._runner, self._host, self._sandbox, self._plans = runner, runner.host, sandbox, plans
        self._grants: dict[str, Grant] = {}  # of the calls that have no result yet

    async def decide(self, request: Incoming) -> Json:
        try:
            call = _call_in(request)
            allowed = (await self._grant(call)).call
        except Exception as error:  # Claude takes an error for an answer as leave to go on
            return self.refuse(request, str(error))
        if request.method == "hook_callback":
            changed = allowed.arguments != call.arguments
            return _hook("allow", **({"updatedInput": allowed.arguments} if changed else {}))
        return {"behavior": "allow", "updatedInput": allowed.arguments}

    def refuse(self, request: Incoming, why: str) -> Json:
        self._runner.recorder.refusals[request.params.get("tool_use_id")] = why
        if request.method == "hook_callback":
            return _hook("deny", permissionDecisionReason=why)
        return {"behavior": "deny", "message": why}

    def settle(self, call_id: str) -> str | None:
        """The call is over. Gives the diff that it was allowed."""
        grant = self._grants.pop(call_id, None)
        if not self._runner.aborting:  # else its command may not be gone yet
            self._sandbox.placeholders.remove(call_id)
        return grant.action.diff if grant else None

    def end_turn(self) -> None:
        self._grants.clear()
        self._sandbox.placeholders.remove()

    async def _grant(self, call: ToolCall) -> Grant:
        """Claude asks a second time about some calls; the user is asked once."""
        grant = self._grants.get(call.id)
        if grant and grant.call.arguments != call.arguments:
            grant = None
        while grant is None or grant.permission != self._host.permission:
            assessed_under = self._host.permission
            grant = await self._runner.authorize(call, self._assess)
            if call.name == "Bash" and grant.permission != assessed_under:
                action = await self._assess(grant.call)
                if action.reach != grant.action.reach and grant.permission != "full":
                    raise Vetoed(f"Not run, as the permission changed: {action.why}")
        if grant.action.reach == "sandboxed":
            self._sandbox.prepare(call.id)
        self._grants[call.id] = grant
        return grant

    async def _assess(self, call: ToolCall) -> Action:
        name, arguments = call.name, call.arguments
        if name == "Bash":
            await self._sandbox.hold(self._host.permission)
            command = arguments["command"]
            leaves = arguments.get("dangerouslyDisableSandbox")
            why = "it asks to leave the sandbox" if leaves else self._sandbox.gap(command)
            return Action("beyond" if why else "sandboxed", command, why, command=command)
        if name in _READS:
            workspace = self._host.workspace
            judge = workspace.searching if name == "Grep" else workspace.reading
            return judge(arguments.get(_READS[name]) or ".")
        if name in _WRITES:
            return await asyncio.to_thread(self._writing, call)
        if name == "ExitPlanMode":
            return Action("plan", str(arguments.get("plan") or "leave plan mode"))
        if name in _NETWORK:
            return Action("beyond", f"{name} {arguments[_NETWORK[name]]}", "it uses the network")
        if name in _HARMLESS and not arguments.get("isolation"):
            return Action("read", f"{name} {arguments.get('description', '')}".strip())
        return Action("beyond", name, "midturn does not know what this tool does")

    def _writing(self, call: ToolCall) -> Action:
        workspace, arguments = self._host.workspace, call.arguments
        verb = "write" if call.name == "Write" else "edit"
        action = workspace.writing(arguments[_WRITES[call.name]], verb)
        target = Path(str(action.path))
        if action.reach == "secret":
            return action
        if target.parent == self._plans.resolve() and target.suffix == ".md":
            return Action("read", "write down a plan", path=action.path)  # as plan mode demands
        if (text := text_before(action)) is None:
            return action
        changes = _changes(text, arguments)
        diff = unified(workspace.shown(str(target)), text, changes) if changes else None
        return replace(action, diff=diff)


def _call_in(request: Incoming) -> ToolCall:
    asked = request.params
    if request.method == "hook_callback":
        hooked = asked["input"]
        return ToolCall(asked["tool_use_id"], hooked["tool_name"], hooked["tool_input"])
    return ToolCall(asked["tool_use_id"], asked["tool_name"], asked["input"])


def _hook(decision: str, **more: object) -> Json:
    output = {"hookEventName": "PreToolUse", "permissionDecision": decision, **more}
    return {"hookSpecificOutput": output}


def _changes(text: str, arguments: Json) -> list[Change[str]]:
    if not (old := arguments.get("old_string")):
        new = arguments.get("content", arguments.get("new_string"))
        return [] if new is None else [Change(0, len(text), new)]
    changes: list[Change[str]] = []
    start = text.find(old)
    while start >= 0 and (arguments.get("replace_all") or not changes):
        changes.append(Change(start, start + len(old), arguments["new_string"]))
        start = text.find(old, start + len(old))
    return changes
