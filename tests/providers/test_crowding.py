"""With many replies open at once, each is read less often."""

import asyncio

from midturn.providers import http
from midturn.testing import Reply
from tests.support.sessions import LS, ask

WORDS = [f"{number} " for number in range(30)]


async def test_crowded_replies_come_whole_in_fewer_deltas(runtime, server, project, monkeypatch):
    async def heard():
        session, deltas = await runtime.create(project, model="chat/alpha"), []
        session.subscribe(lambda e: deltas.append(e.text) if e.type == "text_delta" else None)
        await ask(session)
        return deltas

    monkeypatch.setattr(http, "READS_A_SECOND", 10)
    server.respond = lambda request: Reply(WORDS, calls=[LS] * (not request.results), delay=0.002)
    for deltas in await asyncio.gather(heard(), heard()):
        assert "".join(deltas) == "".join(WORDS) * 2
        assert len(deltas) < len(WORDS)
