import asyncio
import os
import random

import pytest

from midturn.tools.base import ToolError

BOM = b"\xef\xbb\xbf"


async def edited(bench, data, *pairs, **options):
    file = bench.put("f", data)
    edits = [{"old_text": old, "new_text": new, **options} for old, new in pairs]
    await bench.call("edit", path="f", edits=edits)
    return file.read_bytes()


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (BOM + b"a\r\nb\r\nc", "a\nb", "A\nx\nb", BOM + b"A\r\nx\r\nb\r\nc"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd\n", "a\nB\nc\nD\n", b"a\r\nB\nc\r\nD\n"),
        (b"a\r\nb\r\n", "a", "a\nx", b"a\r\nx\r\nb\r\n"),
        (b"a\r\nb\r\nc\r\n", "\nb", "", b"a\r\nc\r\n"),
        (b"a\r\nb\r\nc\r\n", "b\n", "", b"a\r\nc\r\n"),
        (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
        (b"a\nb\n", "a\r\nb", "a\r\nc", b"a\nc\n"),
        (b"a\nb", "b\n", "c\nd\n", b"a\nc\nd"),
        (b"a\r\nb", "a\nb\n", "a\nc\n", b"a\r\nc"),
        (b"\xff\xfd x\ry \x00", "x", "z", b"\xff\xfd z\ry \x00"),
        (b"caf\xe9 = 1\n", "caf\ufffd = 1", "caf\ufffd = 2", b"caf\xe9 = 2\n"),
        (b"a  \nb\t\r\nc\n", "a\nb\nc", "a\nB\nc", b"a  \nB\t\r\nc\n"),
        (b"a\nb\n", "a  \nb", "a  \nc", b"a\nc\n"),
        ("x “q” — y\u00a0z".encode(), 'x "q" - y z', 'X "q" - y Z', "X “q” — y\u00a0Z".encode()),
        ("“né” 日本\r\n".encode(), '"né" 日本\n', '"nè" 日木\n', "“nè” 日木\r\n".encode()),
        (b'"a" "b"\n', "“a” “b”", "“c” “b” —", '"c" "b" —\n'.encode()),
        ('"q" “q”'.encode(), '"q"', "r", "r “q”".encode()),
    ],
)
async def test_no_byte_changes_that_was_not_asked_to(bench, before, old, new, after):
    assert await edited(bench, before, (old, new)) == after


@pytest.mark.parametrize(
    ("before", "old", "new", "cause"),
    [
        (b"caf\xe9\nx", "x", "thé", "not UTF-8"),
        (b"x\ncaf\xe9", "caf\ufffd", "caf\ufffd\ncaf\ufffd", "not UTF-8"),
        (b"caf\xe9\nth\xe8\n", "caf\ufffd\nth\ufffd\n", "th\ufffd\ncaf\ufffd\n", "not UTF-8"),
        ("x = 1".encode("utf-16"), "1", "10", "UTF-16"),
        ("\ufeffx = 1".encode("utf-16-be"), "x = 1", "x = 2", "UTF-16"),
    ],
)
async def test_a_file_in_another_encoding_is_not_mixed_with_utf8(bench, before, old, new, cause):
    with pytest.raises(ToolError, match=cause):
        await edited(bench, before, (old, new))
    assert (bench.root / "f").read_bytes() == before


async def test_write_does_not_put_back_what_read_could_not_show(bench):
    file = bench.put("f", b"caf\xe9\n")
    with pytest.raises(ToolError, match="not UTF-8"):
        await bench.call("write", path="f", content=await bench.text("read", path="f") + "more")
    assert file.read_bytes() == b"caf\xe9\n"
    for content in ("café", "café \ufffd"):
        await bench.call("write", path="f", content=content)
        assert file.read_text() == content


async def test_edits_are_matched_against_the_original(bench):
    assert await edited(bench, "one two", ("two", "one"), ("one", "two")) == b"two one"
    assert await edited(bench, "a b a\r\n", ("a", "c"), replace_all=True) == b"c b c\r\n"


@pytest.mark.parametrize(
    ("pair", "cause"),
    [
        (("same", "x"), r"more than once \(lines 2, 3\)"),
        (("absent", "x"), r"edits\[1\]: old_text is not in the file"),
        (("\tlast line", "x"), "at line 4"),
        (("first\nsame", "x"), "overlap"),
        (("", "x"), "length >= 1"),
    ],
)
async def test_one_bad_edit_stops_them_all(bench, pair, cause):
    text = "first\nsame\nsame\n  last line\n"
    with pytest.raises(ToolError, match=cause):
        await edited(bench, text, ("first", "1st"), pair)
    assert (bench.root / "f").read_text() == text


