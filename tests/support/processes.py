"""Looking at processes that a test started."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except OSError:
        return False


async def all_end(pids, seconds=20):
    async with asyncio.timeout(seconds):
        while any(map(running, pids)):
            await asyncio.sleep(0.01)


def working_in(folder):
    """The processes whose working directory is `folder`."""
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            found += [int(link.parent.name)] * (link.readlink() == folder)
    return found


def descendants(pid):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in map(int, listing.read_text().split()):
                found += [child, *descendants(child)]
    return found


def naming(path):
    """This process's descendants whose command line holds `path`."""
    found = []
    for pid in descendants(os.getpid()):
        with suppress(OSError):
            found += [pid] * (os.fsencode(path) in Path(f"/proc/{pid}/cmdline").read_bytes())
    return found
