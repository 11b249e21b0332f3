import pytest

import midturn
from tests.support.daemons import http_to, serving, start_daemon  # noqa: F401


@pytest.fixture
async def served(home):
    async with serving() as both:
        yield both


@pytest.fixture
def daemon(served):
    return served[0]


@pytest.fixture
def runtime(served):
    """The daemon's own, so that `session` is one of the daemon's."""
    return served[1]


@pytest.fixture
async def http(daemon):
    async with http_to(daemon.url) as http:
        yield http


@pytest.fixture
async def client(daemon):
    async with midturn.connect(daemon.url) as client:
        yield client
