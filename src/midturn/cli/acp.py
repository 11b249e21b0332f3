"""`midturn acp`."""

import os
import stat

import click

from midturn.cli.inputs.changes import Changes
from midturn.cli.inputs.starting import config_options
from midturn.cli.running import open_runtime, run_async, runtime_options
from midturn.core.errors import InvalidInput


@click.command()
@config_options
@runtime_options
def acp(changes: Changes, url: str | None, store: str | None) -> None:
    """Serve an editor over the Agent Client Protocol, on stdin and stdout.

    The flags are the config of new sessions; a loaded session keeps its own.
    """
    if stat.S_IFMT(os.fstat(0).st_mode) not in (stat.S_IFIFO, stat.S_IFSOCK):
        raise InvalidInput("stdin is not a pipe; give `midturn acp` to an editor as its agent")
    run_async(_serve(changes, url, store))


async def _serve(changes: Changes, url: str | None, store: str | None) -> None:
    from midturn.process.peer import Peer
    from midturn.process.pipes import PipeReader, PipeWriter
    from midturn.server.acp.editor import Editor

    wire = PipeReader(os.fdopen(os.dup(0), "rb", 0)), PipeWriter(os.fdopen(os.dup(1), "wb", 0))
    os.dup2(2, 1)  # what an extension prints must not land among the frames
    async with open_runtime(url, store) as runtime:
        defaults = {"policy": changes.policy, **changes.patch}
        await Editor(Peer(*wire, name="the editor"), runtime, defaults).serve()
