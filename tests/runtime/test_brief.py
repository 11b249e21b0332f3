"""A runtime that only makes a change and leaves."""

import pytest

import midturn
from tests.support.sessions import ask


@pytest.fixture
async def brief(server, session):
    await ask(session, "<earlier>")
    await session.close()
    async with midturn.open(brief=True) as runtime:
        yield runtime


async def test_a_change_that_needs_no_history_reads_none(server, session, brief, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(brief.store, "branch", None)
        again = await brief.resume(session.id)
        await again.reconfigure(effort="low", permission="read-only")
    await ask(again, "<later>")
    last = server.requests[-1]
    assert (last.effort, last.text.count("<earlier>"), last.text.count("<later>")) == ("low", 1, 1)


async def test_a_preview_counts_the_history(session, brief):
    receipt = await (await brief.resume(session.id)).reconfigure(effort="low", dry_run=True)
    assert receipt.preview.tokens > 0


async def test_a_compaction_has_the_history(server, session, brief):
    again = await brief.resume(session.id)
    await again.append("A note")
    await again.compact()
    assert "<earlier>" in server.requests[-1].text
