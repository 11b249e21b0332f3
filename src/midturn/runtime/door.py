"""An owner's private socket, at which other processes reach its sessions."""

from typing import TYPE_CHECKING

from midturn.settings.home import Home

if TYPE_CHECKING:
    from midturn.runtime.local import LocalRuntime


class Door:
    def __init__(self, address: str) -> None:
        self.address = address

    @classmethod
    async def open(cls, runtime: "LocalRuntime", home: Home, owner_id: str) -> "Door":
        return cls(f"unix:{home.sockets / owner_id}")

    async def close(self) -> None:
        pass
