import asyncio
import re

import aiohttp
import pytest

import midturn
from midturn.server.routes import MAX_BODY, ROUTES
from tests.support.daemons import http_to, serving, token

FOREIGN = {
    "no token": ({"Authorization": ""}, 401),
    "a wrong token": ({"Authorization": "Bearer é" + "0" * 63}, 401),
    "another site's page": ({"Origin": "https://example.com"}, 403),
    "a page on another port": ({"Origin": "http://127.0.0.1:1"}, 403),
    "a rebound name": ({"Host": "example.com"}, 403),
}


async def test_no_route_is_open_to_a_web_page_or_without_the_token(daemon, http, session):
    before = await session.status()
    routes = [(route.method, re.sub(r"{\w+}", session.id, route.path)) for route in ROUTES]
    routes += [("GET", "/openapi.json"), ("GET", "/metrics"), ("OPTIONS", "/v1/sessions")]
    for who, (headers, status) in FOREIGN.items():
        for method, path in routes:
            async with http.request(method, path, headers=headers) as answer:
                assert answer.status == status, (who, path)
                assert not any(name.startswith("Access-Control") for name in answer.headers)
    assert await session.status() == before
    assert daemon.url.startswith("http://127.0.0.1:")
    async with http.get("/v1/sessions", headers={"Origin": daemon.url}) as answer:
        assert answer.status == 200


async def test_health_and_pages_need_no_token_but_our_own_host(home):
    options = {"allowed_hosts": ["Front.example"]}
    async with serving(**options) as (daemon, _), aiohttp.ClientSession(daemon.url) as http:
        for path in ("/health", "/"):
            for host, status in (("front.example:443", 200), ("[::1]:1", 200), ("a.example", 403)):
                async with http.get(path, headers={"Host": host}) as answer:
                    assert answer.status == status
        assert token() not in daemon.sign_in_link


async def test_bad_requests_get_problem_details_and_change_nothing(http, session):
    before, here = await session.status(), f"/v1/sessions/{session.id}"
    deep = '{"kind": "x", "data": ' + "[" * 5000 + "]" * 5000 + "}"
    for method, path, body, status, words in (
        ("POST", f"{here}/prompts", "{", 400, "not JSON"),
        ("POST", f"{here}/prompts", b'{"text": "\xff"}', 400, "UTF-8"),
        ("POST", f"{here}/prompts", '{"text": 1}', 422, "$.text"),
        ("POST", f"{here}/prompts", '{"text": "a", "mod": "steer"}', 422, "did you mean mode"),
        ("POST", f"{here}/annotations", deep, 422, "deeper than 100"),
        ("POST", f"{here}/approvals/x", '{"allow": true}', 404, "approval"),
        ("PATCH", f"{here}/config?dryrun=1", '{"effort": "low"}', 422, "did you mean dry_run"),
        ("PATCH", f"{here}/config", "", 422, "effort"),
        ("PATCH", f"{here}/policy", '{"self": 1}', 422, "unknown policy"),
        ("POST", "/v1/sessions", '{"cwd": ".", "config": {"cwd": 1}}', 422, "unknown key"),
        ("GET", f"{here}/entries?limit=0", None, 422, "limit"),
        ("GET", f"{here}/events?after=x", None, 422, "after"),
        ("GET", "/v1/sessions/none/events", None, 404, "unknown session"),
        ("GET", "/v2", None, 404, "no such route"),
        ("PUT", "/v1/sessions", None, 405, "POST"),
    ):
        async with http.request(method, path, data=body) as answer:
            problem = await answer.json()
        assert (answer.status, answer.content_type) == (status, "application/problem+json"), path
        assert (problem["status"], problem["type"]) == (status, "about:blank")
        assert words in problem["detail"]
    assert await session.status() == before


async def test_a_bom_is_ignored_and_brackets_in_text_are_not_nesting(http, session):
    body = '\ufeff{"text": "\\\\ \\" ' + "[{" * 200 + '"}\r\n'
    async with http.post(f"/v1/sessions/{session.id}/messages", data=body.encode()) as answer:
        assert answer.status == 201
    assert (await session.entries())[-1].message.text == '\\ " ' + "[{" * 200


async def test_a_bare_flag_is_true_and_an_empty_one_is_left_out(http, session):
    for query, effort in (
        ("dry_run", "medium"),
        ("dry_run=True", "medium"),
        ("at=&dry_run=", "low"),
    ):
        path = f"/v1/sessions/{session.id}/config?{query}"
        async with http.patch(path, json={"effort": "low"}) as answer:
            assert answer.status == 200
        assert (await session.status()).config.effort == effort


async def test_a_large_body_is_refused_before_it_is_sent(daemon):
    reader, writer = await asyncio.open_connection("127.0.0.1", daemon.url.rpartition(":")[2])
    writer.write(
        f"POST /v1/sessions HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token()}\r\n"
        f"Content-Length: {MAX_BODY + 1}\r\n\r\n".encode()
    )
    answer = await reader.readuntil(b"}")
    writer.close()
    assert answer.startswith(b"HTTP/1.1 413")
    assert b"at most 64 MiB" in answer


async def test_one_session_too_many_is_refused(home, project):
    body = {"cwd": str(project), "config": {"model": "anthro/alpha"}}
    async with serving({"max_sessions": 2}) as (daemon, _), http_to(daemon.url) as http:
        answers = await asyncio.gather(*(http.post("/v1/sessions", json=body) for _ in range(3)))
        assert sorted(answer.status for answer in answers) == [201, 201, 429]


async def test_the_users_token_is_sent_only_to_this_machine(daemon, monkeypatch):
    with pytest.raises(midturn.InvalidInput, match="MIDTURN_TOKEN"):
        await midturn.connect("http://daemon.invalid").__aenter__()
    monkeypatch.setenv("MIDTURN_TOKEN", "another")
    async with midturn.connect(daemon.url) as client:
        with pytest.raises(midturn.MidturnError, match="token is missing or wrong"):
            await client.sessions()
    async with midturn.connect(daemon.url + "/", token() + "\n") as client:
        assert (await client.sessions()).items == []


async def test_a_wrong_address_gets_one_clear_error(home, server):
    async with serving() as (gone, _):
        pass
    for url, error, words in (
        ("localhost:7420", midturn.InvalidInput, "not a daemon's URL"),
        ("http://localhost:port", midturn.InvalidInput, "not a daemon's URL"),
        (gone.url, midturn.Unreachable, "nothing listens there"),
        (server.url, midturn.Unreachable, "does not answer as midturn does"),
    ):
        with pytest.raises(error, match=words):
            async with midturn.connect(url) as client:
                await client.sessions()
