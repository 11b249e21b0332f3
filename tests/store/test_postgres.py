import asyncio
import signal
import traceback
from contextlib import suppress

import pytest

from midturn.core.errors import MidturnError, NotOwner, StoreError
from midturn.store import reads
from midturn.store.driver import Query
from midturn.store.protocol import Commit
from tests.store.samples import chain, said, state
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def url(postgres_url):
    return postgres_url


class Proxy:
    """Stands before PostgreSQL, and breaks the next COMMIT in the way that `fault` names."""

    def __init__(self, port):
        self.port = port
        self.fault = None
        self.sendings = 0
        self.frozen_at = None  # once these bytes come, no client is heard any more
        self._thawed = asyncio.Event()
        self._thawed.set()

    def thaw(self):
        self._thawed.set()

    async def serve(self, client, to_client):
        server, to_server = await asyncio.open_connection("127.0.0.1", self.port)
        answers = asyncio.create_task(self.pass_on(server, to_client))
        with suppress(ConnectionError):
            while data := await client.read(65536):
                self.sendings += 1
                if self.frozen_at and (at := data.find(self.frozen_at)) >= 0:
                    to_server.write(data[:at])
                    self.frozen_at, data = None, data[at:]
                    self._thawed.clear()
                await self._thawed.wait()
                if b"COMMIT\0" in data and self.fault:
                    fault, self.fault = self.fault, None
                    to_client.close()
                    if fault == "arrives late":
                        await asyncio.sleep(0.3)
                    if fault != "is lost":
                        to_server.write(data)
                    break
                to_server.write(data)
        to_server.write_eof()
        await answers
        to_server.close()

    async def pass_on(self, server, to_client):
        with suppress(ConnectionError):
            while data := await server.read(65536):
                if not to_client.is_closing():
                    to_client.write(data)
        to_client.close()


@pytest.fixture
async def proxy(postgres, url):
    proxy = Proxy(postgres.port)
    async with await asyncio.start_server(proxy.serve, "127.0.0.1", 0) as server:
        proxy.url = url.replace(f":{postgres.port}/", f":{server.sockets[0].getsockname()[1]}/")
        yield proxy


FAULTS = pytest.mark.parametrize("fault", ["is lost", "loses its answer", "arrives late"])


@FAULTS
async def test_a_commit_in_doubt_is_applied_exactly_once(proxy, connect, fault):
    store = await connect(proxy.url, "me")

    async def with_fault(write):
        proxy.fault = fault
        result = await write
        assert proxy.fault is None
        return result

    await with_fault(store.create(Commit(state(name="a")), leased=True))
    await with_fault(store.commit(Commit(state(name="a"), entries := chain(1, 2)), 1))
    assert (await with_fault(store.acquire("s1"))).fence == 2
    assert await with_fault(store.claim("k", b"r")) is None
    assert await store.entries("s1") == entries


@FAULTS
async def test_a_group_in_doubt_is_applied_exactly_once_and_each_gets_its_own_answer(
    proxy, connect, fault
):
    store, ids = await connect(proxy.url, "me"), [f"s{n}" for n in range(9)]
    await asyncio.gather(*(store.create(Commit(state(id, name=id)), leased=True) for id in ids))
    proxy.fault = fault
    records = await asyncio.gather(*map(store.acquire, reversed(ids)))
    assert proxy.fault is None
    assert [(each.state.name, each.fence) for each in reversed(records)] == [(id, 2) for id in ids]


async def test_writes_that_wait_together_share_a_transaction_and_its_round_trips(
    proxy, connect, postgres, url
):
    store, ids = await connect(proxy.url, "me"), [f"s{n}" for n in range(100)]
    await asyncio.gather(*(store.create(Commit(state(id)), leased=True) for id in ids))
    before = proxy.sendings
    await asyncio.gather(*(store.commit(Commit(state(id), chain(1, 2)), 1) for id in ids))
    assert proxy.sendings - before < 20
    query = "SELECT count(*), count(DISTINCT xmin::text) FROM midturn.entries"
    assert postgres.sql(query, url) == "200|1"


async def test_the_search_for_orphans_reads_no_session_of_a_living_owner(store):
    await store.create(Commit(state("left", phase="turn")), leased=False)
    busy = (Commit(state(f"s{n}", phase="turn")) for n in range(500))
    await asyncio.gather(*(store.create(each, leased=True) for each in busy))

    def counted():
        query = "SELECT pg_stat_get_xact_tuples_returned(indexrelid) FROM pg_index"
        query += " WHERE indrelid = 'sessions'::regclass"
        before = sum(count for (count,) in (yield Query(query)))
        found = yield from reads.orphans()
        return found, sum(count for (count,) in (yield Query(query))) - before

    found, rows_read = await store._driver.read(counted)
    assert found == ["left"]
    assert 0 < rows_read < 10


