import pytest

import midturn
from midturn.testing import Failure, Reply
from tests.support.sessions import LS, WRITE, ask, stored_events, until


def models(server):
    return [f"{request.api}/{request.model}" for request in server.requests]


async def test_a_spent_quota_moves_down_the_list_within_the_turn(session, server):
    await session.set_policy(fallback=["anthro/alpha", "openai/no-key", "chat/beta", "gem/beta"])
    server.script(Reply(calls=[LS]), Failure.quota(), Failure.quota())
    assert (await ask(session)).model == "gem/beta"
    assert models(server) == ["anthropic/alpha"] * 2 + ["openai-chat/beta", "gemini/beta"]
    assert len(server.requests[-1].results) == 1
    change = await until(session, "config_changed")
    assert (change.source, change.changes["model"].previous) == ("fallback", "anthro/alpha")
    assert "anthro/alpha failed" in change.reason and change.reason.count("alpha") == 1
    assert "OPENAI_API_KEY" in (await until(session, "notice")).text


@pytest.mark.parametrize(("cooldown", "model"), [(0, "anthro/alpha"), (300, "chat/beta")])
async def test_it_returns_between_turns_after_the_cooldown(session, server, cooldown, model):
    await session.set_policy(fallback=["chat/beta"], fallback_cooldown=cooldown)
    session.set_stream_options(max_retries=0)
    server.script(Failure.overloaded())
    await ask(session)
    assert (await ask(session)).model == model


async def test_it_does_not_return_over_the_users_own_choice(session, server):
    await session.set_policy(fallback=["chat/beta"], fallback_cooldown=0)
    server.script(Failure.quota())
    await ask(session)
    await session.reconfigure(model="chat/beta")
    assert (await ask(session)).model == "chat/beta"


@pytest.mark.parametrize(
    ("fallback", "failure"), [([], Failure.quota()), (["chat/beta"], Failure.invalid())]
)
async def test_never_unless_configured_nor_on_a_validation_error(
    session, server, fallback, failure
):
    await session.set_policy(fallback=fallback)
    server.script(failure)
    with pytest.raises(midturn.AgentError):
        await ask(session)
    assert models(server) == ["anthropic/alpha"]


async def test_the_turn_fails_when_the_list_is_spent(session, server):
    await session.set_policy(fallback=["chat/beta"])
    server.respond = lambda request: Failure.quota()
    with pytest.raises(midturn.AgentError) as raised:
        await ask(session)
    assert raised.value.kind == "quota" and len(server.requests) == 2


@pytest.mark.slow
async def test_it_can_wait_for_the_quota(session, server):
    await session.set_policy(wait_for_quota=5)
    session.set_stream_options(max_retry_delay=0.1)
    server.script(Failure.rate_limit(retry_after=1), "ok", Failure.rate_limit(retry_after=3600))
    assert (await ask(session)).text == "ok"
    with pytest.raises(midturn.AgentError):
        await ask(session)


@pytest.mark.parametrize("escape", ["abort", "switch"])
async def test_the_wait_for_a_quota_can_be_ended(session, server, escape):
    await session.set_policy(wait_for_quota=7200)
    server.script(Failure.rate_limit(retry_after=3600))
    turn = await session.prompt("go")
    assert (await until(session, "notice")).code == "quota"
    await (session.abort() if escape == "abort" else session.reconfigure(model="gem/beta"))
    assert (await turn.result()).stop == ("aborted" if escape == "abort" else "stop")


@pytest.fixture
async def costly(add_settings, runtime, project):
    add_settings(
        "[providers.chat.models.dear]\nprices = { input = 1e6, output = 1e6 }\n"
        '[presets.cheap]\nmodel = "chat/beta"\npermission = "full"'
    )
    return await runtime.create(
        project, model="chat/dear", permission="auto", policy={"cost_limit": 1}
    )


async def test_a_cost_limit_stops_at_the_save_point(costly, server, project):
    server.script(Reply(calls=[WRITE]))
    with pytest.raises(midturn.LimitReached, match=r"limit is \$1"):
        await ask(costly)
    assert len(server.requests) == 1 and (project / "a.txt").exists()
    with pytest.raises(midturn.LimitReached):
        await ask(costly)
    await costly.set_policy(cost_limit=None)
    assert (await ask(costly)).text == "ok"


async def test_a_cost_limit_can_apply_a_cheaper_preset_that_never_widens(costly, server):
    await costly.set_policy(cost_preset="cheap")
    server.script(Reply(calls=[LS]), Reply(calls=[LS]))
    await ask(costly)
    assert [request.model for request in server.requests] == ["dear", "beta", "beta"]
    assert (await costly.status()).config.permission == "auto"
    assert [event.source for event in await stored_events(costly, "config_changed")] == ["limit"]


async def test_a_cost_limit_says_once_that_it_cannot_count_a_model(session, server):
    await session.set_policy(cost_limit=1)
    server.script(Reply(calls=[LS]))
    await ask(session)
    [notice] = await stored_events(session, "notice")
    assert "anthro/alpha has no prices" in notice.text


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"cost_limt": 1}, "did you mean cost_limit"),
        ({"cost_limit": -1}, "cost_limit: expected a number > 0"),
        ({"after_plan": "none"}, "unknown preset"),
        ({"fallback": "codex"}, "fallback: expected a list, got text"),
        ({"fallback": ["Claude:sonnet", "cdoex"]}, "did you mean codex"),
        ({"fallback": ["opnai/gpt-5"]}, "did you mean openai"),
    ],
)
async def test_a_bad_policy_is_refused(session, values, cause):
    with pytest.raises(midturn.InvalidInput, match=cause):
        await session.set_policy(**values)


async def test_a_misspelling_in_the_settings_is_told_at_the_start(add_settings, runtime, project):
    add_settings('[defaults]\nfallback = ["chat/beta", "cdoex", "opnai/a"]\nafter_plan = "biuld"')
    session = await runtime.create(project, model="anthro/alpha")
    await ask(session)
    told = [notice.text for notice in await stored_events(session, "notice")]
    causes = ("preset 'biuld'", "did you mean codex", "did you mean openai")
    assert all(cause in text for cause, text in zip(causes, told, strict=True))
