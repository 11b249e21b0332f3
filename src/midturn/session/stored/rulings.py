"""Whether a call may start, given the session's state at this moment."""

from midturn.core.messages import ToolCall
from midturn.core.permission import MEANINGS, Action, Ruling, judge
from midturn.core.state import State
from midturn.session.equipment.plans import ProposePlan
from midturn.tools.commands import starts_with


def rule(state: State, call: ToolCall, action: Action) -> tuple[Ruling, str]:
    """The ruling, with a reason that the model can act on."""
    permission = state.effective.permission
    if reason := switched_off(state, call):
        return "refuse", reason
    ruling = judge(permission, action.reach)
    if ruling == "refuse":
        because = f" ({action.why})" if action.why else ""
        return ruling, f"Refused{because}. The permission is {permission}: {MEANINGS[permission]}."
    if ruling == "ask" and action.command is not None:
        for reach, prefix in state.prefixes:
            if reach == action.reach and starts_with(action.command, prefix):
                return "allow", f"The user allowed commands that start with {prefix}."
    return ruling, f"The permission is {permission}."


def switched_off(state: State, call: ToolCall) -> str | None:
    tools = state.effective.tools
    if tools is None or call.name in (*tools, ProposePlan.spec.name):
        return None
    return f"Refused: the tool {call.name} is switched off. Active: {', '.join(tools) or 'none'}."
