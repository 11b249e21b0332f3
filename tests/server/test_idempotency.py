import asyncio
import signal

import pytest

import midturn
from tests.support.daemons import eventually, http_to, serving
from tests.support.sessions import outline

KEY = {"Idempotency-Key": "one"}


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
