import asyncio
import tomllib

import aiohttp
import msgspec
import pytest

from midturn.testing import Call, Failure, Fault, Hold, ModelServer, Raw, Reply
from tests.testing.wire import APIS, Client, prompt, user

each_api = pytest.mark.parametrize("api", APIS)
CHAT = "openai-chat"


async def said(client):
    return (await client.ask(CHAT))["choices"][0]["message"]["content"]


async def test_the_script_comes_first_and_then_the_responder(server, client):
    async def echo(request):
        return request.text.upper()

    server.script("one", lambda request: request.model)
    assert [await said(client) for _ in range(3)] == ["one", "alpha", "ok"]
    server.respond = echo
    assert await said(client) == "HI"


async def test_refused_ignored_and_probing_requests_leave_the_script_alone(server, client):
    server.script("kept")
    server.ignore = lambda request: "title" in request.text
    server.unknown_models.add("gone")
    assert (await client.post(CHAT, [])).status == 400
    await client.ask(CHAT, [user("Give this a title")])
    await client.ask("anthropic", max_tokens=1)
    assert (await client.post("anthropic", max_tokens=1, model="gone")).status == 404
    assert (len(server.requests), len(server.refusals), len(server.ignored)) == (1, 1, 3)
    assert await said(client) == "kept"
    assert server.unused == 0


@each_api
async def test_a_hold_keeps_the_reply_open_after_its_first_delta(server, client, api):
    hold = Hold()
    server.script(Reply(["early", "later"], hold=hold))
    response = await client.post(api, stream=True)
    await hold.reached()
    await response.content.readuntil(b"early")
    assert b"later" not in response.content.read_nowait()
    assert not (await server.request(0)).done.is_set()
    hold.release()
    assert b"later" in await response.content.read()


async def test_a_hold_before_the_first_byte_keeps_back_the_headers(server, client):
    hold = Hold(before_first_byte=True)
    server.script(Reply("x", hold=hold))
    posting = asyncio.create_task(client.post(CHAT, stream=True))
    await hold.reached()
    await said(client)  # a whole later exchange overtakes it
    assert not posting.done()
    hold.release()
    assert (await posting).status == 200


async def test_a_reply_without_deltas_is_held_before_it_ends(server, client):
    hold = Hold()
    server.script(Reply(hold=hold))
    response = await client.post(CHAT, stream=True)
    await hold.reached()
    assert response.content.read_nowait() == b""
    hold.release()
    assert (await response.read()).endswith(b"[DONE]\n\n")


async def test_a_client_that_hangs_up_on_a_stall_is_recorded(server, client):
    server.script(Fault.stall())
    (await client.post(CHAT, stream=True)).close()
    await server.requests[0].finished()
    assert server.requests[0].aborted


async def test_closing_drops_a_held_reply():
    async with aiohttp.ClientSession() as http:
        async with ModelServer() as server:
            server.script(Reply("x", hold=Hold()))
            response = await Client(server, http).post(CHAT, stream=True)
        with pytest.raises(aiohttp.ClientPayloadError):
            await response.read()


async def test_a_responders_exception_fails_the_test():
    with pytest.raises(ZeroDivisionError):
        async with ModelServer() as server, aiohttp.ClientSession() as http:
            server.respond = lambda request: 1 / 0
            await Client(server, http).post(CHAT)


async def test_waiting_in_vain_says_for_what(server):
    with pytest.raises(TimeoutError, match="request 3"):
        await server.request(3, timeout=0.01)


@pytest.mark.parametrize("at", [0, 1, 300])
async def test_a_stream_is_ended_or_cut_at_the_chosen_byte(server, client, at):
    server.script(Fault.end(at), Fault.cut(at))
    assert len(await (await client.post(CHAT, stream=True)).read()) == at
    with pytest.raises(aiohttp.ClientPayloadError):
        await (await client.post(CHAT, stream=True)).read()


@pytest.mark.parametrize("fault", [Fault.malformed(), Fault.oversized(3 << 20)], ids=["bad", "big"])
async def test_a_bad_frame_comes_between_good_ones(server, client, fault):
    server.script(Reply(["early", "later"], fault=fault))
    before, after = (await (await client.post(CHAT, stream=True)).read()).split(fault.data)
    assert b"early" in before and b"later" in after


async def test_raw_bytes_are_sent_as_given(server, client):
    server.script(Raw(b"<html>", 502, "text/html"))
    response = await client.post(CHAT)
    assert (response.status, response.content_type) == (502, "text/html")
    assert await response.read() == b"<html>"


async def test_broken_arguments_are_sent_as_given(server, client):
    server.script(Reply(calls=[Call("read", '{"path": ')]))
    [call] = (await client.ask(CHAT))["choices"][0]["message"]["tool_calls"]
    assert call["function"]["arguments"] == '{"path": '


