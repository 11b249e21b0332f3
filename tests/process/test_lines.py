import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midturn.core.errors import LimitReached
from midturn.process.lines import read_lines


class Chunks:
    def __init__(self, chunks):
        self._chunks = iter(chunks)

    async def read(self, n):
        return next(self._chunks, b"")


async def lines_of(chunks, **limit):
    return [line async for lines in read_lines(Chunks(chunks), **limit) for line in lines]


@settings(max_examples=50, deadline=None)
@given(st.lists(st.text("a\n", min_size=1).map(str.encode)))
async def test_lines_are_the_same_however_the_bytes_are_cut(chunks):
    assert await lines_of(chunks) == b"".join(chunks).splitlines()


async def test_the_limit_is_exact():
    assert await lines_of([b"abc", b"d\nefgh"], limit=4) == [b"abcd", b"efgh"]
    with pytest.raises(LimitReached, match="limit of 4 bytes"):
        await lines_of([b"abc", b"de\n"], limit=4)


async def test_an_endless_line_is_refused_in_bounded_memory():
    tracemalloc.start()
    try:
        with pytest.raises(LimitReached):
            await lines_of(iter(lambda: bytes(65536), None), limit=1 << 20)
        assert tracemalloc.get_traced_memory()[1] < 2 << 20
    finally:
        tracemalloc.stop()
