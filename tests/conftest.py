"""Keeps every test away from this machine's keys, agents and home."""

import os
import shutil
from pathlib import Path

import pytest

import midturn
from midturn.testing import ModelServer

# Everything else is dropped, keys and model variables above all.
KEPT_VARIABLES = ("CI", "LANG", "TERM", "TMPDIR", "PYTEST_CURRENT_TEST")
AGENT_PROGRAMS = {"claude", "codex", "gemini", "opencode", "pi", "qwen"}
SYSTEM_FOLDERS = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin")


@pytest.fixture(scope="session")
def machine_environ():
    """The environment as it was, for the installers that need the network."""
    return dict(os.environ)


@pytest.fixture(scope="session")
def path_without_agents(tmp_path_factory):
    """The system's folders of programs; one that holds a coding agent is mirrored without it."""
    folders = []
    for folder in filter(Path.is_dir, map(Path, SYSTEM_FOLDERS)):
        if any(shutil.which(name, path=folder) for name in AGENT_PROGRAMS):
            mirror = tmp_path_factory.mktemp("bin")
            for program in folder.iterdir():
                if program.name not in AGENT_PROGRAMS:
                    (mirror / program.name).symlink_to(program)
            folder = mirror
        folders.append(str(folder))
    return os.pathsep.join(folders)


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path_factory, machine_environ, path_without_agents):
    for name in set(os.environ) - set(KEPT_VARIABLES):
        monkeypatch.delenv(name)
    user = tmp_path_factory.mktemp("user")
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("MIDTURN_HOME", str(user / "midturn"))
    monkeypatch.setenv("PATH", path_without_agents)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI must not skip: {report.longrepr}"
    return report


@pytest.fixture
async def server():
    """The strict model server. A test fails if it refused a request."""
    async with ModelServer() as server:
        yield server
    assert [request.refusal for request in server.refusals] == []


@pytest.fixture
def home(server):
    """midturn's home, with the server's providers; `add_settings` writes more."""
    home = Path(os.environ["MIDTURN_HOME"])
    home.mkdir()
    (home / "settings.toml").write_text(server.settings())
    return home


@pytest.fixture
def add_settings(home):
    def add(text):
        with (home / "settings.toml").open("a") as file:
            file.write(f"\n{text}\n")

    return add


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    return folder


@pytest.fixture
async def runtime(home):
    async with midturn.open() as runtime:
        yield runtime


@pytest.fixture
async def session(runtime, project):
    return await runtime.create(project, model="anthro/alpha", permission="workspace")
