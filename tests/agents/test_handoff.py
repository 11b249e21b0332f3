"""One conversation, moved among the real agents."""

import pytest

from midturn.testing import Call, Failure, Hold, Reply
from tests.support import claude, codex, native
from tests.support.acp import OPENCODE
from tests.support.sessions import ask, stored_events, until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(240)]
RIGS = {rig.name: rig for rig in (native.RIG, claude.RIG, codex.RIG, OPENCODE)}


@pytest.fixture
def start(server, add_settings, runtime, project, tmp_path):
    async def start(agent, *others, **config):
        for name in (agent, *others):
            add_settings(RIGS[name].settings(server, tmp_path / name))
        config = {"agent": agent, "model": first_model(agent), "permission": "workspace"} | config
        return await runtime.create(project, **config)

    return start


def first_model(agent):
    return next(iter(RIGS[agent].models))


async def test_each_agent_sees_what_all_the_others_said_and_did(start, server, project):
    session = await start(*RIGS, effort="high")
    visits = ["native", "claude", "codex", "opencode", "native", "codex", "claude", "opencode"]
    for number, agent in enumerate(visits):
        been_here = agent in visits[:number]
        if number:
            patch = {"agent": agent} | ({} if been_here else {"model": list(RIGS[agent].models)[1]})
            receipt = await session.reconfigure(patch)
            how = receipt.settings["agent"].reason
            assert ("transcript" if agent == "opencode" else "real history") in how
            assert ("is resumed" in how) == (been_here and agent != "native")
        write = RIGS[agent].write(project / f"file-{number}.txt", f"content-{number}")
        write = Call(write.name, write.arguments, f"own_{agent}_{number}", write.custom)
        server.script(Reply(f"remark-{number}", calls=[write]), f"answer-{number}")
        reply = await ask(session, f"question-{number}")

        request = server.requests[-2]
        assert (reply.agent, reply.text) == (agent, f"answer-{number}")
        assert (project / f"file-{number}.txt").read_text().strip() == f"content-{number}"
        assert request.model == list(RIGS[agent].models.values())[agent != "native"]
        assert request.effort == "high"
        said = [f"{kind}-{n}" for n in range(number) for kind in ("question", "remark", "answer")]
        assert [request.text.count(words) for words in said] == [1] * len(said)
        assert sorted(said, key=request.text.index) == said
        assert all(f"content-{n}" in request.text for n in range(number))
        if agent != "opencode":
            assert len(request.calls) == len(request.results) == number
        if been_here:  # a history that is handed over has other ids, or none
            assert f"own_{agent}_{visits.index(agent)}" in [call.id for call in request.calls]
    assert not await stored_events(session, "config_drifted")


async def test_a_switch_at_now_goes_on_within_the_turn(start, server, project):
    session = await start("native", "claude", "codex")
    holds = [Hold(), Hold()]
    server.script(
        Reply(calls=[native.RIG.write(project / "a", "from-native")]),
        Reply("native was saying", hold=holds[0]),
        Reply(calls=[codex.RIG.write(project / "b", "from-codex")]),
        Reply("codex was saying", calls=[codex.RIG.write(project / "never", "x")], hold=holds[1]),
        "Finished",
    )
    turn = await session.prompt("The task")
    for agent, hold in zip(("codex", "claude"), holds, strict=True):
        await hold.reached()
        await until(session, "text_delta", (await session.status()).seq)
        receipt = await session.reconfigure(agent=agent, model=first_model(agent), at="now")
        assert receipt.interrupted
    reply = await turn.result()

    assert (reply.agent, reply.text) == ("claude", "Finished")
    assert len(await stored_events(session, "turn_start")) == 1
    for words in ("The task", "from-native", "native was saying", "from-codex", "codex was saying"):
        assert server.requests[-1].text.count(words) == 1
    assert sorted(path.name for path in project.iterdir()) == ["a", "b"]


async def test_a_spent_quota_moves_the_turn_from_claude_code_to_codex(start, server, project):
    session = await start("claude", "codex", policy={"fallback": ["codex"]})
    server.script(
        Reply(calls=[claude.RIG.write(project / "a", "from-claude")]),
        Failure.quota(),
        Reply(calls=[codex.RIG.write(project / "b", "from-codex")]),
        "Finished",
    )
    reply = await ask(session, "The task")

    assert (reply.agent, reply.text) == ("codex", "Finished")
    apis = [request.api for request in server.requests]
    assert apis == ["anthropic"] * 2 + ["openai-responses"] * 2
    assert "The task" in server.requests[2].text
    assert server.requests[2].calls[0].arguments["content"] == "from-claude"
    assert (await stored_events(session, "config_changed"))[-1].source == "fallback"
    assert (await session.status()).effective.permission == "workspace"
    assert (project / "b").exists()


@pytest.mark.parametrize("agent", ["claude", "codex", "opencode"])
async def test_an_outside_agent_follows_a_navigation_and_a_compaction(start, server, agent):
    session = await start(agent, policy={"keep_tokens": 0})
    server.script("answer-kept", "answer-abandoned", "answer-new", "the-summary", "answer-last")
    await ask(session, "question-kept")
    await ask(session, "question-abandoned")
    entries = [entry for entry in await session.entries() if entry.type == "message"]
    await session.navigate(next(e.id for e in entries if e.message.text == "question-abandoned"))
    await ask(session, "question-new")

    assert "answer-kept" in server.requests[-1].text
    assert "-abandoned" not in server.requests[-1].text

    assert (await session.compact()).summary == "the-summary"
    assert "answer-new" in server.requests[-1].text
    await ask(session, "question-last")
    assert "the-summary" in server.requests[-1].text
    assert "-kept" not in server.requests[-1].text
