import asyncio
import os
import socket
import stat
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import apsw
import pytest
import uvloop

from midturn.core.errors import InvalidInput, StoreError
from midturn.store.open import open_store
from midturn.store.protocol import Commit
from tests.store.samples import chain, state
from tests.support.waiting import eventually


@pytest.fixture
def url(tmp_path):
    return str(tmp_path / "store.db")


@pytest.fixture
async def filled(url, store):
    await store.create(Commit(state(), chain(1, 300)), leased=False)
    await store.close()
    return Path(url)


def alter(file, statement):
    with closing(apsw.Connection(str(file))) as connection:
        connection.execute(statement)


async def test_every_file_is_the_owners_alone(connect, home):
    await (await connect(None, "me")).create(Commit(state()), leased=True)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in home.data.rglob("*")}
    assert {"sessions.db", "sessions.db-wal", "sessions.db-shm"} < modes.keys()
    assert {*modes.values(), stat.S_IMODE(home.data.stat().st_mode)} == {0o600, 0o700}


async def test_a_url_and_a_link_reach_the_same_store_and_owners(connect, url, store, tmp_path):
    await store.create(Commit(state()), leased=True)
    (tmp_path / "link.db").symlink_to(url)
    for form in (f"sqlite://{url}", f"sqlite:///{url}", str(tmp_path / "link.db")):
        assert (await (await connect(form)).status("s1")).owned


@pytest.mark.parametrize("url", ["mysql://u:hunter2@h/d", "host=h password=hunter2", "postgres:x"])
async def test_another_kind_of_url_is_refused_without_quoting_it(connect, url):
    with pytest.raises(InvalidInput, match="sqlite:///PATH") as error:
        await connect(url)
    assert "hunter2" not in str(error.value)


async def test_without_asyncpg_the_error_names_the_extra(connect, monkeypatch):
    monkeypatch.delitem(sys.modules, "midturn.store.postgres.driver", raising=False)
    monkeypatch.setitem(sys.modules, "asyncpg", None)
    with pytest.raises(InvalidInput, match=r"midturn\[postgres\]"):
        await connect("postgresql://127.0.0.1:1/none")


async def test_reads_do_not_wait_for_a_writer(url, store):
    await store.create(Commit(state()), leased=True)
    with closing(apsw.Connection(url)) as other:
        other.execute("BEGIN IMMEDIATE")
        commit = asyncio.create_task(store.commit(Commit(state(turn=1)), 1))
        assert (await store.status("s1")).turn == 0
        assert not commit.done()
    await commit
    assert (await store.status("s1")).turn == 1


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file: alter(file, "UPDATE format SET version = 99"), "format 99, from a newer"),
        (lambda file: alter(file, "DROP TABLE format"), "not a midturn store"),
        (lambda file: file.write_bytes(b"notes\n" * 999), "not a database"),
        (lambda file: os.truncate(file, 9000), "damaged"),
    ],
)
async def test_a_store_that_cannot_be_used_is_refused_untouched(connect, filled, spoil, cause):
    spoil(filled)
    before = filled.read_bytes()
    with pytest.raises(StoreError, match=cause):
        await connect(str(filled), "me")
    assert filled.read_bytes() == before


async def test_reading_changes_nothing(connect, filled):
    before = filled.read_bytes()
    reader = await connect(str(filled))
    assert len(await reader.entries("s1")) == 300
    await reader.close()
    assert filled.read_bytes() == before


async def test_a_damaged_record_is_reported(connect, filled):
    alter(filled, "UPDATE entries SET body = x'7b' WHERE seq = 5")
    with pytest.raises(StoreError, match="damaged"):
        await (await connect(str(filled))).entries("s1")


READ_THEN_JOIN = """
import asyncio, sys
from midturn.core.errors import StoreError
from midturn.store.open import open_store
from midturn.store.open import open_store
from midturn.store.protocol import Commit
from tests.store.samples import state
async def main():
    store = await open_store(sys.argv[1], None)
    print(len(await store.entries("s1")))
    try:
        await store.create(Commit(state("s2")), leased=False)
    except StoreError as error:
        print(error)
    await store.close()
asyncio.run(main())
"""


@pytest.mark.slow
async def test_a_read_only_store_can_be_read_and_says_why_it_cannot_be_written(
    filled, pytestconfig
):
    before = filled.read_bytes()
    filled.chmod(0o400)
    unprivileged = ["setpriv", "--bounding-set", "-dac_override"] if os.getuid() == 0 else []
    command = [*unprivileged, sys.executable, "-c", READ_THEN_JOIN, filled]
    output = subprocess.check_output(command, cwd=pytestconfig.rootpath, text=True)
    assert output.startswith(f"300\nthe store {filled} is read-only")
    assert filled.read_bytes() == before


@pytest.mark.slow
async def test_a_write_that_fails_halfway_loses_nothing(url, store, spawn):
    child = await spawn(url)
    assert await child.ask("commit") == "1"
    await child.ask("limit 1000000")
    assert "disk is full" in await child.ask("commit 2000000")
    assert await child.ask("commit") == "2"
    assert [entry.message.text for entry in await store.entries("child")] == ["x", "x"]


@pytest.mark.slow
async def test_a_killed_owner_is_dead_at_once_and_its_traces_are_swept(connect, url, store, spawn):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(address := f"{folder}/s")
        child = await spawn(url, address=f"unix:{address}")
        assert (await store.acquire("child")).id == "child"
        child.process.kill()
        await child.process.wait()
        assert (await store.acquire("child")).owner == "me"

        await connect(url, "sweeper")
        assert not Path(address).exists()
    assert len(list(Path(f"{url}-owners").iterdir())) == 2
    with closing(apsw.Connection(url)) as connection:
        assert connection.execute("SELECT id FROM owners ORDER BY id").get == ["me", "sweeper"]


@pytest.mark.slow
async def test_a_forked_child_does_not_keep_its_dead_parent_alive(url, store, spawn):
    child = await spawn(url)
    assert await child.ask("fork") == "forked"
    child.process.kill()
    assert await eventually(store.orphans) == ["child"]


@pytest.mark.slow
def test_a_loop_that_never_rests_does_not_starve_commits(url, home):
    async def main():
        store = await open_store(url, home)
        await store.create(Commit(state()), leased=False)
        commits = asyncio.create_task(commit_in_turn(store))
        began = time.thread_time()  # CPU time, which a loaded machine does not stretch
        while not commits.done() and time.thread_time() - began < 5:
            sum(range(50_000))
            await asyncio.sleep(0)
        commits.cancel()
        stored = await store.entries("s1")
        await store.close()
        return len(stored)

    async def commit_in_turn(store):
        for entry in chain(1, 20):
            await store.commit(Commit(state(), [entry]), 1)

    assert uvloop.run(main()) == 20
