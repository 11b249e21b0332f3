import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

import midturn
from midturn.testing import Reply
from tests.support.claude import RIG
from tests.support.sessions import ask, until

NOBODY = 65534


class Claude:
    """A session on the real Claude Code, with its events and an answer for every approval."""

    def __init__(self, server, project, home, add_settings):
        self.server, self.project, self.home = server, project, home
        self._add_settings = add_settings
        self.events, self.allow, self.opened = [], None, None

    def own_settings(self, settings, folder=None):
        folder = (folder or self.home) / ".claude"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "settings.json").write_text(json.dumps(settings))

    async def open(self, **env):
        self._add_settings(RIG.settings(self.server, self.home, **env))
        self.opened = midturn.open()
        self.runtime = await self.opened.__aenter__()

    async def start(self, env=None, **config):
        await self.open(**(env or {}))
        config = {"agent": "claude", "model": "sonnet"} | config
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


@pytest.fixture
async def claude(server, project, tmp_path, add_settings):
    claude = Claude(server, project, tmp_path / "claude-home", add_settings)
    yield claude
    if claude.opened:
        await claude.opened.__aexit__(None, None, None)


@pytest.fixture
def unprivileged(claude, monkeypatch):
    """Under root, run Claude Code as the user nobody, in folders that it can reach."""
    if os.geteuid() != 0:
        yield
        return
    if not shutil.which("setpriv"):
        pytest.skip("setpriv is needed to run Claude Code as another user")
    with tempfile.TemporaryDirectory() as folder:
        claude.home = claude.project = Path(folder)
        shutil.chown(folder, NOBODY, NOBODY)
        drop = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        monkeypatch.setattr(RIG, "prefix", drop)
        monkeypatch.setattr("midturn.agents.claude.agent.is_root", lambda: False)
        yield
