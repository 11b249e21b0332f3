"""One prompt through tau-ai's core, which stores nothing. It runs in tau-ai's own environment."""

import asyncio
import sys

from tau_agent import AgentHarness, AgentHarnessConfig, message_text
from tau_ai import OpenAICompatibleConfig, OpenAICompatibleProvider
from tau_coding.tools import create_read_tool


async def main(base_url, prompt):
    provider = OpenAICompatibleProvider(OpenAICompatibleConfig("dummy", base_url))
    harness = AgentHarness(AgentHarnessConfig(provider, "large", "You code.", [create_read_tool()]))
    async for _ in harness.prompt(prompt):
        pass
    print(message_text(harness.messages[-1]))


asyncio.run(main(*sys.argv[1:]))
