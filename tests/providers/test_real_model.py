"""A real model behind llama.cpp's server, which speaks three of the four APIs.

Run with `pytest -m optin tests/providers/test_real_model.py`. The first run installs both.
"""

import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import aclosing, suppress
from pathlib import Path

import aiohttp
import pytest

import midturn
from tests.support.sessions import ask

pytestmark = [pytest.mark.optin, pytest.mark.timeout(1800)]

CHECKOUT = Path(__file__).resolve().parents[2]
INSTALLED = CHECKOUT / ".cache" / "model"
WINDOW = 2048
APIS = {"chat": "openai-chat", "responses": "openai-responses", "messages": "anthropic"}
ROUTES = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}


class Llama:
    def __init__(self, url, log):
        self.url, self.log = url, log

    async def prompt(self):
        """The text that the model was last given, after the server's own chat template."""
        async with aiohttp.ClientSession() as http, http.get(f"{self.url}/slots") as answer:
            return (await answer.json())[0]["prompt"]

    def routes(self):
        """Where each request for a reply went, according to the server's log."""
        lines = (
            line
            for line in self.log.read_text(errors="replace").splitlines()
            if "done request: POST" in line
        )
        return [line.split("POST ")[1].split()[0] for line in lines]


@pytest.fixture(scope="module")
def llama(machine_environ, tmp_path_factory):
    installer = [sys.executable, CHECKOUT / "scripts" / "install-model"]
    subprocess.run(installer, env=machine_environ, check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder = tmp_path_factory.mktemp("llama")
    llama = Llama(f"http://127.0.0.1:{port}", folder / "log")
    command = [
        *(INSTALLED / "llama" / "bin" / "llama-server", "--model", INSTALLED / "model.gguf"),
        *f"--host 127.0.0.1 --port {port} --ctx-size {WINDOW} --parallel 1 --temp 0".split(),
        *("--alias", "smol", "--threads", "1", "--verbose"),
    ]
    environ = {"HOME": str(folder), "MKL_NUM_THREADS": "1", "LLAMA_SERVER_SLOTS_DEBUG": "1"}
    with (
        llama.log.open("w") as log,
        subprocess.Popen(command, env=environ, stdout=log, stderr=log) as process,
    ):
        try:
            while not _is_up(llama.url):
                assert process.poll() is None, llama.log.read_text()
                time.sleep(0.1)
            yield llama
        finally:
            process.kill()


def _is_up(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), direct.open(f"{url}/health"):
        return True
    return False


@pytest.fixture
async def runtime(llama, tmp_path):
    settings = f'[stream]\nmax_tokens = 40\n[providers.llamacpp]\nbase_url = "{llama.url}/v1"\n'
    for name, api in APIS.items():
        base_url = llama.url if api == "anthropic" else f"{llama.url}/v1"
        settings += f'[providers.{name}]\napi = "{api}"\nbase_url = "{base_url}"\n'
        settings += f"[providers.{name}.models.smol]\ncontext_window = 200000\n"
    (home := tmp_path / "home").mkdir()
    (home / "settings.toml").write_text(settings)
    async with midturn.open(home=home) as runtime:
        yield runtime


async def conversation(session):
    entries = await session.entries(branch=True)
    return [entry.message for entry in entries if entry.type == "message"]


async def assert_was_told_everything(llama, session):
    *earlier, reply = await conversation(session)
    prompt, at = await llama.prompt(), 0
    for message in earlier:
        assert message.text.strip()
        at = prompt.index(message.text.strip(), at)
    assert reply.text.strip()


async def test_one_conversation_passes_through_all_three_apis(llama, runtime, project):
    session = await runtime.create(project, model="chat/smol", tools=[])
    before, sizes = len(llama.routes()), []
    questions = {
        "chat": "My dog is called Biscuit. Say hello to my dog.",
        "responses": "What is the capital of France?",
        "messages": "What is my dog called?",
    }
    for name, question in questions.items():
        await session.reconfigure(model=f"{name}/smol")
        reply = await ask(session, question)
        await assert_was_told_everything(llama, session)
        sizes.append(reply.usage.tokens - reply.usage.output)

    assert llama.routes()[before:] == list(ROUTES.values())
    assert 0 < sizes[0] < sizes[1] < sizes[2]
    assert "Biscuit" in reply.text


@pytest.mark.parametrize("at", [None, "now"])
async def test_the_api_changes_while_a_reply_is_streaming(llama, runtime, project, at):
    session = await runtime.create(project, model="chat/smol", tools=[])
    for old, new in [("chat", "responses"), ("responses", "messages"), ("messages", "chat")]:
        before = len(llama.routes())
        turn = await session.prompt(f"Write a long story about {old} and a lighthouse.")
        async with aclosing(session.events(after=turn.after)) as events:
            await anext(event async for event in events if event.type == "text_delta")
        receipt = await session.reconfigure(model=f"{new}/smol", at=at)
        if at is None:
            assert (await session.status()).in_flight.model == f"{old}/smol"
            await session.prompt("Now say how it ends.", mode="steer")
        await turn.result()

        first, last = [m for m in await conversation(session) if m.role == "assistant"][-2:]
        assert receipt.interrupted == (first.stop == "aborted") == (at == "now")
        assert (first.model, last.model) == (f"{old}/smol", f"{new}/smol")
        assert llama.routes()[before:] == [ROUTES[old], ROUTES[new]]
        await assert_was_told_everything(llama, session)


async def test_the_built_in_provider_finds_the_servers_model(llama, runtime, project):
    session = await runtime.create(project, model="llamacpp/smol", tools=[])
    listed = await runtime.models()
    reply = await ask(session, "What is the capital of France?")

    assert reply.model == "llamacpp/smol"
    assert reply.model in [model.id for model in listed.models]
    assert "Paris" in reply.text


@pytest.mark.parametrize("provider", ["llamacpp", *APIS])
async def test_a_prompt_beyond_the_window_is_an_overflow_and_is_not_retried(
    runtime, project, provider
):
    policy = {"auto_compact": False}
    session = await runtime.create(project, model=f"{provider}/smol", tools=[], policy=policy)
    with pytest.raises(midturn.AgentError) as failure:
        await ask(session, "word " * WINDOW)

    assert failure.value.kind == "overflow"
    assert (await session.status()).retries == 0
