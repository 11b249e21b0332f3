import asyncio
import os

import pytest

from midturn.tools.base import ToolError
from midturn.tools.builtin import progress, search
from tests.support.waiting import eventually


async def test_grep_shows_matches_with_their_context(bench):
    bench.put("a.py", b"\xef\xbb\xbfOne\r\ntwo\r\nthree\r\nfour\r\none")
    bench.put("b.md", "one")
    bench.put("c.py", b"one\0")
    os.mkfifo(bench.root / "d.py")
    text = await bench.text("grep", pattern="^one$", ignoreCase=True, context=1, glob="*.{py,js}")
    assert text == "a.py:1:One\na.py-2-two\na.py-4-four\na.py:5:one"


async def test_grep_stops_at_its_limits_and_says_so(bench):
    bench.put("f", "x" * 5000 + "a.(" + "x" * 5000 + "\n" + "a.(\n" * 200)
    first, *rest, note = (await bench.text("grep", pattern="a.(", literal=True)).split("\n")
    assert "a.(" in first
    assert (len(first) < 520, len(rest)) == (True, 99)
    assert "Stopped at 100" in note


@pytest.mark.parametrize(
    "pattern",
    [r"\w+_needle", r"\bneedles?|\ba_", r"\x61_needle", "a(_pin_and)?_needles*", "[sharp_]{2}"],
)
async def test_grep_needs_no_text_that_a_pattern_can_do_without(bench, pattern):
    bench.put("f", "a_needle")
    assert await bench.text("grep", pattern=pattern) == "f:1:a_needle"


async def test_grep_counts_lines_through_a_large_file(bench):
    bench.put("f", "filler\n" * 400_000 + "needle\n" + "filler\n" * 200_000)
    text = await bench.text("grep", pattern="needle", path="f", context=1)
    assert text == "f-400000-filler\nf:400001:needle\nf-400002-filler"


async def test_a_line_of_megabytes_counts_once(bench):
    bench.put("f", "x" * 5_000_000 + "\nneedle\n")
    assert await bench.text("grep", pattern="^needle|^x{9}y") == "f:2:needle"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
async def test_grep_reads_utf16(bench, encoding):
    bench.put("f", ("\ufeff" + "filler\r\n" * 9000 + "a néedle\r\n").encode(encoding))
    assert await bench.text("grep", pattern="néedle$") == "f:9001:a néedle"


async def test_grep_says_why_it_could_not_have_matched(bench):
    bench.put("f", "a\r\nb\r\n")
    for pattern in (r"a\nb", "a\nb", r"\r$"):
        assert "one line at a time" in await bench.text("grep", pattern=pattern)
    assert await bench.text("grep", pattern=r"a\\nb") == "No matches."
    bench.put("log", b"needle\n" + b"filler\n" * 20_000 + b"\0needle\n")
    text = await bench.text("grep", pattern="needle", path="log")
    assert text == "log:1:needle\n[Stopped at binary data. Use grep -a in bash.]"


async def test_the_shortcuts_miss_no_match(bench):
    bench.put("f", "x\ncolor\nz\n")
    for pattern in ("colou?r", "colors*", "colors{0,1}", "absent|color", r"\Acolor", "[^x]{5}"):
        assert await bench.text("grep", pattern=pattern) == "f:2:color"


@pytest.mark.parametrize(
    "pattern",
    ["(?i)NEEDLE", "(?i:NEEDLE) ?", "(?i)thimble|(pin|NEED)le", "(?i)ſharp", "(?x) n e e"],
)
async def test_grep_finds_what_a_patterns_own_flags_allow(bench, pattern):
    bench.put("f", "sharp needle")
    assert await bench.text("grep", pattern=pattern) == "f:1:sharp needle"


async def test_grep_takes_posix_classes(bench):
    bench.put("f", "def  f1():\ndef:]\n[:digit:]")
    pattern = "def[[:space:]]+[_[:alnum:]]+[[:punct:]]{3}$"
    assert await bench.text("grep", pattern=pattern) == "f:1:def  f1():"
    assert await bench.text("grep", pattern=r"\[:digit:]") == "f:3:[:digit:]"


async def test_grep_ignores_case_beyond_ascii(bench):
    bench.put("f", "DİYARBAKIR")
    assert await bench.text("grep", pattern="diyar", ignore_case=True) == "f:1:DİYARBAKIR"


async def test_a_slow_search_says_how_far_it_is(bench, monkeypatch):
    for number in range(300):
        bench.put(f"{number:03}", "a" * 60 * (number == 299) + "!")
    monkeypatch.setattr(progress, "PAUSE", 0.01)
    searching = asyncio.create_task(bench.call("grep", pattern="(a+)+$"))
    await eventually(lambda: asyncio.sleep(0, "256 files so far\n" in bench.progress))
    searching.cancel()
    await asyncio.wait([searching])


async def test_a_search_stops_at_a_whole_line_within_the_limit(bench):
    bench.put("f", f"{'x' * 400}\n" * 200)
    *lines, note = (await bench.text("grep", pattern="x", limit=200)).split("\n")
    assert lines == [f"f:{number}:{'x' * 400}" for number in range(1, 127)]
    assert "Stopped at 50 KiB" in note


