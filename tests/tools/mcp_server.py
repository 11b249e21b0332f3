"""A real MCP server: on stdio, or on HTTP at the listening socket whose descriptor it is given."""

import asyncio
import os
import socket
import sys

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer

server = MCPServer("test")


@server.tool()
async def add(a: int, b: int, context: Context) -> int:
    """Add two numbers."""
    await context.report_progress(1, 2, "halfway")
    return a + b


@server.tool(name="os.environ")
def environ() -> str:
    return f"{os.getpid()} {dict(os.environ)}"


@server.tool()
def broken_picture() -> Image:
    return Image(data=b"not a picture", format="png")


@server.tool()
async def hang(context: Context) -> None:
    await context.report_progress(0, message="hanging")
    await asyncio.Event().wait()


@server.tool()
def die() -> None:
    os._exit(7)


if len(sys.argv) == 1:
    print("A banner that is not JSON", flush=True)
    server.run()
else:
    application = server.streamable_http_app()

    async def guarded(scope, receive, send):
        assert scope["type"] != "http" or (b"x-pass", b"word") in scope["headers"]
        await application(scope, receive, send)

    uvicorn.Server(uvicorn.Config(guarded)).run([socket.socket(fileno=int(sys.argv[1]))])
