import asyncio

import pytest

import midturn
from midturn.session.stored import journal
from midturn.testing import Call, Reply
from midturn.tools.builtin import read
from tests.support.sessions import WRITE, ask, held_turn, outline, results, until


@pytest.fixture
def disk(runtime, monkeypatch):
    """Set `full` to a predicate on commits, and those that it matches fail."""
    commit = runtime.store.commit

    class Disk:
        full = None

    async def failing(change, fence):
        if Disk.full and Disk.full(change):
            raise midturn.StoreError("the disk is full")
        await commit(change, fence)

    monkeypatch.setattr(runtime.store, "commit", failing)
    monkeypatch.setattr(journal, "RETRY_SECONDS", 0.01)
    return Disk


async def test_a_change_that_cannot_be_stored_is_not_in_force(session, server, disk):
    disk.full = bool
    with pytest.raises(midturn.StoreError):
        await session.reconfigure(model="gem/beta")
    disk.full = None
    await ask(session)
    assert server.requests[0].model == "alpha"


async def test_a_write_that_fails_stays_at_the_head(session, server, disk):
    turn, hold = await held_turn(session, server)
    await session.append("first")
    disk.full = lambda change: any(
        entry.type == "message" and entry.message.text == "first" for entry in change.entries
    )
    hold.release()
    with pytest.raises(midturn.StoreError):
        await turn.result()
    with pytest.raises(midturn.StoreError):
        await session.append("may not pass")
    disk.full = None
    await session.append("second")
    assert [entry.message.text for entry in (await session.entries())[-2:]] == ["first", "second"]


async def test_a_result_that_could_not_be_stored_is_stored_once_it_can_be(session, server, disk):
    turn, hold = await held_turn(session, server)
    disk.full = lambda change: any(event.type == "tool_end" for event in change.events)
    hold.release()
    with pytest.raises(midturn.StoreError):
        await turn.result()
    disk.full = None
    assert (await until(session, "turn_end")).outcome == "failed"
    assert not (await results(session))[0].is_error
    assert await outline(session) == ["config", "user", "assistant", "tool_result"]


async def test_an_owner_behind_the_fence_starts_no_tool(runtime, session, server, project):
    turn, hold = await held_turn(session, server, calls=[WRITE])
    await runtime.store.acquire(session.id)
    hold.release()
    with pytest.raises(midturn.NotOwner):
        await turn.result()
    assert list(project.iterdir()) == []


async def test_a_step_that_only_reads_takes_one_commit(session, server, project, disk, monkeypatch):
    monkeypatch.setattr(journal, "SOON_SECONDS", 60)
    (project / "file").write_text("text")
    commits = []
    disk.full = commits.append
    step = Reply(calls=[Call("read", {"path": "file"})])
    server.script("none", step, step, step, "three")
    await ask(session)
    without_steps = len(commits)
    await ask(session)
    assert len(commits) == 2 * without_steps + 3
    assert "text" in server.requests[-1].results[-1].text


async def test_a_read_that_takes_long_is_stored_as_started_meanwhile(
    session, server, project, monkeypatch
):
    async def slowly(arguments, context, run=read.TOOL.run):
        await until(session, "tool_start")
        return await run(arguments, context)

    (project / "file").write_text("text")
    monkeypatch.setattr(read.TOOL, "run", slowly)
    server.script(Reply(calls=[Call("read", {"path": "file"})]), "done")
    await ask(session)
    assert not server.requests[-1].results[-1].is_error


async def test_a_commit_that_is_refused_does_not_hold_back_what_was_owed(
    runtime, session, server, project, monkeypatch
):
    async def slowly(arguments, context, run=read.TOOL.run):
        with pytest.raises(midturn.Conflict):
            await session.rename("taken")
        await asyncio.wait_for(until(session, "tool_start"), 5)
        return await run(arguments, context)

    await runtime.create(project, name="taken", model="anthro/alpha")
    (project / "file").write_text("text")
    monkeypatch.setattr(journal, "RETRY_SECONDS", 0.01)
    monkeypatch.setattr(read.TOOL, "run", slowly)
    server.script(Reply(calls=[Call("read", {"path": "file"})]), "done")
    await ask(session)
    assert not server.requests[-1].results[-1].is_error


async def test_closing_stores_what_a_full_disk_had_held_back(
    runtime, session, server, disk, monkeypatch
):
    monkeypatch.setattr(journal, "RETRY_SECONDS", 60)
    turn, hold = await held_turn(session, server, calls=[WRITE])
    disk.full = lambda change: any(event.type == "tool_end" for event in change.events)
    hold.release()
    with pytest.raises(midturn.StoreError):
        await turn.result()
    disk.full = None
    await session.close()
    assert not (await results(await runtime.resume(session.id)))[0].is_error
