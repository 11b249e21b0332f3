"""Codex's requests for approval: what each is about, how far it reaches, and how to answer it."""

from collections.abc import Mapping
from typing import Literal

from msgspec.structs import replace

from midturn.agents.codex import items
from midturn.agents.outside.reports import text_before, widest
from midturn.core.permission import Action
from midturn.process.frames import METHOD_NOT_FOUND, Incoming, Json, RpcError
from midturn.tools.diff import Change, unified
from midturn.tools.workspace import Workspace

COMMAND = "item/commandExecution/requestApproval"
PATCH = "item/fileChange/requestApproval"
GRANT = "item/permissions/requestApproval"
ELICITATION = "mcpServer/elicitation/request"


def subject(request: Incoming, open: Mapping[str, Json]) -> Json | None:
    """The item that is asked about. None for what is no approval, such as a form to fill in."""
    asked = request.params
    if request.method == GRANT:
        return {"id": asked["itemId"], "type": items.GRANT, "permissions": asked["permissions"]}
    if request.method == COMMAND and asked.get("command"):  # it may differ from the item's
        return {**asked, "id": asked["itemId"], "type": items.COMMAND}
    if request.method in (COMMAND, PATCH):
        return open.get(asked["itemId"])
    match request.method == ELICITATION and asked.get("_meta"):
        case {"codex_approval_kind": "mcp_tool_call", "tool_name": tool, **meta}:
            wanted = (asked["serverName"], tool, meta.get("tool_params") or {})
            for item in (item for item in open.values() if item["type"] == items.MCP):
                if (item["server"], item["tool"], item["arguments"] or {}) == wanted:
                    return item
    return None


def answer(request: Incoming, decision: Literal["accept", "decline", "cancel"]) -> Json | RpcError:
    if request.method == GRANT:
        granted = request.params["permissions"] if decision == "accept" else {}
        return {"permissions": granted, "scope": "turn"}
    if request.method in (COMMAND, PATCH, ELICITATION):
        return {"action" if request.method == ELICITATION else "decision": decision}
    return RpcError(METHOD_NOT_FOUND, f"midturn does not answer {request.method}")


def action_of(item: Json, asked: Json, workspace: Workspace) -> Action:
    """What a yes to the request `asked` would let `item` do."""
    summary = items.summary_of(item, workspace)
    because = f"; it says: {asked['reason']}" if asked.get("reason") else ""
    if item["type"] == items.PATCH:
        actions = [workspace.writing(path) for path in items.paths_of(item)]
        if root := asked.get("grantRoot"):
            actions.append(Action("beyond", "", f"it asks to go on writing under {root}"))
        diff = "".join(_planned(change, workspace) for change in item["changes"])
        return replace(widest(actions), summary=summary, diff=diff)
    if item["type"] == items.MCP:
        return Action("beyond", summary, "it is a tool of one of Codex's own MCP servers")
    if item["type"] == items.GRANT:
        summary = f"let commands use {_wishes(item['permissions'])}"
        return Action("beyond", summary, f"this holds for the rest of the turn{because}")
    # A request to leave the sandbox looks like any other, as the model need give no reason.
    more = asked.get("additionalPermissions")
    why = f"it asks for {_wishes(more)}" if more else "Codex may run it outside its sandbox"
    whole = asked.get("kind", "command") == "command"  # else it is input for a running one
    return Action("beyond", summary, why + because, command=summary if whole else None)


def _planned(change: Json, workspace: Workspace) -> str:
    """Codex shows a file that it would overwrite as a new one, without the text that is lost."""
    path = change["path"]
    if change["kind"]["type"] == "add" and (old := text_before(workspace.writing(path))):
        return unified(workspace.shown(path), old, [Change(0, len(old), change["diff"])])
    return items.file_diff(change, workspace)


def _wishes(permissions: Json) -> str:
    wishes = ["the network"] if (permissions.get("network") or {}).get("enabled") else []
    files = permissions.get("fileSystem") or {}
    for access in ("read", "write"):  # the older form, which may come alone or beside the entries
        wishes += (f"{access} access to {path}" for path in files.get(access) or ())
    for entry in files.get("entries") or ():
        wishes.append(f"{entry['access']} access to {entry['path'].get('path', entry['path'])}")
    return " and ".join(dict.fromkeys(wishes)) or "more than the sandbox gives"
