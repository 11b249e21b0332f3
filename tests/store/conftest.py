import asyncio
import sys
from asyncio.subprocess import PIPE

import pytest

from midturn.settings.home import Home
from midturn.store.open import open_store
from midturn.store.protocol import Owner
from tests.support.postgres import postgres, postgres_url  # noqa: F401


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def url(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return str(tmp_path / "störe file.db")


@pytest.fixture
def home(tmp_path):
    return Home.at(tmp_path / "home")


@pytest.fixture
async def connect(home):
    """Opens a store, joined if an owner is named."""
    opened = []

    async def connect(url, owner=None, on_lost=lambda: None):
        opened.append(store := await open_store(url, home))
        if owner:
            await store.join(Owner(owner, f"http://{owner}.test"), on_lost)
        return store

    yield connect
    for store in opened:
        await store.close()


@pytest.fixture
async def store(connect, url):
    return await connect(url, "me")


class Child:
    def __init__(self, process):
        self.process = process

    def tell(self, line):
        self.process.stdin.write(f"{line}\n".encode())

    async def hear(self):
        return (await self.process.stdout.readline()).decode().strip()

    async def ask(self, line):
        self.tell(line)
        return await self.hear()


@pytest.fixture
async def spawn(pytestconfig):
    """Starts owner.py, whose session and owner are both called `name`."""
    children = []

    async def spawn(url, name="child", address="unix:/nowhere", go=True):
        command = (sys.executable, "-m", "tests.store.owner", url, name, address)
        process = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, cwd=pytestconfig.rootpath
        )
        children.append(child := Child(process))
        assert await child.hear() == "started"
        if go:
            assert await child.ask("go") == "ready"
        return child

    yield spawn
    for child in children:
        child.process.stdin.close()
        if child.process.returncode is None:
            child.process.kill()
        await child.process.communicate()
