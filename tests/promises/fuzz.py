"""`python -m tests.promises.fuzz TARGET CORPUS [libFuzzer's flags]`.

Each target gives a parser some bytes. It must refuse them with its own error, or make of them
something that can be stored and sent on to a model.
"""

import asyncio
import json
import random
import sys
from contextlib import nullcontext, suppress
from functools import partial
from types import SimpleNamespace

import atheris
import msgspec

PARSERS = [
    "midturn.agents.claude.wire",
    "midturn.process.frames",
    "midturn.providers",
    "midturn.transfer",
]
with atheris.instrument_imports(include=PARSERS, enable_loader_override=False):
    from midturn.agents.claude.wire import CONTROL
    from midturn.process.frames import JSON_RPC, Answer, Id, Incoming, parse
    from midturn.providers.apis import anthropic, chat, gemini, responses  # noqa: F401
    from midturn.providers.client import body_of, send
    from midturn.providers.failures import Failure
    from midturn.providers.http import Http
    from midturn.providers.sse import EventParser, EventTooLarge
    from midturn.transfer.reading import read_session

from midturn.core.context import Context  # noqa: E402
from midturn.core.entries import Entry, MessageEntry, path_to  # noqa: E402
from midturn.core.errors import InvalidInput  # noqa: E402
from midturn.store.codec import decode, encode  # noqa: E402
from midturn.testing import ModelServer  # noqa: E402
from tests.support.wire import APIS, Wire, results, user  # noqa: E402

ODD = [
    None,
    True,
    0,
    -1,
    1.5,
    1e308,
    10**30,
    "",
    "x",
    "\ud83d",
    "\0",
    [],
    [[]],
    [None],
    {},
    {"": 1},
]
WIRE = Wire(ModelServer(port=1), None)  # it is never started: only its models are used
LOOP = asyncio.new_event_loop()


def check_usable(entries, path):
    decode([[encode(entry)] for entry in entries], Entry)
    messages = [*Context(path).messages, user("next")]
    for api in APIS:
        msgspec.json.decode(body_of(WIRE.render_anew(api, messages).request))


def events(data):
    def read(chunks):
        parser = EventParser(limit=len(data))
        return [event for chunk in chunks for event in parser.feed(chunk)]

    size = data[0] % 16 + 1 if data else 1
    with suppress(EventTooLarge):
        assert read(data[at : at + size] for at in range(0, len(data), size)) == read([data])


def frames(data):
    for dialect in (JSON_RPC, CONTROL):
        frame = parse(dialect, data)
        assert isinstance(frame, Answer) or (
            isinstance(frame, Incoming) and type(frame.method) is str
        )
        assert isinstance(frame.id, Id | None)


def pi(data):
    try:
        reading = read_session(data)
    except InvalidInput:
        return
    check_usable(reading.entries, path_to(reading.entries, reading.leaf))


def stream(api, data):
    async def show(kind, text):
        text.encode()

    async def post(*_, **__):
        async def readany():
            return next(chunks, b"")

        chunks = iter([data])
        content = SimpleNamespace(readany=readany, is_eof=lambda: True)
        return nullcontext(
            SimpleNamespace(status=200, headers={}, content=content, connection=None)
        )

    http = Http()
    http._session = SimpleNamespace(post=post)
    try:
        reply = LOOP.run_until_complete(send(http, WIRE.render(api, [user("go")]), b"", show))
    except Failure as failure:
        encode(str(failure))
        return
    entries = [MessageEntry(message) for message in (user("go"), reply, *results(reply))]
    check_usable(entries, entries)


def mutate(data, limit, seed):
    """Mostly give one JSON value another shape, which changing bytes seldom does."""
    chance, lines = random.Random(seed), data.split(b"\n")
    at = chance.choice([index for index, line in enumerate(lines) if b"{" in line] or [0])
    head, brace, tail = lines[at].partition(b"{")
    with suppress(ValueError, RecursionError):
        if (places := list(_places(value := json.loads(brace + tail)))) and seed % 4:
            holder, key = chance.choice(places)
            holder[key] = chance.choice(ODD)
            lines[at] = head + json.dumps(value).encode()
            return b"\n".join(lines)[:limit]
    return atheris.Mutate(data, limit)


def _places(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(value, dict | list):
            yield from _places(value)


if __name__ == "__main__":
    targets = {"events": events, "frames": frames, "pi": pi}
    targets |= {api: partial(stream, api) for api in APIS}
    atheris.Setup(sys.argv[1:], targets[sys.argv[1]], custom_mutator=mutate)
    atheris.Fuzz()
