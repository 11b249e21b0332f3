"""`python -m tests.promises.disk CASE FOLDER`, in a mount namespace of its own."""

import asyncio
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import midturn
from midturn.testing import ModelServer
from tests.promises.history import answered_calls
from tests.support.sessions import WRITE, ask, held_turn


async def full(server, disk, project):
    async with midturn.open(store=str(disk / "store.db")) as runtime:
        session = await runtime.create(project, model="anthro/alpha", permission="workspace")
        turn, hold = await held_turn(session, server, calls=[WRITE])
        await session.reconfigure(model="gem/beta")
        with suppress(OSError):
            (disk / "filler").write_bytes(bytes(8 << 20))

        for refused in (session.reconfigure(model="chat/plain"), session.append("never stored")):
            with pytest.raises(midturn.StoreError, match="disk is full"):
                await refused
        hold.release()
        with pytest.raises(midturn.StoreError, match="disk is full"):
            await turn.result()
        assert not (project / "a.txt").exists(), "a call ran that could not be stored as started"

        (disk / "filler").unlink()
        await ask(session)
    request = server.requests[-1]
    assert (request.api, request.model) == ("gemini", "beta")
    assert "working" in request.text and "never stored" not in request.text
    async with midturn.open(store=str(disk / "store.db")) as runtime:
        [(_, result)] = answered_calls((await runtime.entries(session.id)).items)
    assert result.text.startswith("Not run")


async def read_only(server, disk, project):
    async with midturn.open(store=str(disk / "store.db")) as runtime:
        session = await runtime.create(project, model="anthro/alpha")
        await ask(session)
        entries = await session.entries()
    subprocess.run(["mount", "-o", "remount,ro,bind", disk], check=True)
    with pytest.raises(midturn.StoreError, match="read-only"):
        async with midturn.open(store=str(disk / "store.db")) as runtime:
            await runtime.resume(session.id)
    assert len(server.requests) == 1
    subprocess.run(["mount", "-o", "remount,rw,bind", disk], check=True)
    async with midturn.open(store=str(disk / "store.db")) as runtime:
        assert await (await runtime.resume(session.id)).entries() == entries


async def main(case, folder):
    for name in ("disk", "project", "home"):
        (folder / name).mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", folder / "disk"], check=True)
    async with ModelServer() as server:
        (folder / "home" / "settings.toml").write_text(server.settings())
        await case(server, folder / "disk", folder / "project")
    assert not server.refusals


if __name__ == "__main__":
    asyncio.run(main({"full": full, "read-only": read_only}[sys.argv[1]], Path(sys.argv[2])))
