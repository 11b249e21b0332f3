import pytest

from tests.support.codex import RIG
from tests.support.driver import Driver


@pytest.fixture
async def codex(server, project, tmp_path, add_settings):
    async with Driver(RIG, server, project, tmp_path / "codex-home", add_settings) as codex:
        yield codex
