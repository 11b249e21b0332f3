"""An owner's lease on PostgreSQL: it is alive while its row has not expired, by that clock."""

import asyncio
from collections.abc import Callable

from asyncpg import Connection

from midturn.store.protocol import Owner

LEASE_SECONDS = 4.0
BEAT_SECONDS = 0.8
MARGIN_SECONDS = 0.2  # give the lease up this long before another can take it

_EXPIRY = f"clock_timestamp() + interval '{LEASE_SECONDS} seconds'"
_EXTEND = f"UPDATE owners SET expires = {_EXPIRY} WHERE id = $1 AND expires > clock_timestamp()"
_BEGIN = (
    f"INSERT INTO owners VALUES ($1, $2, {_EXPIRY})"
    " ON CONFLICT (id) DO UPDATE SET address = excluded.address, expires = excluded.expires"
)


class Lease:
    def __init__(self, owner: Owner, on_lost: Callable[[], None]) -> None:
        self.owner = owner
        self._on_lost = on_lost
        self._timer: asyncio.TimerHandle | None = None

    @property
    def held(self) -> bool:
        return self._timer is not None

    async def renew(self, connection: Connection) -> None:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + LEASE_SECONDS - MARGIN_SECONDS
        if self.held and await connection.execute(_EXTEND, self.owner.id) != "UPDATE 1":
            self._lose()  # our own clock missed it, as when the machine sleeps
        if not self.held:
            await connection.execute(_BEGIN, self.owner.id, self.owner.address)
        self.forget()
        self._timer = loop.call_at(deadline, self._lose)

    async def end(self, connection: Connection) -> None:
        await connection.execute("DELETE FROM owners WHERE id = $1", self.owner.id)

    def forget(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _lose(self) -> None:
        if self.held:
            self.forget()
            try:
                self._on_lost()
            except Exception as error:  # the heartbeat must outlive its listener's fault
                context = {"message": "on_lost raised", "exception": error}
                asyncio.get_running_loop().call_exception_handler(context)
