"""Whatever a model server does, the turn ends with a reason and the session goes on."""

import itertools

import pytest

import midturn
from midturn.providers.sse import MAX_EVENT
from midturn.testing import Failure, Fault, Raw, Reply
from midturn.testing.catalogue import PROVIDERS
from tests.promises.size import SEED, size
from tests.support.sessions import WRITE, ask

pytestmark = [pytest.mark.slow, pytest.mark.timeout(0)]


@pytest.fixture(params=PROVIDERS.values())
async def session(request, runtime, project):
    session = await runtime.create(project, model=f"{request.param}/alpha", permission="workspace")
    session.set_stream_options(max_retries=0)
    return session


async def test_a_reply_cut_at_any_byte_runs_no_call_and_spoils_no_later_request(
    session, server, project
):
    stride, start, server.record = size("STRIDE", 97), (await session.status()).leaf, False
    for at in itertools.count(SEED % stride, stride):
        fault = (Fault.cut if at % 2 else Fault.end)(at)
        server.script(Reply(["é", "✓"], "hmm", [WRITE], fault=fault))
        try:
            await ask(session)
        except midturn.AgentError as error:
            assert error.kind == "outage"
        else:
            break
        assert not (project / "a.txt").exists()
        assert (await ask(session)).text == "ok"
        await session.navigate(start)
    assert at > 300 and (project / "a.txt").read_text() == WRITE.arguments["content"]


async def test_each_misbehaviour_is_named(session, server):
    for outcome, words, idle_timeout in [
        (Fault.stall(), "silent|in time", 0.2),
        (Fault.malformed(), "malformed", None),
        (Fault.oversized(MAX_EVENT + 1), "over the limit", None),
        (Failure.overloaded(message="too busy").in_stream("so"), "too busy", None),
        (Raw(b"<html>a portal</html>", content_type="text/html"), "not an event stream", None),
    ]:
        server.respond = lambda request, outcome=outcome: outcome
        session.set_stream_options(idle_timeout=idle_timeout)
        with pytest.raises(midturn.AgentError, match=words):
            await ask(session)
        server.respond = lambda request: "ok"
        session.set_stream_options(idle_timeout=None)
        assert (await ask(session)).text == "ok"
