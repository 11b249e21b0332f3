"""Reading a branch from its newest end."""

import pytest

from midturn import NotFound
from midturn.testing import Reply
from tests.support.sessions import LS, ask, stored_events


async def pages(client, session, limit):
    found = [await client.history(session, limit=limit)]
    while found[0].next:
        found.insert(0, await client.history(session, before=found[0].next, limit=limit))
    return [page.items for page in found]


def texts(events):
    return [event.message.text for event in events if event.type == "message_end"]


async def test_pages_add_up_to_every_event_and_keep_results_with_their_calls(
    client, session, server
):
    for _ in range(2):
        server.script(Reply("looking", calls=[LS, LS]), "done")
        await ask(session)
        await session.cycle("effort")
    everything = await stored_events(session)
    for limit in (1, 7, 1000):
        found = await pages(client, session.id, limit)
        assert [event for page in found for event in page] == everything
        assert all(page[0].message.role != "tool_result" for page in found[1:])
        assert (len(found) == 1) == (limit == 1000)
    assert (await client.history(session.id)).after == everything[-1].seq
    with pytest.raises(NotFound):
        await client.history(session.id, before="nothing")


async def test_a_branch_that_was_left_is_left_out_with_its_events(client, session):
    for text in ("kept", "left"):
        await ask(session, text)
    await session.navigate((await session.entries())[3].id)
    assert texts((await client.history(session.id)).items) == ["kept", "ok"]
    await ask(session, "instead")
    for limit in (1, 1000):
        events = [event for page in await pages(client, session.id, limit) for event in page]
        assert texts(events) == ["kept", "ok", "instead", "ok"]
        assert [event.type for event in events].count("step_start") == 2


async def test_an_import_is_read_from_its_leaf_and_not_its_last_entry(client, session, project):
    for text in ("kept", "left"):
        await ask(session, text)
    entries = await session.entries()
    copy = await client.restore(str(project), entries, entries[2].id)
    history = await client.history(copy.id)
    assert (texts(history.items), history.after) == (["kept", "ok"], copy.seq)
