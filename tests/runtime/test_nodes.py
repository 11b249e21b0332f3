"""Daemons on one PostgreSQL."""

import asyncio
import itertools
import shutil
import signal
import time
from collections import Counter
from contextlib import contextmanager

import pytest

import midturn
from midturn.testing import Call, Hold, ModelServer, Reply
from tests.support.claude import RIG
from tests.support.cli import real
from tests.support.daemons import Balancer
from tests.support.sessions import ask, stored_events

pytestmark = pytest.mark.slow

SESSIONS = 100
USABLE_SECONDS = 10
HEALTH_CHECK_SECONDS = 2  # what the balancer takes to notice a node that is frozen


class User:
    """Keeps one session busy, and notes what was acknowledged."""

    def __init__(self, session):
        self.session, self.texts, self.efforts, self.seen = session, [], {}, []
        self.faults, self._numbers = Counter(), itertools.count()

    async def work(self, done):
        for effort in itertools.cycle(("low", "high")):
            if done.is_set():
                return
            with self._noting_faults():
                turn = await self._prompt("follow_up")
                self.efforts[(await self.session.reconfigure(effort=effort)).revision] = effort
                await self.session.append(text := f"note {next(self._numbers)}")
                self.texts.append(text)
                await turn.result()

    async def get_an_answer(self):
        """Prompt until a turn ends well. Gives the time at which that prompt was accepted."""
        while True:
            with self._noting_faults():
                turn, accepted = await self._prompt("steer"), time.monotonic()
                await turn.result()
                return accepted

    async def _prompt(self, mode):
        turn = await self.session.prompt(text := f"prompt {next(self._numbers)}", mode=mode)
        self.texts.append(text)
        return turn

    @contextmanager
    def _noting_faults(self):
        try:
            yield
        except midturn.MidturnError as error:
            self.faults[str(error)[:50]] += 1

    async def check(self):
        await ask(self.session, "last")
        entries = await self.session.entries()
        assert [entry.parent for entry in entries[1:]] == [entry.id for entry in entries[:-1]]
        messages = [entry.message for entry in entries if entry.type == "message"]
        texts = Counter(each.text for each in messages if each.role in ("user", "custom"))
        assert set(self.texts) <= set(texts)
        assert max(texts.values()) == 1
        events = await stored_events(self.session)
        assert [event.seq for event in events] == list(range(1, len(events) + 1))
        changes = {e.revision: e.changes for e in events if e.type == "config_changed"}
        for revision, effort in self.efforts.items():
            assert changes[revision]["effort"].value == effort
        if self.seen:
            assert [event for event in self.seen if hasattr(event, "seq")] == events[1:]


async def usable_again(users, since):
    """The seconds until every session had accepted a new prompt that was then answered."""
    return max(await asyncio.gather(*(user.get_an_answer() for user in users))) - since


@pytest.mark.alone
@pytest.mark.timeout(300)
async def test_a_kill_a_freeze_and_a_database_restart_lose_nothing(
    start_daemon, postgres, postgres_url, home, project
):
    async with ModelServer(record=False) as server:
        server.respond = lambda _: Reply(["word "] * 5, delay=0.4)
        (home / "settings.toml").write_text(server.settings())
        nodes = await asyncio.gather(*(start_daemon("--store", postgres_url) for _ in range(3)))
        async with (
            Balancer(*(node.url for node in nodes)) as balancer,
            midturn.connect(balancer.url) as client,
        ):
            making = (client.create(project, model="anthro/alpha") for _ in range(SESSIONS))
            users, done = list(map(User, await asyncio.gather(*making))), asyncio.Event()
            for user in users[::10]:
                user.session.subscribe(user.seen.append)
            working = asyncio.gather(*(user.work(done) for user in users))
            await usable_again(users, time.monotonic())
            took = {}

            nodes[0].send(signal.SIGKILL)
            balancer.drop(nodes[0].url)
            took["kill -9"] = await usable_again(users, time.monotonic())

            balancer.add((await start_daemon("--store", postgres_url)).url)
            nodes[1].send(signal.SIGSTOP)
            asyncio.get_running_loop().call_later(HEALTH_CHECK_SECONDS, balancer.drop, nodes[1].url)
            took["SIGSTOP"] = await usable_again(users, time.monotonic())

            nodes[1].send(signal.SIGCONT)
            balancer.add(nodes[1].url)
            took["SIGCONT"] = await usable_again(users, time.monotonic())

            stopped = time.monotonic()
            await asyncio.to_thread(postgres.restart, "immediate")
            took["PostgreSQL restart"] = await usable_again(users, stopped)

            done.set()
            await working
            await asyncio.gather(*(user.check() for user in users))
    print({fault: round(seconds, 1) for fault, seconds in took.items()})
    print(sum(len(user.texts) + len(user.efforts) for user in users), "writes were acknowledged")
    print(faults := sum((user.faults for user in users), Counter()))
    assert faults["midturn stopped unexpectedly"] > 0
    assert not server.refusals
    assert max(took.values()) < USABLE_SECONDS


async def test_an_owner_that_wakes_starts_no_tool(server, start_daemon, postgres_url, project):
    old, new = await asyncio.gather(*(start_daemon("--store", postgres_url) for _ in range(2)))
    write = Call("write", {"path": "late.txt", "content": "late"})
    server.script(Reply("Writing", calls=[write], hold=(hold := Hold())))
    async with midturn.connect(old.url) as first, midturn.connect(new.url) as second:
        made = await first.create(project, model="anthro/alpha", permission="full")
        await made.prompt("go")
        await hold.reached()
        await made.prompt("queued", mode="next_turn")
        await made.reconfigure(model="chat/beta")
        old.send(signal.SIGSTOP)
        hold.release()
        await second.session(made.id).append("taken over")
        old.send(signal.SIGCONT)
        assert (await ask(made, "through the old owner")).text == "ok"
    assert await old.stop() == 0
    assert not (project / "late.txt").exists()
    request = server.requests[-1]
    assert (request.model, request.calls) == ("beta", [])
    assert "queued" in request.text
    assert "taken over" in request.text


async def test_an_outside_agent_goes_on_without_its_own_files(
    server, start_daemon, postgres_url, add_settings, project, tmp_path
):
    add_settings(RIG.settings(server, agent_home := tmp_path / "agent-home"))
    old, new = await asyncio.gather(*(start_daemon("--store", postgres_url) for _ in range(2)))
    server.script("The word is marmalade", "Still marmalade")
    async with midturn.connect(old.url) as first, midturn.connect(new.url) as second:
        made = await first.create(project, agent="claude", model="sonnet")
        await ask(made, "Choose a word")
        await old.stop(signal.SIGKILL)
        session = await second.resume(made.id)
        shutil.rmtree(agent_home / ".claude")
        assert (await ask(session, "Which word?")).text == "Still marmalade"
    assert "The word is marmalade" in server.requests[-1].text
    await new.stop()


async def test_sessions_are_copied_into_postgresql(session, postgres_url):
    await ask(session)
    for printed in ("Copied 1 session\n", "Copied 0 sessions\n"):
        assert (await real("copy-store", postgres_url)).out == printed
    async with midturn.open(store=postgres_url) as other:
        assert await other.branch(session.id) == await session.entries()
