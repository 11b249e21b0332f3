"""A session on a store that cannot be written."""

import os
import subprocess
import sys

import apsw
import pytest

import midturn
from midturn.settings.home import Home
from tests.support.cli import cli, real
from tests.support.sessions import ask

UNSHARE = ("unshare", "--map-root-user", "--mount")


@pytest.mark.slow
@pytest.mark.parametrize("disk", ["full", "read-only"])
async def test_a_bad_disk_is_named_and_costs_nothing_that_was_acknowledged(
    disk, tmp_path, pytestconfig
):
    if sys.platform != "linux" or subprocess.run([*UNSHARE, "true"]).returncode:
        pytest.skip("there are no private mount namespaces here")
    program = (*UNSHARE, sys.executable, "-m", "tests.promises.disk")
    environ = os.environ | {"MIDTURN_HOME": str(tmp_path / "home")}
    ran = await real(disk, tmp_path, program=program, cwd=pytestconfig.rootpath, env=environ)
    assert ran.code == 0, ran.err


async def test_a_store_from_a_newer_release_is_refused_untouched(home, server, project):
    async with midturn.open() as runtime:
        await ask(await runtime.create(project, name="old", model="chat/alpha"))
    database = Home.at(home).database
    connection = apsw.Connection(str(database))
    connection.execute("UPDATE format SET version = version + 1")
    connection.close()
    before = database.read_bytes()
    for command in (["run", "--session", "old", "go"], ["set", "old", "effort=low"], ["sessions"]):
        ran = await cli(*command)
        assert ran.code == 1 and "from a newer release" in ran.err
    assert (database.read_bytes(), len(server.requests)) == (before, 1)
