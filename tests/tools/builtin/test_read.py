import base64
import io
import os
import random
import re

import pytest
from PIL import Image

from midturn.tools.base import ToolError


async def test_a_file_reads_the_same_however_it_was_saved(bench):
    bench.put("é a.txt", b"\xef\xbb\xbfone\r\ntwo\r\n")
    assert await bench.text("read", path="é a.txt") == "one\ntwo\n"
    bench.put("latin", b"caf\xe9")
    assert await bench.text("read", path="latin") == "caf\ufffd"


@pytest.mark.parametrize("width", [1, 100])
async def test_following_the_notes_gives_every_line_once(bench, width):
    lines = [f"{number:0{width}}" for number in range(4500)]
    bench.put("long", "\n".join(lines))
    seen, offset = [], 1
    while offset:
        text, _, note = (await bench.text("read", path="long", offset=offset)).partition("\n\n[")
        assert len(text) <= 50 * 1024
        assert len(text.split()) <= 2000
        seen += text.split()
        offset = note and re.search(r"of 4500\. Continue with offset=(\d+)", note)[1]
    assert seen == lines


async def test_offset_and_limit(bench):
    bench.put("f", "a\nb\nc\n")
    text = await bench.text("read", path="f", offset=2, limit=1)
    assert text == "b\n\n[Lines 2-2 of 3. Continue with offset=3.]"
    assert await bench.text("read", path="f", offset=2, limit=2) == "b\nc\n"
    with pytest.raises(ToolError, match="has 3 lines"):
        await bench.call("read", path="f", offset=4)


async def test_an_endless_line_is_cut(bench):
    bench.put("f", "x" * 300_000 + "\nnext")
    text = await bench.text("read", path="f")
    assert len(text) < 52_000
    assert "offset=2" in text


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("notes.text", "did you mean notes.txt"),
        (".", "is a folder"),
        ("fifo", "FIFO"),
        ("/dev/zero", "device"),
        ("loop", "loop of symlinks"),
        ("dangling", "does not exist"),
        ("binary", "binary"),
        ("notes.txt/more", "notes.txt is not a folder"),
        ("x" * 300, "too long"),
    ],
)
async def test_what_cannot_be_read_says_why(bench, path, cause):
    bench.put("notes.txt")
    bench.put("binary", b"\x7fELF\0\0")
    os.mkfifo(bench.root / "fifo")
    (bench.root / "loop").symlink_to("loop")
    (bench.root / "dangling").symlink_to("nowhere")
    with pytest.raises(ToolError, match=cause):
        await bench.call("read", path=path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "missing required field `path`"),
        ({"path": "f", "ofset": 1}, "did you mean offset"),
        ({"path": "f", "limit": 0}, ">= 1"),
        ({"path": ["f"]}, "Expected `str`"),
        ({"path": "\ud800"}, "does not exist"),
    ],
)
async def test_bad_arguments_are_named(bench, arguments, cause):
    with pytest.raises(ToolError, match=cause):
        await bench.call("read", **arguments)


@pytest.mark.parametrize("swapped", ["folder", "folder/token"])
@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("read", {}),
        ("grep", {"pattern": "."}),
        ("write", {"content": "new"}),
        ("edit", {"old_text": "text", "new_text": "new"}),
    ],
)
async def test_a_symlink_that_appears_after_the_ruling_is_not_followed(
    bench, swapped, tool, arguments
):
    bench.put(bench.home.token, "secret text")
    bench.put("folder/token", "plain text")
    action = await bench.assess(tool, path="folder/token", **arguments)
    (bench.root / swapped).rename(bench.root / "moved")
    (bench.root / swapped).symlink_to(bench.home.data if swapped == "folder" else bench.home.token)
    with pytest.raises(ToolError, match="changed after it was authorised"):
        await bench.run(tool, action, path="folder/token", **arguments)
    assert bench.home.token.read_text() == "secret text"


def encoded(picture, kind):
    picture.save(file := io.BytesIO(), kind)
    return file.getvalue()


async def sent(bench, data):
    bench.put("picture", data)
    _, image = (await bench.call("read", path="picture")).content
    picture = Image.open(io.BytesIO(base64.b64decode(image.data)))
    assert image.media_type == picture.get_format_mimetype()
    assert len(image.data) <= 4.5 * 2**20
    return picture


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "BMP", "WEBP", "TIFF"])
async def test_an_image_is_sent_in_a_format_that_every_api_takes(bench, kind):
    picture = await sent(bench, encoded(Image.new("RGB", (30, 20), "red"), kind))
    assert picture.size == (30, 20)
    assert picture.format in ("PNG", "JPEG", "WEBP")


@pytest.mark.slow
async def test_a_large_image_is_shrunk(bench):
    noise = Image.frombytes("RGB", (2400, 1800), random.Random(0).randbytes(2400 * 1800 * 3))
    assert (await sent(bench, encoded(noise, "BMP"))).size == (2000, 1500)


async def test_a_damaged_image_never_enters_the_conversation(bench):
    whole = encoded(Image.effect_noise((64, 64), 50), "PNG")
    for data in (whole[: len(whole) // 2], b"\xff\xd8\xff not a JPEG"):
        with pytest.raises(ToolError, match="not an image"):
            await sent(bench, data)
