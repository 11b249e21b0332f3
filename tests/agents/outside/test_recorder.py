import asyncio

from hypothesis import given, settings
from hypothesis import strategies as st

from midturn.agents.outside.recorder import STILL_RUNNING, Recorder
from midturn.core.config import Config
from midturn.core.messages import ToolCall, content_of


class StrictHost:
    """Fails on any order of calls that would not make valid steps."""

    def __init__(self):
        self.messages, self.open_calls, self.phase = [], [], "between"

    async def begin_step(self, served):
        assert self.phase == "between"
        self.phase = "request"

    async def stream(self, kind, text):
        assert self.phase == "request"

    async def record(self, message):
        if message.role == "assistant":
            assert self.phase == "request"
            self.phase, self.open_calls = "calls", [call.id for call in message.calls]
        else:
            self.open_calls.remove(message.call_id)
        self.messages.append(message)

    async def save_point(self):
        assert (self.phase, self.open_calls) == ("calls", [])
        self.phase = "between"


async def play(moves):
    """`a` starts the call a, `A` ends it, `|` ends the reply, and `.` is text."""
    host = StrictHost()
    recorder, running = Recorder(host, lambda: Config("other", "m")), set()
    for move in moves:
        if move == ".":
            await recorder.delta("text", ".")
        elif move == "|":
            await recorder.end_reply()
        elif move.islower() and move not in recorder.calls:
            running.add(move)
            await recorder.call(ToolCall(move, "tool", {}))
        elif move.isupper() and move.lower() in running:
            running.remove(move.lower())
            await recorder.result(move.lower(), content_of(move))
    await recorder.finish()
    return host, recorder


def outline(host):
    return [
        m.text + "".join(call.id for call in m.calls) if m.role == "assistant" else m.text
        for m in host.messages
    ]


async def test_steps_follow_from_the_order_of_text_calls_and_results():
    host, _ = await play("..abBA.")
    assert outline(host) == ["..ab", "B", "A", "."]
    assert (host.messages[0].agent, host.messages[0].stop) == ("other", "tool_calls")


async def test_a_call_that_starts_beside_recorded_ones_becomes_the_next_step():
    assert outline((await play("a|bBA"))[0]) == ["a", "A", "b", "B"]


async def test_a_call_that_outlasts_its_step_has_its_result_recorded_later():
    assert outline((await play("a|.A"))[0]) == ["a", STILL_RUNNING, ".a", "A"]


@settings(max_examples=200, deadline=None)
@given(st.text(".|abcABC", max_size=14))
def test_any_order_gives_valid_steps_and_loses_nothing(moves):
    host, recorder = asyncio.run(play(moves + "ABC"))
    said = "".join(part for part in outline(host) if part != STILL_RUNNING)
    assert host.phase == "between"
    assert said.count(".") == moves.count(".")
    assert sorted(filter(str.isupper, said)) == sorted(map(str.upper, recorder.calls))
