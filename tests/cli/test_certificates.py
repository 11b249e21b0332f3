"""The real program trusts the certificates that the system names, and no others."""

import asyncio
import os
import subprocess
import sys

import pytest
from aiohttp import web

from tests.support.cli import real
from tests.support.tls import self_signed

pytestmark = pytest.mark.slow


async def test_a_model_is_reached_over_tls_only_with_a_trusted_certificate(
    add_settings, project, tmp_path
):
    async def answer(_):
        event = '{"choices": [{"delta": {"content": "hello"}, "finish_reason": "stop"}]}'
        return web.Response(text=f"data: {event}\n\n", content_type="text/event-stream")

    context, certificate = self_signed(tmp_path)
    loop = asyncio.get_running_loop()
    async with await loop.create_server(web.Server(answer), "127.0.0.1", 0, ssl=context) as model:
        url = f"https://127.0.0.1:{model.sockets[0].getsockname()[1]}"
        add_settings(f'[providers.secure]\napi = "openai-chat"\nbase_url = "{url}"')
        run = ("run", "--model", "secure/any", "go")
        stranger = await real(*run, cwd=project)
        known = await real(*run, cwd=project, env=os.environ | {"SSL_CERT_FILE": str(certificate)})
    assert stranger.code == 1 and "CERTIFICATE_VERIFY_FAILED" in stranger.err
    assert (known.code, known.out) == (0, "hello\n")


@pytest.mark.parametrize("command", ["run", "serve", "set", "chat", "acp"])
def test_no_command_loads_aiohttp_before_the_certificates_are_put_off(command):
    load = f"main.get_command(None, {command!r})"
    code = f"import sys; from midturn.cli import main; {load}; sys.exit('aiohttp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
