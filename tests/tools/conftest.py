import os
import subprocess
import sys
from pathlib import Path

import pytest

from midturn.core.messages import Text
from midturn.core.permission import judge
from midturn.settings.home import Home
from midturn.settings.schema import SandboxSettings
from midturn.tools.base import ToolContext
from midturn.tools.builtin.registry import BUILTIN
from midturn.tools.workspace import Workspace

KEY = "dummy-provider-key"


class Bench:
    """Calls tools as a session does, with a user who approves whatever is asked."""

    def __init__(self, root, **settings):
        self.root, self.user = root, Path(os.environ["HOME"])
        self.home = Home.find(os.environ)
        self.environ = {**os.environ, "LOCAL_KEY": KEY, "COPY_OF_KEY": KEY, "UNLISTED": "plain"}
        self.environ["VIRTUAL_ENV"] = sys.prefix
        self.workspace = Workspace(
            root,
            session_id=str(root),
            home=self.home,
            environ=self.environ,
            settings=SandboxSettings(**settings),
            key_variables=frozenset({"LOCAL_KEY"}),
        )
        self.progress = []

    async def assess(self, tool, /, **arguments):
        return await BUILTIN.get(tool, tool).assess(arguments, self.workspace)

    async def run(self, tool, action, permission="workspace", /, **arguments):
        assert judge(permission, action.reach) != "refuse"
        context = ToolContext("call-1", self.workspace, permission, action, self._report)
        return await BUILTIN.get(tool, tool).run(arguments, context)

    async def call(self, tool, permission="workspace", /, **arguments):
        return await self.run(tool, await self.assess(tool, **arguments), permission, **arguments)

    async def text(self, tool, permission="workspace", /, **arguments):
        output = await self.call(tool, permission, **arguments)
        return "".join(block.text for block in output.content if isinstance(block, Text))

    async def sh(self, command, permission="workspace", **arguments):
        return await self.text("bash", permission, command=command, **arguments)

    def put(self, path, content=""):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def git(self, *arguments, cwd="."):
        command = ["git", "-c", "protocol.file.allow=always", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.root / cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def repository(self, cwd="."):
        self.put(self.user / ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
        self.put(Path(cwd, "first.txt"), "first\n")
        for arguments in (("init", "-q"), ("add", "."), ("commit", "-qm", "first")):
            self.git(*arguments, cwd=cwd)

    async def _report(self, text):
        self.progress.append(text)


@pytest.fixture
def bench_at():
    made = []

    def make(root, **settings):
        root.mkdir(parents=True, exist_ok=True)
        made.append(Bench(root, **settings))
        return made[-1]

    yield make
    for bench in made:
        bench.workspace.close()


@pytest.fixture
def bench(bench_at, tmp_path):
    return bench_at(tmp_path / "my projé")


@pytest.fixture
def sandbox():
    from midturn.tools.sandbox.launch import sandbox_problem

    if problem := sandbox_problem():
        pytest.skip(problem)
