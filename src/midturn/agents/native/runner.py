"""The native loop. It keeps nothing that it could not take from its host again."""

import asyncio
from collections.abc import Collection, Mapping

from midturn.agents.native.calls import Calls
from midturn.agents.native.replies import Replies
from midturn.agents.protocol import Host, Outcome, Prompt, Timing
from midturn.core.config import Config
from midturn.core.messages import UserMessage
from midturn.providers.directory import Directory
from midturn.providers.http import Http


class NativeRunner:
    conversation = None
    dropped = None

    def __init__(self, host: Host, directory: Directory, http: Http) -> None:
        self.alive = True
        self._host = host
        self._replies = Replies(host, directory, http)
        self._calls = Calls(host)
        self._loop: asyncio.Task[None] | None = None

    def timing(self, key: str, config: Config) -> Timing:
        return "now" if key == "permission" else "next_request"

    async def reconfigure(self, config: Config, keys: Collection[str]) -> Mapping[str, Outcome]:
        return {key: Outcome("applied", config.get(key)) for key in keys}

    async def prompt(self, prompt: Prompt) -> None:
        self._calls = Calls(self._host)
        loop = self._loop = asyncio.create_task(self._run())
        try:
            await asyncio.wait([loop])
        except asyncio.CancelledError:
            await self.abort()
            raise
        if not loop.cancelled():
            loop.result()

    async def steer(self, message: UserMessage) -> bool:
        return False

    async def abort(self) -> None:
        # A second cancellation would cut short the tools' own cleaning up.
        if self._loop and not self._loop.cancelling():
            self._loop.cancel()
        await self._calls.stop()

    async def close(self) -> None:
        self.alive = False
        await self.abort()

    async def _run(self) -> None:
        host, more = self._host, True
        while more:
            step, reply = await self._replies.next()
            await host.record(reply)
            results = await self._calls.run(reply, step.tools)
            await host.save_point()
            more = not all(result.terminate for result in results)
