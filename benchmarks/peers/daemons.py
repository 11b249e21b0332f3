"""opencode's and sandbox-agent's servers."""

import sys
from contextlib import asynccontextmanager

from benchmarks.bench import HERE, PROGRAMS
from benchmarks.serving import serving
from tests.support.acp import OPENCODE

STUB = (sys.executable, "-IS", str(HERE / "peers/stub_agent.py"))


def opencode_serve(bench):
    OPENCODE.settings(bench.server, bench.home)
    command = (PROGRAMS / "opencode", "serve")
    return serving(bench, command, "/global/health", OPENCODE.env(bench.server))


def sandbox_agent(bench):
    """The program itself, not its launcher in Node. It finds the stub under opencode's name."""
    [program] = PROGRAMS.parent.glob("sandbox-agent/node_modules/*/cli-linux-*/bin/sandbox-agent")
    bench.write(stub := bench.folder / "bin/opencode", f"#!/bin/sh\nexec {' '.join(STUB)}\n")
    stub.chmod(0o755)
    env = {"SANDBOX_AGENT_REQUIRE_PREINSTALL": "1", "PATH": f"{stub.parent}:{bench.env['PATH']}"}
    command = (program, "server", "--no-telemetry", "--host", "127.0.0.1")
    return serving(bench, command, "/v1/health", env)


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": method, "method": method, "params": params}


@asynccontextmanager
async def sandbox_session(bench):
    """Gives the daemon, and the path of the stub's connection."""
    async with sandbox_agent(bench) as daemon:
        path = "/v1/acp/stub"
        await daemon.call("POST", f"{path}?agent=opencode", rpc("initialize", protocolVersion=1))
        await daemon.call("POST", path, rpc("session/new", cwd=str(bench.project), mcpServers=[]))
        yield daemon, path
