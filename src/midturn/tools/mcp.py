"""The tools of an MCP server."""

import asyncio
import base64
import io
from contextlib import AsyncExitStack
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Self

from midturn.core.errors import InvalidInput, MidturnError, suggest
from midturn.core.messages import Content, content_of, well_formed
from midturn.core.permission import Action
from midturn.core.resources import ToolSpec, legal_name
from midturn.process.child import Child
from midturn.settings.extras import install_command
from midturn.settings.schema import McpSettings
from midturn.tools import images
from midturn.tools.base import Tool, ToolContext, ToolError, ToolOutput
from midturn.tools.custom import action_of, as_json
from midturn.tools.files import in_thread
from midturn.tools.output import bounded
from midturn.tools.workspace import Workspace

if TYPE_CHECKING:
    from mcp import Client, types

CONNECT_TIMEOUT = 60  # seconds; `npx` and `uvx` may first download the server
CALL_TIMEOUT = 600
MAX_TOOLS = 1000


class McpServer:
    """The `mcp` client must be left in the task that entered it, so a task of its own holds it."""

    def __init__(self, name: str, settings: McpSettings, workspace: Workspace) -> None:
        self.name = name
        self.tools: list[Tool] = []
        self._settings, self._workspace = settings, workspace
        self._child: Child | None = None
        self._client: Client | None = None
        self._failure = "it was closed"
        self._settled = asyncio.Event()
        self._holder = asyncio.create_task(self._hold())

    @classmethod
    async def connect(cls, name: str, settings: McpSettings, workspace: Workspace) -> Self:
        """Raises `InvalidInput` if the settings are wrong, or the server does not come up."""
        if bool(settings.command) == bool(settings.url):
            raise InvalidInput(f"the MCP server {name!r} needs either a command or a url")
        if not find_spec("mcp"):
            raise InvalidInput(f"the MCP server {name!r} needs a package: {install_command('mcp')}")
        await in_thread(lambda: __import__("midturn.tools.mcp_transport"))  # takes most of a second
        server = cls(name, settings, workspace)
        try:
            await server._settled.wait()
            if not server._client:
                raise InvalidInput(f"the MCP server {name!r} did not start: {server._failure}")
        except BaseException:
            await server.close()
            raise
        return server

    async def close(self) -> None:
        if self._client or not self._settled.is_set():
            self._client = None
            self._settled.set()
            self._holder.cancel()
        await asyncio.wait([self._holder])

    async def call(
        self, tool: str, arguments: dict[str, Any], context: ToolContext
    ) -> "types.CallToolResult":
        async def report(progress: float, total: float | None, message: str | None) -> None:
            await context.progress(well_formed(f"{message or f'{progress:g}'}\n"))

        if not self._client:
            raise ToolError(f"The MCP server {self.name!r} is gone: {self._failure}")
        try:
            return await self._client.call_tool(tool, arguments, CALL_TIMEOUT, report)
        except Exception as error:
            raise ToolError(f"The MCP server {self.name!r} failed: {self._why(error)}") from error

    async def _hold(self) -> None:
        from mcp import Client

        from midturn.tools import mcp_transport

        settings, workspace = self._settings, self._workspace
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT) as deadline, AsyncExitStack() as stack:
                if settings.url:
                    transport = mcp_transport.over_http(settings.url, settings.headers)
                else:
                    environ = workspace.keyless_environ() | settings.env
                    self._child = await Child.spawn(
                        settings.command, cwd=workspace.root, env=environ, stdin=True
                    )
                    transport = mcp_transport.over_pipes(
                        await stack.enter_async_context(self._child)
                    )
                client = await stack.enter_async_context(Client(transport))
                self.tools = self._tools_from(await _listed(client))
                deadline.reschedule(None)
                self._client = client
                self._settled.set()
                await asyncio.Event().wait()
        except Exception as error:
            self._failure = self._why(error)
        finally:
            self._client = None
            self._settled.set()

    def _tools_from(self, listed: "dict[str, types.Tool]") -> list[Tool]:
        safe = self._settings.safe
        safe = (tuple(listed) if safe else ()) if isinstance(safe, bool) else safe
        for name in set(safe) - listed.keys():
            raise MidturnError(f"it has no tool {name!r} to call safe{suggest(name, (*listed,))}")
        return [_McpTool(self, tool, name in safe) for name, tool in listed.items()]

    def _why(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return "it did not answer in time"
        if isinstance(error, OSError) and error.filename:
            return well_formed(f"cannot run {error.filename!r}: {error.strerror}")
        why = " ".join(str(error).split())[:2000] or type(error).__name__
        if self._child and self._child.returncode not in (None, 0, -15):
            why += f"; it {self._child.describe_exit()}"
        return well_formed(why)


class _McpTool:
    def __init__(self, server: McpServer, tool: "types.Tool", safe: bool) -> None:
        self._server, self._name, self._safe = server, tool.name, safe
        schema = {"type": "object", "properties": {}, **tool.input_schema}
        name = legal_name(f"{server.name}__{tool.name}")
        self.spec = ToolSpec(name, tool.description or tool.name, schema)
        self.group = "read" if safe else None

    async def assess(self, arguments: dict[str, Any], workspace: Workspace) -> Action:
        return action_of(self.spec.name, arguments, safe=self._safe)

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolOutput:
        result = await self._server.call(self._name, arguments, context)
        content = await in_thread(lambda: _content(result, context.workspace))
        return ToolOutput(content, result.is_error)


async def _listed(client: "Client") -> "dict[str, types.Tool]":
    tools: dict[str, types.Tool] = {}
    cursor = None
    while len(tools) <= MAX_TOOLS:
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: tool for tool in page.tools}
        if not (cursor := page.next_cursor):
            return tools
    raise MidturnError(f"it has more than {MAX_TOOLS} tools")


def _content(result: "types.CallToolResult", workspace: Workspace) -> Content:
    texts: list[str] = []
    pictures: Content = ()
    for block in result.content:
        if block.type == "text":
            texts.append(block.text)
        elif block.type == "image":
            try:
                pictures += images.prepared(io.BytesIO(base64.b64decode(block.data)))
            except (ToolError, ValueError) as error:
                texts.append(f"[{error}]")
        elif block.type == "resource":
            texts.append(getattr(block.resource, "text", f"[Binary data: {block.resource.uri}]"))
        elif block.type == "resource_link":
            texts.append(f"[{block.name}: {block.uri}]")
        else:
            texts.append(f"[A block of {block.type}, which cannot be shown.]")
    if not texts and result.structured_content is not None:
        texts.append(as_json(result.structured_content))
    return content_of(bounded("\n".join(texts), workspace)) + pictures or content_of("[No output.]")
