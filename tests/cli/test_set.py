import asyncio
import tomllib

import pytest

from midturn.testing import Hold, Reply
from tests.support.cli import cli
from tests.support.sessions import LS, held_turn, until

pytestmark = pytest.mark.usefixtures("in_project")


@pytest.fixture
async def stored(in_project):
    """The session `a`, which nobody owns."""
    await cli("run", "--name", "a", "--model", "anthro/alpha", "first")


async def test_the_receipt_says_what_the_next_request_then_uses(server, stored):
    ran = await cli("set", "a", "Model=gem/beta", "effort=max", "tools=ls, read")
    assert ran.out.splitlines()[:3] == [
        "model   gem/beta            deferred, next start",
        "effort  max (runs as high)  deferred, next start",
        "        gem/beta offers low, medium, high",
    ]
    await cli("run", "--session", "a", "second")
    request = server.requests[1]
    assert (request.model, request.effort, sorted(request.tools)) == (
        "beta",
        "high",
        ["ls", "read"],
    )


@pytest.mark.slow
async def test_a_preset_applies_and_an_empty_value_or_null_resets(server, stored, add_settings):
    add_settings('[presets.plan]\neffort = "high"\ntools = ["ls"]')
    await cli("set", "a", "model=chat/alpha")  # whose requests list the active tools only
    for change in (["preset=plan"], ["effort=", "tools=null"], ["tools=[]"]):
        assert (await cli("set", "a", *change)).code == 0
        await cli("run", "--continue", "more")
    first, *seen = [(request.effort, sorted(request.tools)) for request in server.requests]
    assert seen == [("high", ["ls"]), first, ("medium", [])]


async def test_policy_keys_are_stored_and_reset(stored):
    await cli("set", "a", "cost-limit=$2.5", "fallback=gem/beta, codex", "auto_compact=False")
    await cli("set", "a", "auto_compact=")
    policy = (await cli("status", "a", "--json")).json["policy"]
    assert policy == {"cost_limit": 2.5, "fallback": ["gem/beta", "codex"]}


@pytest.mark.slow
async def test_an_unsupported_key_exits_1(stored):
    ran = await cli("set", "a", "options.Speed=2", "--json")
    assert (ran.code, ran.json["unsupported"]) == (1, ["options.Speed"])
    assert ran.json["settings"]["options.Speed"]["requested"] == 2


@pytest.mark.slow
async def test_bad_input_and_dry_runs_change_nothing(stored):
    before = (await cli("status", "a", "--json")).json
    for change, said in [
        (["modle=x"], "did you mean model"),
        (["a=b"], "unknown key 'a'; choices: agent"),
        ([], "give a session, then KEY=VALUE"),
        (["high"], "KEY=VALUE"),
        (["model=claude:sonnet"], "use agent=claude model=sonnet"),
        (["model=sonnet"], "add agent=claude or agent=codex"),
        (["effort=low", "fallback=cdoex"], "did you mean codex"),
        (["effort=low", "effort=high"], "twice"),
        (["effort=low", "cost_limit=-1"], "cost_limit"),
        (["effort=low", "cost_preset=cheap"], "unknown preset"),
        (["cost_limit=1", "model=nowhere/x"], "unknown provider"),
        (["cost_limit=1", "--save-default"], "[defaults]"),
        (["model=gem/beta", "effort=max", "--strict"], "low, medium, high"),
        (["effort=low", "--at", "later"], "next-turn"),
    ]:
        assert said in (await cli("set", "a", *change)).refusal
    dry = await cli("set", "a", "model=gem/beta", "cost_limit=1", "--dry-run")
    assert "of 200,000 tokens: it fits" in dry.out
    assert (await cli("status", "a", "--json")).json == before


@pytest.mark.slow
async def test_only_save_default_touches_the_settings(stored, home):
    await cli("set", "a", "model=gem/beta")
    assert "Saved" in (await cli("set", "a", "effort=low", "--save-default")).err
    assert tomllib.loads((home / "settings.toml").read_text())["defaults"] == {"effort": "low"}


@pytest.mark.slow
async def test_cycling_follows_the_scoped_list(server, stored):
    await cli("set", "a", "models=anthro/alpha,chat/b*:low")
    await cli("cycle", "a")
    await cli("run", "--continue", "more")
    assert (server.requests[1].api, server.requests[1].effort) == ("openai-chat", "low")


async def test_wait_returns_at_once_when_idle(stored):
    assert "No turn is running" in (await cli("set", "a", "effort=low", "--wait")).err


@pytest.mark.slow
async def test_wait_returns_when_a_step_runs_under_the_change(server, session):
    second = Hold()
    turn, hold = await held_turn(session, server, Reply("done", hold=second))
    waiting = asyncio.create_task(cli("set", session.id, "model=gem/beta", "--wait"))
    await until(session, "config_changed")
    assert not waiting.done()
    hold.release()
    assert (await waiting).code == 0
    assert (await session.status()).in_flight.model == "gem/beta"
    second.release()
    await turn.result()


@pytest.mark.slow
async def test_wait_returns_when_the_change_is_replaced(server, session):
    await held_turn(session, server)
    waiting = asyncio.create_task(cli("set", session.id, "effort=low", "--wait"))
    await until(session, "config_changed")
    await session.reconfigure(effort="high")
    assert (await waiting).code == 0
    assert (await session.status()).phase == "turn"


@pytest.mark.slow
async def test_a_change_held_for_the_next_turn_is_waited_for_until_this_one_ends(server, session):
    _, hold = await held_turn(session, server, Reply(calls=[LS]), "done")
    change = ("model=gem/beta", "--at", "next-turn", "--wait")
    waiting = asyncio.create_task(cli("set", session.id, *change))
    await until(session, "config_changed")
    hold.release()
    assert "deferred, next turn" in (await waiting).out
    assert [request.api for request in server.requests] == ["anthropic"] * 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("columns", "shown"),
    [
        ("80", "model       gem/beta   gem/beta      anthro/alpha"),
        ("40", "model       anthro/alpha -> gem/beta\n            (next request)"),
    ],
)
async def test_status_gives_the_four_views(server, session, monkeypatch, columns, shown):
    monkeypatch.setenv("COLUMNS", columns)
    await held_turn(session, server)
    await session.reconfigure(model="gem/beta")
    lines = (await cli("status", session.id[:6])).out.splitlines()
    assert f"\n{shown}\n" in "\n".join(lines)
    assert "pending  model=gem/beta (save point)" in lines


async def test_an_effort_that_the_model_will_not_get_says_so(stored):
    assert "high (not sent)" in (await cli("set", "a", "model=chat/new", "effort=high")).out
