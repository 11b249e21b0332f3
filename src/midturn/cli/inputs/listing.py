"""The sessions that a user chooses from."""

from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from midturn.core.errors import NotFound
from midturn.core.status import Status

if TYPE_CHECKING:
    from midturn.session.interface import Runtime

PAGE = 500


class Listing(Struct):
    found: list[Status] = []
    passed_over: int = 0
    more: bool = False


async def newest(
    runtime: "Runtime", limit: int | None, *, cwd: str | None = None, blank: bool = False
) -> Listing:
    """Unless `blank`, it passes over what a killed chat or an editor made and never used."""
    listing, after = Listing(), None
    while True:
        size = min(limit + 1 + listing.passed_over, PAGE) if limit else PAGE
        page = await runtime.sessions(cwd=cwd, after=after, limit=size)
        for status in page.items:
            if len(listing.found) == limit:
                listing.more = True
                return listing
            if blank or status.owned or status.name or status.title or status.turn:
                listing.found.append(status)
            else:
                listing.passed_over += 1
        if (after := page.next) is None:
            return listing


async def latest(runtime: "Runtime", cwd: str) -> Status:
    for status in (await newest(runtime, 1, cwd=cwd)).found:
        return status
    raise NotFound(f"there is no session in {cwd}; `midturn sessions` lists those of all folders")


async def named_or_latest(runtime: "Runtime", name: str | None) -> Status:
    return await (latest(runtime, str(Path.cwd())) if name is None else runtime.status(name))
