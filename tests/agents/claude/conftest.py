import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support.agents import program
from tests.support.claude import RIG
from tests.support.driver import Driver

NOBODY = 65534


class Claude(Driver):
    def own_settings(self, settings, folder=None):
        folder = (folder or self.home) / ".claude"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "settings.json").write_text(json.dumps(settings))


@pytest.fixture
async def claude(server, project, tmp_path, add_settings):
    async with Claude(RIG, server, project, tmp_path / "claude-home", add_settings) as claude:
        yield claude


@pytest.fixture
def sandbox():
    if not (shutil.which("bwrap") and shutil.which("socat")):
        pytest.skip("Claude Code's sandbox needs bubblewrap and socat")


@pytest.fixture
def unprivileged(claude, monkeypatch):
    """Under root, run Claude Code as the user nobody, in folders that it can reach."""
    if os.geteuid() != 0:
        yield
        return
    if not shutil.which("setpriv"):
        pytest.skip("setpriv is needed to run Claude Code as another user")
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as programs:
        Path(programs).chmod(0o755)  # the checkout may be where only root can go
        (binary,) = Path(program("claude")).parents[1].glob("claude/*/_bundled/claude")
        binary = shutil.copy(binary, programs)
        claude.home = claude.project = Path(folder)
        shutil.chown(folder, NOBODY, NOBODY)
        drop = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        monkeypatch.setattr(RIG, "command", [*drop, binary])
        monkeypatch.setattr("midturn.agents.claude.agent.is_root", lambda: False)
        yield
