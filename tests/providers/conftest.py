import pytest

from tests.support.wire import open_wire


@pytest.fixture
async def wire():
    async with open_wire() as wire:
        yield wire
