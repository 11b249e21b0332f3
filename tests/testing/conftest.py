import aiohttp
import pytest

from midturn.testing import ModelServer
from tests.testing.wire import Client


@pytest.fixture
async def server():
    async with ModelServer() as server:
        yield server


@pytest.fixture
async def client(server):
    async with aiohttp.ClientSession() as http:
        yield Client(server, http)
