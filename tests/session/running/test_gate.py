import asyncio

import pytest

import midturn
from midturn.testing import Call, Reply
from tests.support.sessions import WRITE, ask, results, stored_events, until


@pytest.fixture
async def asking(session, server):
    """A turn that waits for the approval of a write."""
    await session.reconfigure(permission="ask")
    server.script(Reply(calls=[WRITE]))
    turn = await session.prompt("go")
    return turn, await until(session, "approval_requested")


async def test_an_allowed_call_runs(session, project, asking):
    turn, approval = asking
    assert (await session.status()).approvals == [approval]
    assert "+a" in approval.action.diff and not (project / "a.txt").exists()
    await session.approve(approval.id)
    await turn.result()
    assert (project / "a.txt").read_text() == "a"


async def test_the_model_reads_why_a_call_was_denied(session, server, project, asking):
    turn, approval = asking
    await session.approve(approval.id, False, reason="use b.txt")
    await turn.result()
    assert server.requests[1].results[0].text == "use b.txt"
    assert not (project / "a.txt").exists()


async def test_an_approval_has_one_answer(session, asking):
    answers = [session.approve(asking[1].id, allow) for allow in (False, True)]
    first, second = await asyncio.gather(*answers, return_exceptions=True)
    assert first is None and isinstance(second, midturn.Conflict)
    with pytest.raises(midturn.NotFound):
        await session.approve(asking[1].id)


@pytest.mark.parametrize(
    ("patch", "written"),
    [
        ({"permission": "workspace"}, True),
        ({"permission": "read-only"}, False),
        ({"tools": []}, False),
    ],
)
async def test_a_waiting_approval_is_judged_again(session, project, asking, patch, written):
    await session.reconfigure(patch)
    assert (await session.status()).approvals == []
    await asking[0].result()
    assert (project / "a.txt").exists() == written


async def test_a_tightening_overtakes_an_approval_that_was_just_given(session, project, asking):
    await asyncio.gather(session.approve(asking[1].id), session.reconfigure(permission="read-only"))
    await asking[0].result()
    assert not (project / "a.txt").exists()


async def test_a_held_widening_does_not_open_the_gate(session, asking):
    await session.reconfigure(permission="full", at="next_turn")
    assert len((await session.status()).approvals) == 1


async def test_abort_withdraws_an_approval(session, asking):
    await session.abort()
    assert (await until(session, "approval_resolved")).by == "withdrawal"
    assert (await results(session))[0].text.startswith("Not run")


async def test_a_prefix_is_allowed_until_the_next_tightening(session, server):
    async def approver(event):
        if event.type == "approval_requested":
            plain = ";" not in event.action.command
            await session.approve(event.id, plain, prefix="echo" if plain else None)

    async def asked_after(*commands):
        server.script(*(Reply(calls=[Call("bash", {"command": each})]) for each in commands))
        await ask(session)
        return [e.action.command for e in await stored_events(session, "approval_requested")]

    session.subscribe(approver)
    await session.reconfigure(permission="ask")
    assert await asked_after("echo 1", "echo 2", "echo 3; true") == ["echo 1", "echo 3; true"]
    await session.reconfigure(permission="read-only")
    await session.reconfigure(permission="ask")
    assert (await asked_after("echo 4"))[2:] == ["echo 4"]


async def test_approving_a_plan_applies_its_preset(add_settings, runtime, project, server):
    add_settings('[presets.build]\nmodel = "chat/beta"\npermission = "workspace"')
    session = await runtime.create(
        project, model="anthro/alpha", permission="read-only", policy={"after_plan": "build"}
    )
    await session.reconfigure(tools=["read", "write"])
    server.script(
        Reply(calls=[Call("propose_plan", {"plan": "Write a.txt"})]), Reply(calls=[WRITE])
    )
    turn = await session.prompt("go")
    approval = await until(session, "approval_requested")
    assert (approval.action.summary, approval.preset) == ("Write a.txt", "build")
    await session.approve(approval.id)
    await turn.result()
    assert "propose_plan" in server.requests[0].tools
    assert [request.model for request in server.requests] == ["alpha", "beta", "beta"]
    assert (project / "a.txt").exists()
