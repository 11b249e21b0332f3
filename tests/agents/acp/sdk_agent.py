"""The least agent that ACP's own SDK makes. The SDK checks each frame that it is sent."""

import asyncio
from pathlib import Path

import acp
from acp import schema


class Agent:
    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, client_info, **_):
        self.greeted_by = client_info.name
        return acp.InitializeResponse(protocol_version=protocol_version)

    async def new_session(self, cwd, **_):
        self.cwd = Path(cwd)
        return acp.NewSessionResponse(session_id="only")

    async def prompt(self, prompt, session_id, **_):
        path = self.cwd / "written"
        call = schema.ToolCallUpdate(
            tool_call_id="1", kind="edit", locations=[schema.ToolCallLocation(path=str(path))]
        )
        once = schema.PermissionOption(option_id="yes", name="Yes", kind="allow_once")
        answer = await self.client.request_permission(
            session_id=session_id, tool_call=call, options=[once]
        )
        if allowed := answer.outcome.outcome == "selected":
            path.write_text("".join(block.text for block in prompt))
        for update in (
            schema.ToolCallProgress(tool_call_id="1", status="completed" if allowed else "failed"),
            schema.AgentMessageChunk(
                content=schema.TextContentBlock(text=f"Hello, {self.greeted_by}")
            ),
        ):
            await self.client.session_update(session_id=session_id, update=update)
        return acp.PromptResponse(stop_reason="end_turn")


asyncio.run(acp.run_agent(Agent()))
