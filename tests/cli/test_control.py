"""Acting on a running session from outside."""

import asyncio

import pytest

from midturn.testing import Reply
from tests.support.cli import cli
from tests.support.sessions import WRITE, ask, held_turn, until

pytestmark = pytest.mark.usefixtures("in_project")


@pytest.mark.slow
@pytest.mark.parametrize(("how", "written"), [([], True), (["--deny", "--reason", "no!"], False)])
async def test_an_approval_is_answered_from_outside(server, session, project, how, written):
    await session.reconfigure(permission="ask")
    server.script(Reply(calls=[WRITE]))
    turn = await session.prompt("write")
    approval = await until(session, "approval_requested")
    assert f"{approval.id[:8]} write a.txt" in (await cli("status", session.id)).out
    assert "write a.txt" in (await cli("approve", session.id, "zz")).refusal
    await cli("approve", session.id, *how)
    await turn.result()
    assert (project / "a.txt").exists() == written
    assert ("no!" in server.requests[1].results[0].text) != written


@pytest.mark.slow
async def test_a_busy_session_refuses_a_plain_run_and_deletion_until_aborted(server, session):
    await held_turn(session, server)
    await session.prompt("later", mode="follow_up")
    busy = await cli("run", "--session", session.id, "--effort", "low", "hi")
    assert (busy.code, "--steer" in busy.err, (await session.status()).revision) == (1, True, 0)
    assert (await cli("delete", session.id)).code == 1
    assert (await cli("abort", session.id)).out == "later\n"
    await server.requests[0].finished()
    assert server.requests[0].aborted


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "replies"), [("--steer", ["yours"]), ("--follow-up", ["theirs", "yours"])]
)
async def test_run_joins_another_process_turn_and_prints_its_own_answer(
    server, session, flag, replies
):
    _, hold = await held_turn(session, server, *replies)
    joining = asyncio.create_task(cli("run", "--session", session.id, flag, "also this"))
    await until(session, "queued")
    hold.release()
    assert ((await joining).code, (await joining).out) == (0, "yours\n")
    heard = ["also this" in request.text for request in server.requests]
    assert heard == [False] * len(replies) + [True]


@pytest.mark.slow
async def test_reload_and_trust_bring_in_a_projects_settings(server, session, project):
    (project / ".midturn").mkdir()
    (project / ".midturn" / "settings.toml").write_text('[presets.deep]\neffort = "high"')
    assert "not trusted" in (await cli("reload", session.id)).err
    await cli("trust")
    await cli("reload", session.id)
    await cli("set", session.id, "preset=deep")
    await ask(session)
    assert server.requests[0].effort == "high"
    await cli("trust", "--revoke")
    assert "not trusted" in (await cli("reload", session.id)).err
