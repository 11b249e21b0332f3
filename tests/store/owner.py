"""A process that owns one busy session, and does what each line of its input says."""

import asyncio
import os
import resource
import signal
import sys
from functools import partial
from pathlib import Path

from midturn.core.errors import MidturnError
from midturn.settings.home import Home
from midturn.store import bulk
from midturn.store.open import open_store
from midturn.store.protocol import Commit, Owner
from tests.store.samples import chain, said, state

say = partial(print, flush=True)


async def die_in(work, store):
    """After the second transaction of copying or deleting a long session."""
    long = Commit(state("long"), chain(1, 4 * bulk.PART_ROWS))
    bulk.CLAIM_SECONDS = 0
    if work == "delete":
        await store.create(long, leased=False)
    write, written = store._driver.write, []

    async def fatal(*arguments):
        written.append(await write(*arguments))
        if len(written) == 2:
            os.kill(os.getpid(), signal.SIGKILL)
        return written[-1]

    store._driver.write = fatal
    await (store.delete("long", 1) if work == "delete" else store.create(long, leased=False))


async def main(url, name, address):
    say("started")
    await asyncio.to_thread(sys.stdin.readline)
    store = await open_store(url, Home.at(Path(os.environ["MIDTURN_HOME"])))
    await store.join(Owner(name, address), partial(say, "lost"))
    await store.create(Commit(state(name, phase="turn")), leased=True)
    say("ready")
    seq = 0

    async def commit(size):
        nonlocal seq
        entry = said(seq + 1, text="x" * size)
        await store.commit(Commit(state(name, phase="turn", seq=entry.seq), [entry]), 1)
        seq += 1
        return seq

    while line := await asyncio.to_thread(sys.stdin.readline):
        try:
            match line.split():
                case ["commit", *sizes]:
                    say(await commit(int(sizes[0]) if sizes else 1))
                case ["flood"]:
                    while True:
                        say(await commit(1))
                case ["acquire"]:
                    say(type(await store.acquire(name)).__name__)
                case ["fork"]:
                    if not os.fork():
                        say("forked")
                        os.read(0, 1)
                        os._exit(0)
                    signal.pause()
                case ["die", "in", work]:
                    await die_in(work, store)
                case ["limit", size]:
                    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
                    resource.setrlimit(resource.RLIMIT_FSIZE, (int(size), resource.RLIM_INFINITY))
                    say("limited")
        except MidturnError as error:
            say(f"{type(error).__name__}: {error}")
    await store.close()


asyncio.run(main(*sys.argv[1:]))
