"""A real `kill -9`, at every commit boundary and at random moments, and then a resume."""

import asyncio
import itertools
import json
import random
import signal
import sys
from collections import Counter

import pytest

import midturn
from midturn.testing import Call, Reply
from midturn.testing.catalogue import PROVIDERS
from tests.promises.history import answered_calls, check_truthful, message_of
from tests.promises.size import SEED, size
from tests.support.cli import started
from tests.support.processes import all_end, working_in
from tests.support.sessions import LS, ask
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.timeout(0)]

MODELS = [f"{provider}/alpha" for provider in PROVIDERS.values()]
# The second leaves a process in a session of its own, and lasts until the victim lets it go.
MIDDLES = {
    "1": ":",
    "2": "setsid sleep 600 >/dev/null 2>&1 & touch ready; until [ -e go ]; do sleep 0.005; done",
    "3": ":",
}
COMMANDS = {f"echo {n} >> began; {middle}; echo {n} >> ended": n for n, middle in MIDDLES.items()}


def respond(request):
    if request.text == "<begin>":
        calls = [Call("bash", {"command": command}) for command in COMMANDS]
        calls = [calls[0], LS, calls[1], LS, calls[2]]  # neighbours would run together
        return Reply(["three", " calls"], thinking="hmm", calls=calls)
    return "ok"


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return str(tmp_path / "store.db")


@pytest.fixture
async def run_victim(store, home, server, tmp_path, pytestconfig):
    """Gives the victim's folder, whether it was killed, and how long it lived."""
    server.respond, server.record, numbers = respond, False, itertools.count()
    how = {"stdin": asyncio.subprocess.PIPE, "stderr": None, "cwd": pytestconfig.rootpath}

    async def run(**moment):
        (folder := tmp_path / f"victim-{(number := next(numbers))}").mkdir()
        job = {"folder": str(folder), "store": store, "observed": True} | moment
        job |= {"model": MODELS[number % 4], "other_model": MODELS[number // 4 % 4]}
        parent.stdin.write(json.dumps(job).encode() + b"\n")
        code, seconds = json.loads(await parent.stdout.readline())
        assert code in (0, -signal.SIGKILL)
        return folder, code != 0, seconds

    async with started(program=(sys.executable, "-m", "tests.promises.victim"), **how) as parent:
        yield run


class Diary:
    """What the victim was promised, and what it had asked for when it died."""

    def __init__(self, folder):
        self.marks, self.configs = [], [None]
        asked = {}
        for line in map(json.loads, lines(folder / "diary")):
            if line == "acknowledged":
                self.marks += [asked["mark"]] if "mark" in asked else []
                self.configs = [self._after(asked)]
            asked = line if isinstance(line, dict) else {}
        self.configs.append(self._after(asked))

    def _after(self, asked):
        config = self.configs[0]
        return (config or midturn.Config()).updated(asked["patch"]) if "patch" in asked else config


async def check_recovery(runtime, server, folder):
    """Gives the way in which each call was closed."""
    await all_end(working_in(folder))
    diary, began = Diary(folder), lines(folder / "began")
    try:
        await runtime.status(folder.name)
    except midturn.NotFound:
        assert diary.configs[0] is None
        return []

    async def lease_ended():
        return not (await runtime.status(folder.name)).owned

    await eventually(lease_ended)
    before = (await runtime.entries(folder.name)).items
    session = await runtime.resume(folder.name)
    config = (await session.status()).config
    assert config in diary.configs

    requests = []
    server.respond = lambda request: requests.append(request) or "ok"
    await ask(session, "<resumed>")
    first = requests[0]
    assert (f"{PROVIDERS[first.api]}/{first.model}", first.effort) == (config.model, config.effort)
    for model in MODELS:
        await session.reconfigure(model=model)
        await ask(session)
    server.respond = respond

    entries = await session.entries()
    assert entries[: len(before)] == before
    said = Counter(message.text for message in map(message_of, entries) if message)
    assert {mark: said[mark] for mark in diary.marks} == dict.fromkeys(diary.marks, 1)
    assert lines(folder / "began") == began == sorted(set(began)), "a call ran again"
    pairs = [(call, result) for call, result in answered_calls(entries) if call.name == "bash"]
    assert set(began) <= {COMMANDS[call.arguments["command"]] for call, _ in pairs}
    for call, result in pairs:
        number = COMMANDS[call.arguments["command"]]
        check_truthful(result, started=number in began, finished=number in lines(folder / "ended"))
    await session.close()
    return [result.text.partition(":")[0] if result.is_error else "real" for _, result in pairs]


async def check_all(store, server, folders):
    async with midturn.open(store=store) as runtime:
        closings = [await check_recovery(runtime, server, folder) for folder in folders]
    print(f"{len(folders)} kills; calls closed as {dict(Counter(itertools.chain(*closings)))}")
    return closings


async def test_a_kill_at_any_commit_loses_nothing_and_reruns_nothing(run_victim, store, server):
    folders = []
    for boundary in itertools.count():
        folder, killed, _ = await run_victim(boundary=boundary, observed=False)
        if not killed:
            break
        folders.append(folder)
    assert ["real", "Interrupted", "Not run"] in await check_all(store, server, folders)


async def test_a_kill_at_any_moment_loses_nothing_and_reruns_nothing(run_victim, store, server):
    chance, folders = random.Random(SEED), []
    lifetime = min([(await run_victim())[2] for _ in range(2)])
    while len(folders) < size("KILLS", 8):
        delay, observed = chance.uniform(0, lifetime), chance.random() < 0.5
        folder, killed, _ = await run_victim(delay=delay, observed=observed)
        if killed:
            folders.append(folder)
    await check_all(store, server, folders)
