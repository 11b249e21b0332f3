"""An ACP agent for faults. Each is a real process, whose answers come from the test's own loop."""

import asyncio
import sys
import tempfile
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from midturn.process.frames import INVALID_PARAMS, METHOD_NOT_FOUND, RpcError
from midturn.process.peer import Closed, Peer
from tests.support.agents import agent_table

MODES = {
    "read-only": "plan",
    "ask": "default",
    "workspace": "edits",
    "auto": "edits",
    "full": "yolo",
}
KINDS = ("allow_always", "allow_once", "reject_always", "reject_once")
DONE = {"stopReason": "end_turn"}


class Process:
    """One start of the agent. Each method is named for the request that it answers."""

    def __init__(self, agent, peer, writer, pid):
        self.agent, self.peer, self.writer, self.pid = agent, peer, writer, pid
        self.values = {"llm": "a", "think": "low", "mode": "edits", "tone": "dry", "web": False}
        self.session, self.cancelled = None, asyncio.Event()
        self.always = {}  # like `Scripted.once`, for as long as this process lives

    @property
    def running(self):
        return Path(f"/proc/{self.pid}/exe").exists()

    async def initialize(self, params):
        return {"protocolVersion": 1, "agentCapabilities": self.agent.capabilities}

    async def new(self, params):
        self.session = f"s{self.pid}"
        return {"sessionId": self.session, **self.options()}

    async def load(self, params):
        self.session = params["sessionId"]
        await self.say("replayed")
        return self.options()

    async def set_config_option(self, params):
        id, value = params["configId"], params["value"]
        if value in self.agent.refused or (id == "think" and self.values["llm"] != "b"):
            raise RpcError(INVALID_PARAMS, f"no {value} today")
        self.values |= {id: value} | ({"think": "low"} if id == "llm" else {})
        self.agent.taken.append((id, value))
        return self.options()

    async def prompt(self, params):
        self.cancelled.clear()
        text = "".join(block.get("text", "") for block in params["prompt"])
        self.agent.prompts.append({**self.values, "text": text, "pid": self.pid})
        turn = self.agent.turns.pop(0) if self.agent.turns else lambda process: process.say("ok")
        return await turn(self) or DONE

    def options(self):
        """The models come in groups, and only `b` has an effort."""

        def select(id, category, choices):
            fields = {"id": id, "name": id, "type": "select", "category": category}
            return fields | {"currentValue": self.values[id], "options": choices}

        def flat(*values):
            return [{"value": value, "name": value.upper()} for value in values]

        groups = [{"group": g, "name": g, "options": flat(*g)} for g in ("ab", "c")]
        listed = [
            {"id": "dial", "type": "slider"},
            select("llm", "model", groups),
            select("mode", None, flat(*dict.fromkeys(MODES.values()))),
            select("tone", "style", flat("dry", "warm")),
            {"id": "web", "name": "web", "type": "boolean", "currentValue": self.values["web"]},
        ]
        if self.values["llm"] == "b":
            listed.append(select("think", "thought_level", flat("low", "high")))
        return {"configOptions": listed}

    async def update(self, type, **fields):
        update = {"sessionUpdate": type, **fields}
        await self.peer.notify("session/update", {"sessionId": self.session, "update": update})

    async def say(self, text):
        await self.update("agent_message_chunk", content={"type": "text", "text": text})

    async def may(self, kinds=KINDS, **call):
        """Ask for permission. Gives the kind that was chosen, or "cancelled"."""
        options = [{"optionId": f"{n}", "name": "?", "kind": kind} for n, kind in enumerate(kinds)]
        params = {"sessionId": self.session, "options": options}
        params["toolCall"] = {"toolCallId": "c1", "title": "A call", **call}
        answer = await self.peer.request("session/request_permission", params, timeout=None)
        chosen = answer["outcome"].get("optionId")
        return kinds[int(chosen)] if chosen else answer["outcome"]["outcome"]

    async def die(self, params=None):
        self.peer.close()
        await asyncio.Future()


class Stall:
    """A handler or a turn that stops when it is reached. A turn heeds a cancel, unless `deaf`."""

    def __init__(self, *, deaf=False):
        self.reached, self.released, self._deaf = asyncio.Event(), asyncio.Event(), deaf

    async def __call__(self, process, params=None):
        self.reached.set()
        if params is not None or self._deaf:
            await self.released.wait()
            return params and await process.set_config_option(params)
        self.released = process.cancelled
        await process.cancelled.wait()
        return {"stopReason": "cancelled"}


class Scripted:
    def __init__(self, socket):
        self.command = [
            sys.executable,
            "-IS",
            str(Path(__file__).with_name("acp_relay.py")),
            socket,
        ]
        self.capabilities = {"loadSession": True}
        self.processes = []  # the probe's too
        self.prompts = []  # each with its text, and the agent's values at that moment
        self.taken = []  # the values that were set, in order
        self.refused = set()  # values that it answers with an error
        self.turns = []  # for the next prompts: `async def turn(process)`
        self.once = {}  # for the next such request: `async def handler(process, params)`

    def settings(self, modes=MODES):
        return agent_table("mine", self.command, protocol="acp", modes=modes)

    async def serve(self, reader, writer):
        pid = int(await reader.readline())
        self.processes.append(process := Process(self, Peer(reader, writer), writer, pid))
        with suppress(Closed):
            while frame := await process.peer.receive():
                name = frame.method.removeprefix("session/")
                handler = self.once.pop(name, None) or process.always.get(name)
                if name == "cancel":
                    process.cancelled.set()
                elif handler := handler or getattr(Process, name, None):
                    process.peer.serve(frame, partial(handler, process))
                else:
                    process.peer.reply(frame.id, RpcError(METHOD_NOT_FOUND, "Method not found"))


@asynccontextmanager
async def scripted_agent():
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        agent = Scripted(f"{folder}/agent")
        listener = await asyncio.start_unix_server(agent.serve, agent.command[-1])
        try:
            yield agent
        finally:
            listener.close()
            for process in agent.processes:
                process.peer.close()
