"""What the daemon serves, without a browser."""

import time

import aiohttp
import pytest

from midturn.server.web.page import CODE_SECONDS
from tests.support.daemons import token


@pytest.fixture
async def stranger(daemon):
    async with aiohttp.ClientSession(daemon.url) as http:
        yield http


async def redeem(http, code, **headers):
    answer = await http.post("/web/sign-in", headers={"Authorization": f"Bearer {code}", **headers})
    assert "Set-Cookie" not in answer.headers
    return answer.status, (await answer.json(content_type=None)).get("token")


async def test_the_links_code_gives_the_token_once_and_opens_nothing_else(daemon, stranger):
    code = daemon.sign_in_link.partition("#code=")[2]
    async with stranger.get("/v1/sessions", headers={"Authorization": f"Bearer {code}"}) as answer:
        assert answer.status == 401
    assert await redeem(stranger, "") == await redeem(stranger, code[:-1]) == (401, None)
    assert await redeem(stranger, code, Origin="http://127.0.0.1:1") == (403, None)
    assert await redeem(stranger, code) == (200, token())
    assert await redeem(stranger, code) == (401, None)


async def test_an_unused_code_expires(daemon, stranger, monkeypatch):
    later = time.time() + CODE_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert await redeem(stranger, daemon.sign_in_link.partition("#code=")[2]) == (401, None)


async def test_only_the_pages_own_files_are_served_and_under_a_strict_policy(stranger):
    for path, kind in (("/", "text/html"), ("/web/main.js", "text/javascript")):
        async with stranger.get(path) as answer:
            assert (answer.status, answer.content_type) == (200, kind)
            policy = answer.headers["Content-Security-Policy"]
            assert "default-src 'none'" in policy and "unsafe" not in policy
    for path in ("/web/page.py", "/web/..%2Fpage.py", "/web/"):
        async with stranger.get(path) as answer:
            assert answer.status == 401
