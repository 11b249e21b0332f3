"""The `bash` tool."""

import asyncio
import re
from codecs import getincrementaldecoder
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from midturn.core.messages import content_of, well_formed
from midturn.core.permission import Action, Reach, judge
from midturn.tools.base import ToolContext, ToolError, ToolOutput
from midturn.tools.files import MAX_BYTES, MAX_LINES, in_thread
from midturn.tools.output import Output, ending_notes, readable, with_notes
from midturn.tools.typed import Arguments, TypedTool
from midturn.tools.workspace import Workspace

if TYPE_CHECKING:
    from midturn.process.pipes import PipeReader
    from midturn.tools.sandbox.launch import Launch

MAX_ATTEMPTS = 5  # at setting up the sandbox
MAX_COMMAND = 128 * 1024 - 1  # bytes; the most that Linux passes in one argument
PROGRESS_PAUSE = 0.1  # seconds
PROGRESS_BYTES = 8 * 1024  # in one report
FLOOD = 1024 * 1024  # bytes
FLOOD_PAUSE = 0.001  # seconds
GRACE = 0.5  # seconds between SIGTERM and SIGKILL

_SANDBOX_SIGNS = (
    r"(?i)read-only file|resource busy|permission denied|not permitted|unreachable|EROFS|EACCES"
    r"|name resolution|resolve host|ENOTFOUND|EAI_AGAIN|getaddrinfo|dns error|dial (tcp|udp|unix)"
    r"|(fail\w+ to|cannot|could ?n.t|unable to) (connect|fetch|establish|download)"
    r"|connection refused|no matching distribution"
)


class Bash(Arguments, frozen=True):
    command: Annotated[str, Meta(min_length=1)]
    timeout: Annotated[float, Meta(ge=0.001, le=86_400, description="Seconds")] = 600
    leave_sandbox: Annotated[
        bool, Meta(description="Ask to use the network, or to write outside the workspace")
    ] = False
    reason: Annotated[str, Meta(description="Why it must leave the sandbox, for the user")] = ""

    def __post_init__(self) -> None:
        if "\0" in self.command:
            raise ValueError("a command cannot hold a NUL character")
        if len(self.command.encode()) > MAX_COMMAND:
            raise ValueError(f"a command is at most {MAX_COMMAND} bytes; write it to a file")


async def _assess(call: Bash, workspace: Workspace) -> Action:
    from midturn.tools.sandbox.launch import sandbox_problem

    if call.leave_sandbox:
        why = f"it asks to leave the sandbox: {call.reason}".removesuffix(": ")
    else:
        why = await in_thread(lambda: sandbox_problem(workspace.trusted_environ["PATH"]) or "")
    reach: Reach = "beyond" if why else "sandboxed"
    return Action(reach, call.command, well_formed(why), command=call.command)


async def _run(call: Bash, context: ToolContext, attempt: int = 1) -> ToolOutput:
    from midturn.tools.sandbox.launch import Launch

    launch, output = Launch(context), Output(context.workspace)
    try:
        await in_thread(launch.prepare)
        code = await _follow(call, launch, output, context)
    except OSError as error:
        raise ToolError(well_formed(f"The command could not be started: {error}")) from None
    finally:
        undone = await in_thread(launch.finish)

    text = output.text()
    if code is not None and not launch.began:
        if attempt < MAX_ATTEMPTS:  # a path to hide, such as a socket, may have gone just then
            return await _run(call, context, attempt + 1)
        raise ToolError(f"The command was not run: its sandbox could not be set up. {text}".strip())
    aside = context.workspace.set_aside
    notes = [f"{path} is protected: the change was undone, and is in {aside}." for path in undone]
    if code is None:
        notes.append(f"Stopped after {call.timeout:g} seconds. Raise timeout if it needs longer.")
    else:
        notes += ending_notes(code, -code if code < 0 else None)
    if undone or (code != 0 and launch.enclosed and re.search(_SANDBOX_SIGNS, text[-8000:])):
        notes.append(_hint(context))
    return ToolOutput(
        content_of(with_notes(text, notes)), code != 0 or bool(undone), {"exit_code": code}
    )


async def _follow(call: Bash, launch: "Launch", output: Output, context: ToolContext) -> int | None:
    """Run to the end, and give the exit code; None if the time ran out."""
    from midturn.process.child import Child

    child = await Child.spawn(
        launch.argv(call.command),
        cwd=context.workspace.root,
        env=launch.environ,
        merge_stderr=True,
        pass_fds=launch.descriptors,
    )
    reporter, code = _Reporter(output, context.progress), None
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(call.timeout):
                async for data in _chunks(child.stdout):
                    output.add(data)
                    reporter.wake()
                code = await child.wait()
        await child.close(GRACE)
        await reporter.finish()
        return code
    finally:
        reporter.task.cancel()
        await child.close(GRACE)


async def _chunks(pipe: "PipeReader") -> AsyncIterator[bytes]:
    """A flood is left to gather in a wider pipe: waking for each write is what would cost most."""
    size, wide = 0, False
    while data := await pipe.read(FLOOD):
        yield data
        if size < FLOOD <= size + len(data):
            wide = pipe.widen()
        size += len(data)
        if wide and len(data) < FLOOD // 2:
            await asyncio.sleep(FLOOD_PAUSE)


class _Reporter:
    """Passes on new output now and then. The command never waits for those who watch it."""

    def __init__(self, output: Output, progress: Callable[[str], Awaitable[None]]) -> None:
        self._output, self._progress = output, progress
        self._news, self._ended = asyncio.Event(), asyncio.Event()
        self.wake = self._news.set
        self.task = asyncio.create_task(self._report())

    async def finish(self) -> None:
        self._ended.set()
        self.wake()
        await self.task

    async def _report(self) -> None:
        decoder, told = getincrementaldecoder("utf-8")("replace"), 0
        while not self._ended.is_set() or told < self._output.size:
            await self._news.wait()
            if not self._ended.is_set():
                self._news.clear()
            new, told = self._output.size - told, self._output.size
            if new:
                text = decoder.decode(self._output.last(min(new, PROGRESS_BYTES)))
                await self._progress("…" * (new > PROGRESS_BYTES) + readable(text))
            try:
                await asyncio.wait_for(self._ended.wait(), PROGRESS_PAUSE)
            except TimeoutError:
                continue


def _hint(context: ToolContext) -> str:
    if judge(context.permission, "beyond") == "refuse":
        return f"The sandbox may be the cause; under {context.permission} no command can leave it."
    return (
        "The sandbox may be the cause: it has no network, and protects all that is outside the "
        "workspace or configures git or an agent. To ask the user, run the command again with "
        "leave_sandbox=true and a reason."
    )


TOOL = TypedTool(
    "bash",
    "Run a command in a new bash, in the workspace, without input. You get stdout and stderr "
    f"together: the last {MAX_LINES} lines or {MAX_BYTES // 1024} KiB, and a file with the rest. "
    "What it starts in the background ends with it. Unless the permission is full it runs in a "
    "sandbox, which has no network but its own loopback, and can write only to the workspace and "
    "to a /tmp of its own that lasts for the session (also $TMPDIR). There, empty folders stand "
    "in for protected names such as .claude.",
    Bash,
    _assess,
    _run,
    group="command",
)
