import asyncio
import json
import os
import socket

import pytest

from midturn.core.errors import AgentError
from midturn.process.child import Child
from midturn.process.connection import Connection
from midturn.process.frames import GARBAGE, INTERNAL_ERROR, RpcError
from midturn.process.peer import Closed, Peer


@pytest.fixture
async def connect():
    """A peer, and the raw streams of its other side."""
    ends = []

    async def connect(**options):
        ours, theirs = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
        ends.extend((peer := Peer(*ours, name="it", **options), theirs[1]))
        return peer, Other(*theirs)

    yield connect
    for end in ends:
        end.close()


class Other:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    def send(self, **frame):
        self.writer.write(json.dumps(frame).encode() + b"\n")

    async def read(self):
        return json.loads(await self.reader.readline())


async def test_answers_are_matched_in_any_order_without_the_jsonrpc_field(connect):
    peer, other = await connect()
    first, second = (asyncio.create_task(peer.request(name, {})) for name in "ab")
    a, b = await other.read(), await other.read()
    other.send(id=b["id"], error={"code": -32602, "message": "no"})
    other.send(id=a["id"], result=None)

    assert (a["jsonrpc"], a["method"], await first) == ("2.0", "a", None)
    with pytest.raises(RpcError, match="no") as raised:
        await second
    assert raised.value.code == -32602


async def test_frames_keep_their_order_and_all_arrive_before_the_end(connect):
    peer, other = await connect()
    for number in range(3000):
        other.send(method="n", params=number, **({"id": number} if number % 7 == 0 else {}))
    other.writer.close()
    assert [(await peer.receive()).params for _ in range(3000)] == list(range(3000))
    with pytest.raises(Closed):
        await peer.receive()


async def test_an_answer_arrives_while_nobody_receives(connect):
    peer, other = await connect()
    asking = asyncio.create_task(peer.request("a"))
    other.send(method="unread")
    other.send(id=(await other.read())["id"], result=1)
    assert await asking == 1


async def test_a_late_answer_is_an_error_and_is_then_ignored(connect):
    peer, other = await connect()
    with pytest.raises(AgentError, match=r"it did not answer slow in 0.01 s"):
        await peer.request("slow", timeout=0.01)
    other.send(id=(await other.read())["id"], result=1)
    other.send(method="next")
    assert (await peer.receive()).method == "next"


async def test_a_request_that_the_other_side_could_not_read_fails(connect):
    peer, other = await connect()
    asking = asyncio.create_task(peer.request("long", timeout=None))
    await other.read()
    other.send(id=None, error={"code": -32601, "message": "about a notification"})
    other.send(id=None, error={"code": -32700, "message": "line too long"})
    with pytest.raises(RpcError, match="line too long"):
        await asking


async def test_closing_fails_open_requests_and_later_writes(connect):
    peer, other = await connect()
    asking = asyncio.create_task(peer.request("a", timeout=None))
    await other.read()
    other.writer.close()
    for attempt in (asking, peer.request("b"), peer.notify("c")):
        with pytest.raises(Closed, match="it closed the connection"):
            await attempt


async def test_a_slow_handler_stalls_no_other_and_is_cancelled_by_a_withdrawal(connect):
    peer, other = await connect()
    never = asyncio.get_running_loop().create_future()

    async def broken(params):
        raise KeyError(params)

    for number, handler in enumerate([lambda _: never, broken, lambda p: asyncio.sleep(0, p)]):
        other.send(method="ask", id=number, params="x")
        peer.serve(await peer.receive(), handler)
    failed, answered = await other.read(), await other.read()
    peer.withdraw(0)

    assert (failed["id"], failed["error"]["code"]) == (1, INTERNAL_ERROR)
    assert (answered["id"], answered["result"]) == (2, "x")
    assert never.cancelled()


async def test_garbage_is_handed_over_and_a_torn_surrogate_is_mended(connect):
    peer, other = await connect()
    other.writer.write(b'Loaded!\n\r\n[1]\n{"method":"m","params":"a\\ud83d"}\r\n')
    frames = [await peer.receive() for _ in range(3)]
    assert [(frame.method, frame.params) for frame in frames] == [
        (GARBAGE, "Loaded!"),
        (GARBAGE, "[1]"),
        ("m", "a?"),
    ]


async def test_long_frames_arrive_and_one_over_the_cap_ends_the_connection(connect):
    peer, other = await connect(max_frame=11 << 20)
    for size in (70 << 10, 10 << 20):
        other.send(method="m", params="x" * size)
        assert len((await peer.receive()).params) == size
    other.send(method="m", params="x" * (11 << 20))
    with pytest.raises(Closed, match="limit of 11,534,336 bytes"):
        await peer.receive()


async def test_reading_pauses_while_the_backlog_is_full(connect):
    peer, other = await connect(max_backlog=100_000)
    read = []
    peer.route = lambda frame: read.append(frame) or True
    for _ in range(500):
        other.send(method="m", params="x" * 10_000)
    for taken in range(500):
        await peer.receive()
        await asyncio.sleep(0)
        assert len(read) - taken < 20


async def test_a_childs_death_is_explained_though_a_grandchild_holds_the_pipe():
    script = "sleep 300 & read request; echo out of memory >&2; exit 7"
    child = await Child.spawn(["sh", "-c", script], cwd="/", env={"PATH": os.defpath}, stdin=True)
    async with Connection(child, "the agent") as connection:
        with pytest.raises(Closed, match="the agent exited with status 7: out of memory"):
            await connection.request("a", timeout=None)
