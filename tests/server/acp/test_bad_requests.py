"""What an editor gets for a request that is wrong."""

import asyncio
import json
import socket

import pytest

from midturn.process.peer import Peer
from midturn.server.acp.editor import Editor
from tests.support.cli import real


async def test_each_bad_frame_gets_its_own_error_and_the_server_goes_on(runtime, project):
    ours, theirs = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
    serving = asyncio.create_task(Editor(Peer(*theirs), runtime).serve())
    cases = [
        ("authenticate", {}, -32601, "no method authenticate"),
        ("session/new", {}, -32602, "cwd"),
        ("session/new", [1], -32602, "Expected `object`"),
        ("session/new", {"cwd": "here"}, -32602, "absolute"),
        ("session/new", {"cwd": f"{project}/gone"}, -32602, "gone"),
        ("session/load", {"cwd": "/", "sessionId": "nonesuch"}, -32002, "nonesuch"),
        ("session/prompt", {"sessionId": "nonesuch", "prompt": []}, -32002, "not open"),
    ]
    reader, writer = ours
    writer.write(b'{"method": "session/cancel"}\nnot json\n')
    assert json.loads(await reader.readline())["error"]["code"] == -32700
    for method, params, code, words in cases:
        writer.write(json.dumps({"id": 1, "method": method, "params": params}).encode() + b"\n")
        error = json.loads(await reader.readline())["error"]
        assert (error["code"], words in error["message"]) == (code, True), error
    writer.close()
    await serving


@pytest.mark.slow
async def test_without_a_pipe_the_command_says_what_it_is_for(home):
    assert "editor" in (await real("acp")).refusal
