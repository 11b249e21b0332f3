"""A command that the user runs in the session, which needs nobody's approval."""

from midturn.core.entries import new_id
from midturn.core.errors import InvalidInput
from midturn.core.messages import CustomMessage, ToolResult, shell_message
from midturn.tools.base import ToolContext, ToolError
from midturn.tools.builtin.registry import BUILTIN
from midturn.tools.workspace import Workspace


async def run_shell(command: str, workspace: Workspace) -> tuple[ToolResult, CustomMessage]:
    """The result, and the message that tells the model of it."""

    async def ignore(text: str) -> None:
        pass

    bash, arguments, call_id = BUILTIN["bash"], {"command": command}, new_id()
    try:
        action = await bash.assess(arguments, workspace)
        output = await bash.run(arguments, ToolContext(call_id, workspace, "full", action, ignore))
    except ToolError as error:
        raise InvalidInput(str(error)) from error
    result = ToolResult(call_id, "bash", output.content, output.is_error, output.details)
    return result, shell_message(command, result.text)
