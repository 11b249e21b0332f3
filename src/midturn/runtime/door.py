"""An owner's private socket, at which other processes reach its sessions."""

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from midturn.core.errors import StoreError
from midturn.session.tasks import spawn
from midturn.settings.home import Home, private_folder
from midturn.settings.token import read_token

if TYPE_CHECKING:
    from midturn.server.app import Server
    from midturn.server.router import Router

STALE_SECONDS = 60


class Door:
    """It listens at once, but loads the HTTP server only when somebody knocks."""

    def __init__(self, home: Home, owner_id: str, router: Callable[[], "Router"]) -> None:
        self._home, self._router = home, router
        self._path = home.sockets / owner_id
        self.address = f"unix:{self._path}"
        self._listener = socket.socket(socket.AF_UNIX)
        self._opening: asyncio.Task[Server] | None = None
        try:
            _sweep(private_folder(home.sockets))
            self._listener.bind(str(self._path))
            self._path.chmod(0o600)
            self._listener.listen(socket.SOMAXCONN)
        except OSError as error:
            self._listener.close()
            raise StoreError(f"cannot listen at {self._path} ({error})") from error
        asyncio.get_running_loop().add_reader(self._listener, self._knocked)

    async def drain(self) -> None:
        if server := await self._server():
            await server.drain()

    async def close(self) -> None:
        self._path.unlink(missing_ok=True)
        if server := await self._server():
            await server.close()
        elif not self._opening:
            asyncio.get_running_loop().remove_reader(self._listener)
        self._listener.close()

    def _knocked(self) -> None:
        asyncio.get_running_loop().remove_reader(self._listener)
        self._opening = spawn(self._open())

    async def _open(self) -> "Server":
        await asyncio.to_thread(import_module, "midturn.server.app")  # a turn may be streaming
        from midturn.server.app import Server
        from midturn.server.guard import Guard

        server = Server(self._router(), Guard(read_token(self._home)), "owned")
        await server.start(self._listener)
        return server

    async def _server(self) -> "Server | None":
        if self._opening is None:
            return None
        await asyncio.wait([self._opening])
        return None if self._opening.exception() else self._opening.result()


def _sweep(folder: Path) -> None:
    """Remove the sockets of killed processes."""
    for path in folder.iterdir():
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
            if path.is_socket() and path.stat().st_mtime < time.time() - STALE_SECONDS:
                try:  # a live one objects to the socket's type, and is not woken
                    probe.connect(str(path))
                except ConnectionRefusedError:
                    path.unlink()