@pytest.mark.parametrize(
    ("api", "failure", "status", "words"),
    [
        ("anthropic", Failure.overloaded(), 529, "overloaded_error"),
        ("anthropic", Failure.quota(), 429, "enforced_spend_limit_reached"),
        ("anthropic", Failure.overflow(), 400, "prompt is too long"),
        ("openai-responses", Failure.overloaded(), 503, "server_is_overloaded"),
        ("openai-responses", Failure.overflow(), 400, "context_length_exceeded"),
        ("openai-chat", Failure.quota(), 429, "insufficient_quota"),
        ("openai-chat", Failure.server_error(status=502), 502, "server_error"),
        ("gemini", Failure.rate_limit(1.5), 429, '"retryDelay": "1.5s"'),
        ("gemini", Failure.quota(), 429, "PerDay"),
        ("gemini", Failure.overflow(), 400, "exceeds the maximum"),
    ],
)
async def test_a_failure_has_the_vendors_shape(server, client, api, failure, status, words):
    server.script(failure)
    response = await client.post(api, stream=True)
    assert response.status == status
    assert words in await response.text()
    assert "retry-after" not in response.headers


@each_api
async def test_each_model_has_its_own_window(server, client, api):
    server.configure("small", context_window=100)
    long = [prompt(api, "x" * 800)]
    await client.twins(api, "", {"history": long, "model": "small"}, long)
    assert any(words in server.refusals[0].refusal for words in ("maximum", "context window"))


@each_api
async def test_a_body_of_the_wrong_shape_is_refused(client, api):
    await client.twins(api, "wrong type", [7], None)


@pytest.mark.parametrize(
    ("api", "header", "value"),
    [
        ("anthropic", "x-api-key", "secret"),
        ("openai-responses", "authorization", "Bearer secret"),
        ("gemini", "x-goog-api-key", "secret"),
    ],
)
async def test_a_key_is_required_once_given(server, client, api, header, value):
    server.key = "secret"
    await client.twins(api, "API key", {"headers": {header: "no"}}, {"headers": {header: value}})


@pytest.mark.parametrize(
    ("api", "fields", "effort"),
    [
        ("anthropic", {}, None),
        ("anthropic", {"thinking": {"type": "disabled"}}, "off"),
        ("anthropic", {"thinking": {"type": "enabled", "budget_tokens": 1024}}, "minimal"),
        ("anthropic", {"thinking": {"type": "enabled", "budget_tokens": 16384}}, "high"),
        ("openai-chat", {"reasoning_effort": "none"}, "off"),
        ("openai-chat", {"reasoning": {"max_tokens": 2048}}, "low"),
        ("gemini", {"generationConfig": {"thinkingConfig": {"thinkingBudget": 8192}}}, "medium"),
        ("gemini", {"generation_config": {"thinking_config": {"thinking_level": "LOW"}}}, "low"),
    ],
)
async def test_effort_is_read_as_a_level(client, api, fields, effort):
    assert (await client.record(api, **fields)).effort == effort


@pytest.mark.parametrize("api", APIS[1:])
async def test_a_restriction_narrows_the_tools(client, api):
    flat = [{"type": "function", "name": name} for name in ("read", "write")]
    nested = [{"type": "function", "function": {"name": tool["name"]}} for tool in flat]
    choice = {"type": "allowed_tools"}
    config = {"mode": "VALIDATED", "allowedFunctionNames": ["read"]}
    fields = {
        "openai-responses": {"tools": flat, "tool_choice": choice | {"tools": flat[:1]}},
        CHAT: {"tools": nested, "tool_choice": choice | {"allowed_tools": {"tools": nested[:1]}}},
        "gemini": {
            "tools": [{"functionDeclarations": flat}],
            "toolConfig": {"functionCallingConfig": config},
        },
    }
    request = await client.record(api, **fields[api])
    assert (request.tools, request.declared_tools) == (["read"], ["read", "write"])


@pytest.mark.parametrize("api", APIS[1:])
async def test_usage_shows_how_much_of_the_prefix_held(client, api):
    first = await client.record(api, [prompt(api, "a")])
    grown = await client.record(api, [prompt(api, "a"), prompt(api, "b")])
    edited = await client.record(api, [prompt(api, "c"), prompt(api, "b")])
    assert (grown.usage.cache_read, edited.usage.cache_read) == (first.usage.prompt, 0)


async def test_a_lax_server_neither_checks_nor_records():
    async with ModelServer(strict=False, record=False) as server, aiohttp.ClientSession() as http:
        await Client(server, http).ask(CHAT, [])
        assert server.requests == []


def test_settings_name_each_provider_and_model():
    server = ModelServer(key="k", port=9, models={"gpt-5.5": {"context_window": 8000}})
    providers = tomllib.loads(server.settings())["providers"]
    assert list(providers) == ["anthro", "responses", "chat", "gem"]
    chat = providers["chat"]
    assert (chat["api"], chat["base_url"]) == (CHAT, "http://127.0.0.1:9/v1")
    assert server.env[chat["api_key_env"]] == "k"
    assert chat["models"]["plain"] == {"context_window": 200000, "images": False}
    assert chat["models"]["beta"]["efforts"] == ["low", "medium", "high"]
    assert chat["models"]["gpt-5.5"]["context_window"] == 8000


def test_a_misspelt_switch_is_named():
    with pytest.raises(msgspec.ValidationError, match="prefix_bound"):
        ModelServer(prefix_bound=True)


async def test_side_routes_answer_without_being_recorded(server, client):
    assert (await client.http.head(f"{server.url}/api/hello")).status == 200
    counted = await client.http.post(f"{server.url}/v1/messages/count_tokens", data="x" * 40)
    assert await counted.json() == {"input_tokens": 10}
    assert (await client.http.get(f"{server.url}/elsewhere")).status == 404
    assert server.requests == []
