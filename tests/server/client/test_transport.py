"""The client, on the ways to a daemon other than plain IPv4."""

import pytest

import midturn
from tests.support.cli import real
from tests.support.daemons import Balancer, serving
from tests.support.sessions import ask
from tests.support.tls import self_signed

pytestmark = pytest.mark.slow


async def works(url, project):
    async with midturn.connect(url) as client:
        session, seen = await client.create(project, name="work", model="anthro/alpha"), []
        session.subscribe(seen.append)
        assert (await ask(session)).text == "ok"
        assert (await session.reconfigure(effort="low")).applied == ["effort"]
    assert "ok" in [event.text for event in seen if event.type == "text_delta"]
    assert (await real("set", "work", "effort=high", "--url", url)).code == 0


async def refusal(url):
    async with midturn.connect(url) as client:
        with pytest.raises(midturn.Unreachable) as raised:
            await client.sessions()
    return str(raised.value)


async def test_a_daemon_behind_tls_is_reached_only_with_a_trusted_certificate(
    daemon, project, tmp_path, monkeypatch
):
    context, certificate = self_signed(tmp_path)
    async with Balancer(daemon.url, tls=context) as front:
        assert "self-signed certificate; SSL_CERT_FILE can name" in await refusal(front.url)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert "mismatch" in await refusal(front.url.replace("127.0.0.1", "localhost"))
        await works(front.url, project)
    assert "does not speak TLS" in await refusal(daemon.url.replace("http:", "https:"))


async def test_a_daemon_on_ipv6_is_reached_directly_whatever_proxy_is_named(
    home, project, server, monkeypatch
):
    monkeypatch.setenv("HTTP_PROXY", server.url)
    async with serving(host="::1") as (daemon, _):
        assert daemon.url.startswith("http://[::1]:")
        await works(daemon.url, project)
        assert (await real("set", "work", "effort=low")).code == 0  # by the address in its lease
