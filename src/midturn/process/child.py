"""A child process, with everything that it starts."""

import asyncio
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future
from typing import Self, TypeVar

from midturn.process import tree
from midturn.process.pipes import PipeReader, PipeWriter
from midturn.process.warden import WARDEN

T = TypeVar("T")

GRACE = 2.0  # seconds between SIGTERM and SIGKILL
STDERR_TAIL = 2000  # bytes
YOUNG = 2.0  # seconds in which a machine cannot use up all its pids


class Child:
    """A process tree that ends at `close`, or else with the process that spawned it.

    `stdout` ends when the process itself exits, whoever still holds the pipe.
    """

    def __init__(self, process: "subprocess.Popen[bytes]", mark: str) -> None:
        assert process.stdout
        self.pid = process.pid
        self.stdout = PipeReader(process.stdout)
        self.on_stderr: Callable[[str], object] = lambda line: None
        self._stdin = PipeWriter(process.stdin) if process.stdin else None
        self._stderr = PipeReader(process.stderr) if process.stderr else None
        self._process, self._mark, self._born = process, mark, time.monotonic()
        self._tail = b""
        self._tailing = asyncio.create_task(self._keep_tail())
        self._exited = asyncio.create_task(self._watch())
        self._closing: asyncio.Task[None] | None = None

    @classmethod
    async def spawn(
        cls,
        argv: Sequence[str],
        *,
        cwd: str | os.PathLike[str],
        env: Mapping[str, str],
        stdin: bool = False,
        merge_stderr: bool = False,
        pass_fds: Collection[int] = (),
    ) -> Self:
        """Start `argv` in a session of its own. Raises `OSError`.

        Without `stdin` it reads /dev/null. Without `merge_stderr` only the end of stderr is kept.
        """
        with WARDEN.spawning() as mark:
            # Popen uses vfork, whose cost does not grow with our memory as uvloop's fork does.
            process = subprocess.Popen(
                argv,
                cwd=cwd,
                env={**env, tree.MARK: mark},
                stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if merge_stderr else subprocess.PIPE,
                bufsize=0,
                pass_fds=tuple(pass_fds),
                start_new_session=True,
            )
            WARDEN.watch(process.pid)
        return cls(process, mark)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def stdin(self) -> PipeWriter:
        assert self._stdin, "spawned without stdin"
        return self._stdin

    @property
    def returncode(self) -> int | None:
        """None while it runs; minus the signal's number if one ended it."""
        return self._process.returncode

    @property
    def stderr_tail(self) -> str:
        return self._tail.decode(errors="replace").strip()

    def describe_exit(self) -> str:
        """Such as "exited with status 3: no such option", to follow the program's name."""
        code = self.returncode
        if code is None:
            how = "is still running"
        elif code < 0:
            how = f"was ended by signal {-code} ({signal.strsignal(-code)})"
        else:
            how = f"exited with status {code}"
        return f"{how}: {' '.join(self.stderr_tail.split())}" if self.stderr_tail else how

    async def wait(self) -> int:
        """Wait for the process itself. What it started lives on until `close`."""
        return await asyncio.shield(self._exited)

    async def close(self, grace: float = GRACE) -> None:
        """SIGTERM the whole tree, and SIGKILL it after `grace`. Cancelling does not stop that."""
        self._closing = self._closing or asyncio.create_task(self._end(grace))
        await asyncio.shield(self._closing)

    async def end_detached(self, since: float, grace: float) -> None:
        """See to the end of what it has started in sessions of their own since `tree.now()`."""
        await _in_thread(lambda: tree.end_detached(self.pid, self._mark, since, grace))

    async def _end(self, grace: float) -> None:
        if self._stdin:
            self._stdin.close()
        first_pid = self.pid if time.monotonic() - self._born < YOUNG else 0
        await _in_thread(lambda: tree.end({self.pid}, self._mark, grace, first_pid))
        WARDEN.forget(self.pid)
        await self._exited
        for pipe in filter(None, (self.stdout, self._stderr)):
            pipe.close()

    async def _keep_tail(self) -> None:
        while self._stderr and (data := await self._stderr.read()):
            for line in (self._tail.rpartition(b"\n")[2] + data).split(b"\n")[:-1]:
                self.on_stderr(line.decode(errors="replace"))
            self._tail = (self._tail + data)[-STDERR_TAIL:]

    async def _watch(self) -> int:
        code = await _in_thread(self._process.wait)
        for pipe in filter(None, (self.stdout, self._stderr)):
            pipe.finish()
        await self._tailing
        return code


async def _in_thread(work: Callable[[], T]) -> T:
    """Run `work` in a thread of its own: a pool's few threads would soon all be waiting."""
    done: Future[T] = Future()
    done.set_running_or_notify_cancel()  # a cancelled wait leaves the work to finish

    def run() -> None:
        try:
            done.set_result(work())
        except BaseException as error:
            done.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(done)