@pytest.mark.parametrize("mode", ["fast", "immediate"])
async def test_commits_ride_out_a_restart(postgres, url, connect, monkeypatch, mode):
    monkeypatch.setattr("midturn.store.postgres.driver.RETRY_SECONDS", 60)
    store = await connect(url, "me")
    restart = None

    async def work(id):
        await store.create(Commit(state(id)), leased=False)
        seq = 0
        while seq == 0 or not (restart and restart.done()):
            seq += 1
            await store.commit(Commit(state(id), [said(seq)]), 1)
        return seq

    workers = {f"s{n}": asyncio.create_task(work(f"s{n}")) for n in range(12)}
    await eventually(lambda: store.entries("s11"))
    restart = asyncio.create_task(asyncio.to_thread(postgres.restart, mode))
    await restart
    for id, worker in workers.items():
        last = await worker
        assert [entry.seq for entry in await store.entries(id)] == list(range(1, last + 1))


async def test_a_frozen_owner_is_replaced_and_told_and_cannot_write(url, store, spawn):
    child = await spawn(url)
    assert await child.ask("flood") == "1"  # so that it freezes within a transaction
    child.process.send_signal(signal.SIGSTOP)
    assert await eventually(store.orphans) == ["child"]
    record = await store.acquire("child")

    child.process.send_signal(signal.SIGCONT)
    heard = set()
    while not {"lost", "NotOwner"} <= heard:
        line = await child.hear()
        assert line
        heard.add(line.partition(":")[0])
    assert len(await store.entries("child")) == record.state.seq
    await store.release("child", record.fence)
    assert await child.ask("acquire") == "Record"
    assert (await store.status("child")).owned


async def test_an_owner_that_falls_silent_within_a_statement_is_replaced(proxy, connect, store):
    silent = await connect(proxy.url, "silent")
    await silent.create(Commit(state(phase="turn")), leased=True)
    proxy.frozen_at = b"the second row"
    entries = [said(1), said(2, text="the second row")]
    commit = asyncio.create_task(silent.commit(Commit(state(), entries), 1))
    try:
        assert await eventually(store.orphans) == ["s1"]
        assert (await asyncio.wait_for(store.acquire("s1"), 10)).state.phase == "turn"
    finally:
        proxy.thaw()
    with pytest.raises(NotOwner):
        await commit
    assert await store.entries("s1") == []


async def test_an_owner_that_comes_back_no_longer_holds_what_it_lost(postgres, url, connect):
    lost = asyncio.Event()
    store = await connect(url, "me", lost.set)
    await store.create(Commit(state(phase="turn")), leased=True)
    postgres.sql("UPDATE midturn.owners SET expires = now()", url)
    await lost.wait()
    await eventually(lambda: store.owner("me"))
    assert await eventually(store.orphans) == ["s1"]


async def test_a_long_outage_is_an_error_and_then_passes(postgres, url, connect, monkeypatch):
    monkeypatch.setattr("midturn.store.postgres.driver.RETRY_SECONDS", 0.2)
    lost = asyncio.Event()
    store = await connect(url, "me", lost.set)
    await store.create(Commit(state()), leased=True)
    postgres.stop()
    try:
        with pytest.raises(StoreError, match="does not answer"):
            await store.commit(Commit(state(turn=1)), 1)
        await lost.wait()
    finally:
        postgres.start()
    assert (await store.acquire("s1")).state.turn == 0
    assert (await store.status("s1")).owned


async def test_a_store_from_a_newer_release_is_refused(postgres, url, connect, store):
    postgres.sql("UPDATE midturn.format SET version = 99", url)
    with pytest.raises(StoreError, match="format 99, from a newer"):
        await connect(url)
    assert postgres.sql("SELECT version FROM midturn.format", url) == "99"


async def test_errors_never_show_the_password(postgres, connect):
    secret, host = "hunter2", f"127.0.0.1:{postgres.port}"
    passwords = [secret, *(f"{secret}{odd}{secret}" for odd in "@/?#[")]
    urls = [f"postgresql://midturn:{password}@{host}/none" for password in passwords]
    urls += [f"postgresql://midturn@{host}/none?password={secret}@{secret}"]
    urls += [f"postgresql://midturn:{secret}@127.0.0.1:port/none"]
    for url in urls:
        with pytest.raises(MidturnError, match=r'"none" does not exist|URL is not valid') as error:
            await connect(url)
        assert secret not in "".join(traceback.format_exception(error.value))