async def test_the_shapes_that_models_use_for_one_edit(bench):
    file = bench.put("f", "a")
    await bench.call("edit", file_path="f", old_string="a", new_string="b")
    await bench.call("edit", path="f", edits='[{"oldText": "b", "newText": "c"}]')
    assert file.read_text() == "c"


async def test_git_can_apply_the_diff_that_the_user_is_shown(bench):
    chance = random.Random(1)
    for _ in range(12):
        ending = chance.choice(["\n", "\r\n"])
        text = ending.join(f"<{n}>" if n % 7 != 3 else "" for n in range(40))
        text += chance.choice([ending, ""])
        edits = [
            {
                "old_text": f"<{n}>" + chance.choice(["", "\n"]),
                "new_text": "x\n" * chance.randrange(3),
            }
            for n in chance.sample([n for n in range(40) if n % 7 != 3], 5)
        ]
        file = bench.put("f", text)
        action = await bench.assess("edit", path="f", edits=edits)
        assert file.read_bytes() == text.encode()
        assert (await bench.run("edit", action, path="f", edits=edits)).details[
            "diff"
        ] == action.diff
        bench.git("apply", "--reverse", bench.put("patch", action.diff))
        assert file.read_bytes() == text.encode()


async def test_a_file_keeps_its_mode_and_its_symlink_and_is_replaced_whole(bench):
    file = bench.put("run.sh", "old")
    file.chmod(0o750)
    (bench.root / "link").symlink_to("run.sh")
    with file.open() as reader:
        await bench.call("edit", path="link", old_text="old", new_text="new")
        assert reader.read() == "old"
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", 0o750)
    assert (bench.root / "link").is_symlink()
    assert sorted(path.name for path in bench.root.iterdir()) == ["link", "run.sh"]


async def test_edits_at_the_same_time_are_all_kept(bench):
    file = bench.put("f", "a b c d e")
    calls = [bench.call("edit", path="f", old_text=x, new_text=x.upper()) for x in "abcde"]
    await asyncio.gather(*calls)
    assert file.read_text() == "A B C D E"


async def test_write_makes_folders_and_bounds_its_diff(bench):
    content = "a line of some length\r\n" * 50_000
    output = await bench.call("write", path="new/é f", content=content)
    assert (bench.root / "new/é f").read_bytes() == content.encode()
    assert "+a line" in output.details["diff"]
    assert len(output.details["diff"]) < 70_000


async def test_write_leaves_a_fifo_alone(bench):
    os.mkfifo(bench.root / "fifo")
    with pytest.raises(ToolError, match="FIFO"):
        await bench.call("write", path="fifo", content="x")
    assert (bench.root / "fifo").is_fifo()


async def test_assessing_a_change_tells_nothing_of_a_secret(bench):
    path = str(bench.put(bench.home.token, "hush"))
    for action in (
        await bench.assess("write", path=path, content=""),
        await bench.assess("edit", path=path, old_text="guess", new_text=""),
    ):
        assert (action.reach, action.diff) == ("secret", None)


@pytest.mark.slow
async def test_both_ends_of_a_50_mb_file(bench):
    middle = b"some ordinary line of a large file, saved on Windows\r\n" * 1_000_000
    pairs = ("top\nsome", "TOP\nsome"), ('"end"', '"END"')
    after = await edited(bench, b"top\r\n" + middle + "“end”".encode(), *pairs)
    assert after == b"TOP\r\n" + middle + "“END”".encode()


@pytest.mark.slow
async def test_a_file_with_mixed_line_ends_gets_the_clean_files_edit(bench, monkeypatch):
    monkeypatch.setattr("midturn.tools.builtin.matching.PIECE", 5)
    chance = random.Random(2)

    async def outcome(text, old, new):
        try:
            return (await edited(bench, text, (old, new))).replace(b"\r\n", b"\n")
        except ToolError as error:
            return str(error)

    for _ in range(500):
        clean, new = ("".join(chance.choices("abc \n\né", k=k)) for k in (30, chance.randrange(8)))
        start = chance.randrange(30)
        old = clean[start : start + chance.randrange(1, 12)] + chance.choice(["", "", "\n"])
        mixed = "".join(chance.choice([c, "\r\n"]) if c == "\n" else c for c in clean)
        assert await outcome(mixed, old, new) == await outcome(clean, old, new), (mixed, old, new)
