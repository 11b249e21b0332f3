"""A real PostgreSQL on loopback. Import the fixtures `postgres` and `postgres_url` to use it."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

START_SECONDS = 60
SHUTDOWNS = {"fast": signal.SIGINT, "immediate": signal.SIGQUIT}  # the second is like a crash


def find_programs():
    """The folder that holds initdb, or None."""
    if found := shutil.which("initdb"):
        return Path(found).resolve().parent
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return installed[-1].parent if installed else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    """Its methods block, so call `restart` through `asyncio.to_thread` while clients run."""

    def __init__(self, programs, *, fsync=False):
        self.port, self._fsync = free_port(), fsync
        self._programs = programs
        self._folder = Path(tempfile.mkdtemp(prefix="midturn-pg-", dir="/tmp"))
        self._process = None
        self._databases = 0
        self._as_user = []
        if os.getuid() == 0:  # PostgreSQL refuses root
            shutil.chown(self._folder, "nobody")
            self._as_user = ["setpriv", "--reuid", "nobody", "--regid", "65534", "--clear-groups"]

    def __enter__(self):
        command = self._command("initdb", "-D", "data", "-U", "midturn", "-A", "trust", "--no-sync")
        command += ["-E", "UTF8", "--locale=C"]
        subprocess.run(command, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop("immediate")
        shutil.rmtree(self._folder)

    def _command(self, program, *arguments):
        return [*self._as_user, str(self._programs / program), *arguments]

    def url(self, database="postgres"):
        return f"postgresql://midturn@127.0.0.1:{self.port}/{database}"

    def start(self):
        command = self._command("postgres", "-D", "data", "-h", "127.0.0.1", "-k", "")
        # A test's data is thrown away, and only a crash of the machine could show the difference.
        command += ["-p", str(self.port), "-c", f"fsync={self._fsync}"]
        log = self._folder / "log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(command, cwd=self._folder, stderr=output)
        ready = [self._programs / "pg_isready", "-q", "-d", self.url()]
        deadline = time.monotonic() + START_SECONDS
        while subprocess.run(ready).returncode:
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"PostgreSQL did not start:\n{log.read_text()}")
            time.sleep(0.05)

    def stop(self, mode="fast"):
        self._process.send_signal(SHUTDOWNS[mode])
        self._process.wait(START_SECONDS)

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    def sql(self, statement, url=None):
        """Run one statement, and give what it printed."""
        command = [self._programs / "psql", "-XAtq", "-d", url or self.url(), "-c", statement]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()

    def fresh_database(self):
        """The URL of a new, empty database."""
        self._databases += 1
        self.sql(f"CREATE DATABASE test_{self._databases}")
        return self.url(f"test_{self._databases}")


@pytest.fixture(scope="session")
def postgres():
    if not (programs := find_programs()):
        pytest.skip("PostgreSQL's initdb is not installed")
    with Postgres(programs) as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    return postgres.fresh_database()
