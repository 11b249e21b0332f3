"""Taking and leaving sessions within one process."""

import asyncio

import pytest

import midturn
from tests.support.sessions import ask


async def test_a_session_that_is_found_while_it_is_made_is_opened_once(
    runtime, project, monkeypatch
):
    create, stored, heard = runtime.store.create, asyncio.Event(), asyncio.Event()

    async def slow_to_answer(commit, *, leased):
        await create(commit, leased=leased)
        stored.set()
        await heard.wait()

    monkeypatch.setattr(runtime.store, "create", slow_to_answer)
    making = asyncio.create_task(runtime.create(project, name="new", model="anthro/alpha"))
    await stored.wait()
    finding = asyncio.create_task(runtime.resume("new"))
    await asyncio.wait([finding], timeout=0.1)
    heard.set()
    assert (await ask(await making)).text == "ok"
    assert await finding is await making


async def test_a_deletion_that_fails_leaves_the_session_to_others(runtime, session, monkeypatch):
    async def fail(session_id, fence):
        raise midturn.StoreError("the disk is full")

    monkeypatch.setattr(runtime.store, "delete", fail)
    with pytest.raises(midturn.StoreError):
        await runtime.delete(session.id)
    assert not (await runtime.status(session.id)).owned


async def test_a_store_can_be_given_as_a_path(home, project, tmp_path):
    async with midturn.open(store=tmp_path / "own.db") as runtime:
        await runtime.create(project, model="anthro/alpha")
    assert (tmp_path / "own.db").exists()
