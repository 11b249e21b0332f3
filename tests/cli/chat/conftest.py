from contextlib import asynccontextmanager

import pytest

from tests.support.screen import in_window


@pytest.fixture
def chat(add_settings, project):
    """`async with chat(*flags) as window` is the real program, once it has drawn its input."""
    add_settings('[defaults]\nmodel = "anthro/alpha"')

    @asynccontextmanager
    async def opened(*flags, **how):
        async with in_window(*flags, cwd=project, **how) as window:
            await window.until(lambda: window.footer != window.text)
            yield window
            assert "Traceback" not in window.text, window.text

    return opened
