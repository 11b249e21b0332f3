"""Each failure has the right kind, and only what a retry can mend is transient."""

import time
from email.utils import formatdate

import pytest

from midturn.core.resources import StreamOptions
from midturn.providers.failures import Failure
from midturn.providers.http import Http
from midturn.providers.sse import MAX_EVENT
from midturn.testing import Call, Fault, Hold, ModelServer, Raw, Reply
from midturn.testing import Failure as Scripted
from tests.support.wire import APIS, KEY, user

KINDS = {
    "rate_limit": ("quota", True),
    "overloaded": ("outage", True),
    "server_error": ("outage", True),
    "quota": ("quota", False),
    "auth": ("auth", False),
    "overflow": ("overflow", False),
    "too_large": ("overflow", False),
    "invalid": ("invalid", False),
    "not_found": ("invalid", False),
}
DIALECTS = (*APIS, "openrouter", "deepseek", "mistral", "llamacpp")


async def failure_of(wire, dialect, outcome, **options):
    with pytest.raises(Failure) as raised:
        await wire.ask(dialect, [user("go")], outcome, options=StreamOptions(**options))
    return raised.value


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_errors_are_told_apart(wire, dialect):
    for scripted, expected in KINDS.items():
        failure = await failure_of(wire, dialect, Scripted(scripted))
        assert (failure.kind, failure.transient) == expected, scripted
        assert str(failure).startswith(f"via-{dialect}/{dialect}: ")


@pytest.mark.parametrize("dialect", [*APIS, "openrouter"])
async def test_errors_inside_a_stream_are_told_apart(wire, dialect):
    for scripted in ("rate_limit", "overloaded", "server_error", "quota", "overflow"):
        failure = await failure_of(wire, dialect, Scripted(scripted).in_stream("so far"))
        assert (failure.kind, failure.transient) == KINDS[scripted], scripted


@pytest.mark.parametrize(
    "code",
    [
        "credit_balance_exhausted",
        "project_spend_limit_exceeded",
        "organization_usage_limit_exceeded",
    ],
)
async def test_openais_billing_is_known_by_its_code_alone(wire, code):
    failure = await failure_of(wire, "openai-responses", Scripted.quota(code=code).in_stream())
    assert (failure.kind, failure.transient) == ("quota", False)


@pytest.mark.parametrize("api", APIS)
async def test_the_providers_own_delay_is_read(wire, api):
    assert (await failure_of(wire, api, Scripted.rate_limit(1.5))).delay == 1.5
    assert (await failure_of(wire, api, Scripted.quota())).delay is None


async def test_a_delay_may_be_a_date_or_nonsense(wire):
    async def delay(value):
        outcome = Scripted.overloaded(headers={"retry-after": value})
        return (await failure_of(wire, "anthropic", outcome)).delay

    assert 3000 < await delay(formatdate(time.time() + 3600, usegmt=True)) <= 3600
    assert [await delay(value) for value in ("soon", "-1", "inf", "0", formatdate(0))] == [None] * 5


@pytest.mark.parametrize(
    ("outcome", "kind", "transient"),
    [
        (Scripted.rate_limit(message="Too many tokens: prompt is too long"), "quota", True),
        (Scripted.server_error("Jinja: System message must be first"), "invalid", False),
        (Scripted.server_error(headers={"x-should-retry": "false"}), "outage", False),
        (Scripted.overflow(status=500), "overflow", False),
        (Scripted.invalid("Your credit balance is too low"), "quota", False),
        (Scripted.rate_limit(message="Request too large for m on tokens per min"), "quota", False),
        (Scripted.invalid(status=408), "outage", True),
        (Raw(b'{"error":{"code":402,"message":"No"}}', 200, "application/json"), "quota", False),
        (Raw(b"<h1>Bad gateway \xff</h1>", 502, "text/html"), "outage", True),
        (Raw(b"<h1>Welcome</h1>", 200, "text/html"), "invalid", False),
        (Raw(b""), "outage", True),
        (Raw(b'data: {"choices":[{"delta":{"content":7}}]}\n\n'), "outage", True),
        (Raw(b"data: [1]\n\n"), "outage", True),
        (Raw(b"data: " + b'{"a":' * 20_000 + b"\n\n"), "outage", True),
    ],
)
async def test_odd_answers_are_judged_by_what_they_mean(wire, outcome, kind, transient):
    failure = await failure_of(wire, "openai-chat", outcome)
    assert (failure.kind, failure.transient) == (kind, transient)


@pytest.mark.parametrize("api", APIS)
async def test_a_damaged_stream_is_transient(wire, api):
    faults = {"cut off": Fault.cut(), "ended before": Fault.end(), "malformed": Fault.malformed()}
    for wording, fault in faults.items():
        failure = await failure_of(wire, api, fault)
        assert failure.transient and wording in str(failure)


@pytest.mark.parametrize("silence", [Fault.stall(), Reply(hold=Hold(before_first_byte=True))])
async def test_silence_ends_at_the_idle_timeout(wire, silence):
    failure = await failure_of(wire, "anthropic", silence, idle_timeout=0.05)
    assert failure.transient


@pytest.mark.slow
@pytest.mark.parametrize("api", APIS)
async def test_a_stream_that_ends_at_any_byte_fails_or_is_whole(wire, api):
    failed = 0
    for at in range(0, 6000, 1 if api == "gemini" else 5):
        messages, fault = [user("go")], (Fault.cut if at % 2 else Fault.end)(at)
        try:
            await wire.ask(api, messages, Reply("é✓", "hm", [Call("read", {"a": 1})], fault=fault))
        except Failure as failure:
            assert failure.transient
            failed += 1
        else:
            assert (messages[-1].text, messages[-1].calls[0].arguments) == ("é✓", {"a": 1})
            break
    assert failed > 100


@pytest.mark.slow
async def test_an_oversized_event_is_refused_by_name(wire):
    failure = await failure_of(wire, "anthropic", Fault.oversized(MAX_EVENT + 1))
    assert "over the limit" in str(failure) and not failure.transient


async def test_a_key_never_appears_in_an_error(wire):
    failure = await failure_of(wire, "openai-chat", Scripted.auth(f"Incorrect key: {KEY}."))
    assert "Incorrect key: [hidden]. (HTTP 401); check KEY" in str(failure)
    assert KEY not in repr(wire.rendered.request.target)


async def test_a_redirect_is_not_followed(wire):
    async with ModelServer() as elsewhere:
        redirect = Raw(b"", 307, headers={"location": f"{elsewhere.url}/v1/messages"})
        failure = await failure_of(wire, "anthropic", redirect)
    assert "redirects are not followed" in str(failure)
    assert not elsewhere.requests


async def test_a_server_that_is_down_is_named(wire):
    await wire.server.__aexit__()
    failure = await failure_of(wire, "gemini", "ok")
    assert failure.transient and f"cannot reach 127.0.0.1:{wire.server.port}" in str(failure)


def test_the_environments_proxy_is_used_except_where_it_says_and_for_this_machine(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", "inside.test")
    proxies = [Http().proxy(f"https://{host}") for host in ("a.test", "inside.test", "localhost")]
    assert proxies == ["http://proxy.test:3128", None, None]
