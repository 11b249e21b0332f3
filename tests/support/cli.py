"""Runs the command line: in this process for speed, or as the real program."""

import asyncio
import io
import json
import os
import sys
import tempfile
from contextlib import asynccontextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from unittest.mock import patch

from midturn.cli import main

PROGRAM = (sys.executable, "-m", "midturn")
PATIENCE_SECONDS = 60


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def events(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def refusal(self):
        """The one line with which bad input was turned away."""
        assert (self.code, self.out, self.err.count("\n")) == (2, "", 1), self
        return self.err


async def cli(*arguments, stdin=b""):
    """One command at a time, in a thread, so that the test's own loop can serve the model."""

    def run():
        out, err = io.StringIO(), io.StringIO()
        with tempfile.TemporaryFile() as piped, redirect_stdout(out), redirect_stderr(err):
            piped.write(stdin)
            piped.seek(0)
            try:
                with patch.object(sys, "stdin", io.TextIOWrapper(piped)):
                    main.main([str(each) for each in arguments], "midturn")
            except SystemExit as stop:
                return Ran(stop.code, out.getvalue(), err.getvalue())

    return await asyncio.to_thread(run)


@asynccontextmanager
async def started(*arguments, program=PROGRAM, **how):
    """The real program, which does not outlive the block."""
    pipe = asyncio.subprocess.PIPE
    how = {"stdin": asyncio.subprocess.DEVNULL, "stdout": pipe, "stderr": pipe} | how
    process = await asyncio.create_subprocess_exec(
        *program, *map(str, arguments), start_new_session=True, **how
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def ended(process):
    async with asyncio.timeout(PATIENCE_SECONDS):
        streams = (process.stdout.read(), process.stderr.read(), process.wait())
        out, err, code = await asyncio.gather(*streams)
    return Ran(code, out.decode(), err.decode())


async def real(*arguments, **how):
    async with started(*arguments, **how) as process:
        return await ended(process)


class Terminal:
    """The user's side of a pseudo-terminal."""

    def __init__(self, device):
        self.device, self.raw = device, b""
        self._stirred, self._seen = asyncio.Event(), 0
        asyncio.get_running_loop().add_reader(device, self._read)

    def type(self, text):
        os.write(self.device, text.encode())

    async def shows(self, text):
        """Wait for `text` to appear after what was last waited for."""
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                while text.encode() not in self.raw[self._seen :]:
                    self._stirred.clear()
                    await self._stirred.wait()
        assert text.encode() in self.raw[self._seen :], self.raw.decode()
        self._seen = self.raw.index(text.encode(), self._seen) + len(text.encode())

    def _read(self):
        self.raw += os.read(self.device, 65536)
        self._stirred.set()


@asynccontextmanager
async def in_terminal(*arguments, program=PROGRAM, **how):
    """The real program with a terminal of its own, as `(process, terminal)`."""
    ours, theirs = os.openpty()
    take_it = ("/bin/sh", "-c", f'exec "$@" <>{os.ttyname(theirs)} >&0 2>&0', "sh", *program)
    try:
        async with started(*arguments, program=take_it, **how) as process:
            yield process, Terminal(ours)
    finally:
        asyncio.get_running_loop().remove_reader(ours)
        os.close(ours)
        os.close(theirs)
