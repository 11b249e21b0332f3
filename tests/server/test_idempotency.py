import asyncio
import signal

import pytest

import midturn
from midturn.testing import Hold, Reply
from tests.support.daemons import http_to, serving
from tests.support.sessions import outline
from tests.support.waiting import eventually

KEY = {"Idempotency-Key": "one"}


async def fail(*_):
    raise midturn.StoreError("the disk is gone")


async def post(http, path, body):
    async with http.post(path, json=body, headers=KEY) as answer:
        return answer.status, await answer.json()


async def test_a_key_makes_a_write_happen_once_at_any_node(http, session):
    path, note = f"/v1/sessions/{session.id}/messages", {"text": "once"}
    async with serving() as (other, _), http_to(other.url) as elsewhere:
        answers = await asyncio.gather(*(post(h, path, note) for h in (http, elsewhere, http)))
    assert answers == [answers[0]] * 3
    assert answers[0][0] == 201
    assert await outline(session) == ["config", "custom"]
    status, problem = await post(http, path, {"text": "another"})
    assert (status, "another request" in problem["detail"]) == (422, True)


async def test_a_refused_request_does_not_use_its_key_up(http, runtime, project):
    body = {"cwd": str(project / "later"), "config": {"model": "anthro/alpha"}}
    assert (await post(http, "/v1/sessions", body))[0] == 422
    (project / "later").mkdir()
    first, again = [await post(http, "/v1/sessions", body) for _ in range(2)]
    assert first == again
    assert [each.id for each in (await runtime.sessions()).items] == [first[1]["id"]]


async def test_a_write_that_the_store_failed_can_be_repeated(http, runtime, session):
    path, note = f"/v1/sessions/{session.id}/messages", {"text": "once"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runtime.store, "commit", fail)
        assert (await post(http, path, note))[0] == 503
    assert [(await post(http, path, note))[0] for _ in range(2)] == [201, 201]
    assert await outline(session) == ["config", "custom"]


@pytest.mark.slow
async def test_a_command_whose_owner_died_is_not_run_again(start_daemon, project):
    owner = await start_daemon()
    async with midturn.connect(owner.url) as client, midturn.open() as other:
        made = await client.create(project, model="anthro/alpha")
        session = await other.resume(made.id)
        running = asyncio.create_task(session.shell("echo ran >> runs; sleep 60"))
        await eventually(lambda: asyncio.to_thread((project / "runs").exists))
        await owner.stop(signal.SIGKILL)
        with pytest.raises(midturn.Conflict, match="may or may not"):
            await running
    assert (project / "runs").read_text() == "ran\n"


@pytest.mark.parametrize("made", [True, False])
async def test_a_write_whose_owner_ended_before_its_answer_is_found_or_made(
    server, home, project, made
):
    server.script(Reply(["So", " far"], hold=Hold()))
    writes = [
        ("messages", {"text": "a note"}),
        ("annotations", {"kind": "mine", "data": [1]}),
        ("prompts", {"text": "later", "mode": "next_turn"}),
    ]

    async def write_all(url):
        async with http_to(url) as http:
            for route, body in writes:
                path, key = f"/v1/sessions/{session.id}/{route}", {"Idempotency-Key": route}
                async with http.post(path, json=body, headers=key) as answer:
                    yield await answer.json()

    async with serving() as (daemon, owner):
        session = await owner.create(project, model="anthro/alpha")
        await session.prompt("go")
        await server.request(0)
        with pytest.MonkeyPatch.context() as patch:
            for method in ["settle"] if made else ["settle", "commit"]:
                patch.setattr(owner.store, method, fail)
            first = [answer async for answer in write_all(daemon.url)]
    async with serving() as (daemon, owner):
        second, third = [[answer async for answer in write_all(daemon.url)] for _ in range(2)]
        entries, status = await owner.branch(session.id), await owner.status(session.id)
    assert (second[:2] == first[:2]) == made
    assert second[:2] == third[:2] == [{"id": entry.id} for entry in entries[-2:]]
    assert second[2]["turn"] == third[2]["turn"] == 2
    assert [each.preview for each in status.pending] == ["later"]
