import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midturn.providers.sse import MAX_EVENT, EventParser, EventTooLarge

STREAM = (
    "\ufeffdata: é\n\n: comment\nevent: x\ndata:a\ndata:  b\nid: 1\n\n\ndatum: no\n\ndata: c\n\n"
)


def parse(*chunks, limit=MAX_EVENT):
    parser = EventParser(limit)
    return [bytes(data) for chunk in chunks for data in parser.feed(chunk)]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_stream_may_be_split_at_any_byte(ending):
    stream = STREAM.replace("\n", ending).encode()
    expected = ["é".encode(), b"a\n b", b"c"]
    assert all(parse(stream[:at], stream[at:]) == expected for at in range(len(stream)))
    assert parse(*re.findall(b"(?s).", stream)) == expected


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from([b"data:", b"\r", b"\n", b"\r\n", b" ", b"x", b"\xff", b""])))
def test_any_bytes_give_the_same_events_however_they_are_split(pieces):
    assert parse(*pieces) == parse(b"".join(pieces))


def test_an_event_of_many_megabytes_arrives():
    (data,) = parse(b"data: ", *[b"x" * 4096] * 2560, b"\n\n")
    assert len(data) == 10 << 20


@pytest.mark.parametrize("chunks", [[b"x" * 60] * 2, [b"data: x\n"] * 60, [b"data:%102d\n\n" % 1]])
def test_an_event_over_the_limit_is_refused_before_it_ends(chunks):
    with pytest.raises(EventTooLarge, match="limit of 100 bytes"):
        parse(*chunks, limit=100)