async def test_a_search_of_proc_enters_no_process(bench):
    assert await bench.text("find", pattern="./*/environ", path="/proc") == "No matches."


async def test_a_bad_pattern_is_explained(bench):
    with pytest.raises(ToolError, match="unterminated"):
        await bench.call("grep", pattern="a(")
    with pytest.raises(ToolError, match="not a valid glob"):
        await bench.call("find", pattern="*.{py")


async def test_a_regex_that_never_ends_is_stopped(bench, monkeypatch):
    bench.put("f", "a" * 60 + "!")
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(bench.call("grep", pattern="(a+)+$"), 0.1)
    monkeypatch.setattr(search, "TIMEOUT", 0.1)
    assert "simpler pattern" in await bench.text("grep", pattern="(a+)+$")


@pytest.mark.parametrize(
    ("glob", "found"),
    [
        ("*.py", "a.py src/b.py src/deep/c.py"),
        ("./*.py", "a.py"),
        ("src/*", "src/b.py src/deep/"),
        ("src/**/*.py", "src/b.py src/deep/c.py"),
        ("**/dee?", "src/deep/"),
        ("!src", "a.py"),
        ("{src/**,doc/**}", "src/b.py src/deep/ src/deep/c.py"),
        ("[[:lower:]].py", "a.py src/b.py src/deep/c.py"),
        ("ROOT/*.py", "a.py"),
    ],
)
async def test_find_matches_globs(bench, glob, found):
    for path in ("a.py", "src/b.py", "src/deep/c.py"):
        bench.put(path)
    glob = glob.replace("ROOT", str(bench.root))
    assert (await bench.text("find", pattern=glob)).split() == found.split()


async def test_the_same_files_are_ignored_as_git_ignores(bench):
    bench.repository()
    rules = (
        "*.log\r\n!keep.log\nbuild/\n/top\ndoc/*\n!doc/in\n**/gen/*.c\nlib/**\n[x-y]?\n\\#h\nsp  "
    )
    bench.put(".gitignore", f"\ufeff# note\n{rules}\n[\n")
    bench.put("sub/.gitignore", "!again.log\n/local\n")
    bench.put(".git/info/exclude", "mine\n")
    names = "a.log keep.log again.log build/f top doc/in doc/out gen/a.c gen/a.h lib/a/b xa za #h"
    for folder in (".", "sub", "sub/more"):
        for name in (*names.split(), "sp", "local", "mine", "file/build"):
            bench.put(f"{folder}/{name}")
    for path in (".", "sub"):
        listed = bench.git("ls-files", "-co", "--exclude-standard", path).split()
        found = (await bench.text("find", pattern="*", path=path)).split()
        assert sorted(name for name in found if not name.endswith("/")) == sorted(listed)
    assert await bench.text("find", pattern="*", path="build") == "build/f"


async def test_a_rule_says_nothing_of_the_folders_above_its_own(bench_at, tmp_path):
    bench = bench_at(tmp_path / "lib/project")
    bench.put(".gitignore", "lib/\n*.log\n")
    bench.put("src/.gitignore", "src\n")
    for path in ("src/in/a.log", "src/in/a.py"):
        bench.put(path)
    assert await bench.text("find", pattern="*", path="src/in") == "src/in/a.py"


async def test_a_repository_within_has_its_own_rules(bench):
    bench.repository()
    bench.repository("inner")
    bench.put(".gitignore", "*.c\n")
    bench.put("inner/.git/info/exclude", "*.h\n")
    bench.put(bench.user / ".config/git/ignore", "*.o\n")
    for path in ("a.c", "a.h", "a.o", "inner/a.c", "inner/a.h", "inner/a.o"):
        bench.put(path)
    assert await bench.text("find", pattern="a.?") == "a.h\ninner/a.c"


async def test_a_search_does_not_walk_into_secrets(bench, bench_at):
    home = bench_at(bench.user)
    for path in (".ssh/id", "midturn/token", ".netrc", "notes"):
        home.put(path, "needle")
    (home.root / "link").symlink_to(".ssh")
    (home.root / "file-link").symlink_to(".netrc")
    assert await home.text("grep", pattern="needle") == "notes:1:needle"
    assert await home.text("find", pattern="*") == "file-link\nlink\nnotes"
    assert ".ssh/id" in await home.text("grep", "full", pattern="needle")
    assert (await home.assess("ls", path="link")).reach == "secret"


async def test_names_that_are_not_utf8_come_out_well_formed(bench):
    bench.put(os.fsdecode(b"caf\xe9"), "x")
    for tool, arguments in (("ls", {}), ("find", {"pattern": "*"}), ("grep", {"pattern": "x"})):
        assert (await bench.text(tool, **arguments)).encode().startswith(b"caf?")


async def test_ls_sorts_marks_and_limits(bench):
    for path in ("b", "A/x", ".hidden"):
        bench.put(path)
    (bench.root / "c").symlink_to("A")
    assert await bench.text("ls") == ".hidden\nA/\nb\nc@"
    assert "[2 of 4 entries" in await bench.text("ls", limit=2)
    with pytest.raises(ToolError, match="Not a directory"):
        await bench.call("ls", path="b")
