"""A session on a real agent, with its events and an answer for every approval."""

from contextlib import AsyncExitStack

import midturn
from midturn.testing import Reply
from tests.support.sessions import ask, until


class Driver(AsyncExitStack):
    def __init__(self, rig, server, project, home, add_settings):
        super().__init__()
        self.rig, self.server, self.project, self.home = rig, server, project, home
        self._add_settings = add_settings
        self.events, self.allow = [], None

    async def open(self, **own):
        """`own` goes to the rig's `settings`."""
        self._add_settings(self.rig.settings(self.server, self.home, **own))
        self.runtime = await self.enter_async_context(midturn.open())

    async def start(self, own=None, **config):
        await self.open(**(own or {}))
        config = {"agent": self.rig.name, "model": next(iter(self.rig.models))} | config
        return self.watch(await self.runtime.create(self.project, **config))

    def watch(self, session):
        self.session = session
        session.subscribe(self._hear)
        return session

    async def reopen(self):
        await self.session.close()
        return self.watch(await self.runtime.resume(self.session.id))

    async def _hear(self, event):
        self.events.append(event)
        if event.type == "approval_requested" and self.allow is not None:
            await self.session.approve(event.id, self.allow)

    def seen(self, type):
        return [event for event in self.events if event.type == type]

    async def next(self, type, after):
        return await until(self.session, type, after)

    async def say(self, text="go"):
        return await ask(self.session, text)

    async def call(self, call):
        """What the model is told came of `call`."""
        self.server.script(Reply(calls=[call]), "done")
        await self.say()
        return self.server.requests[-1].results[-1]

    async def messages(self):
        return [e.message for e in await self.session.entries() if e.type == "message"]
