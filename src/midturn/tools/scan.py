"""The program behind `grep` and `find`: a process of its own, as a regex cannot be interrupted.

It imports only the standard library, to start quickly. Its job comes as JSON on stdin, and the
folder or file to search as an open descriptor.
"""

import json
import os
import re
import stat
import sys
from collections import deque
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import attrgetter

TYPE_CHECKING = False  # importing `typing` would slow the start
if TYPE_CHECKING:
    from typing import Any

MAX_LINE = 500  # characters shown
BLOCK = 64 * 1024  # bytes searched at once
MAX_SEARCHED_LINE = 2 * 1024 * 1024
MAX_IGNORE_FILE = 1024 * 1024
NEVER_ENTERED = (".git", ".hg", ".svn", ".jj")
OPEN = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK

_GLOB_PARTS = re.compile(r"(?<![^/{,])\*\*+/|\*+|\[[!^]?+\]?+[^\]]*\]|\\.|.", re.DOTALL)
_MAY_CROSS_LINES = re.compile(r"\[\^|\\[sWDnAZxu0]|\(\?[a-zA-Z]*s|\n")
# The first run of plain text, if no group, class, count or escape by number comes before it.
_PLAIN_TEXT = re.compile(r"(?:\\[^xuUN\d]|[^\\(\[{])*?([A-Za-z0-9_ ]{4,})(?![*?{])")

Rule = tuple[Callable[[str], object], bool]  # whether it matches a path; whether that ignores it


def translate(glob: str, *, braces: bool = False) -> str:
    """A glob as a regex. A folder's path ends in a slash."""
    regex, depth = [], 0
    for part in _GLOB_PARTS.findall(glob):
        if part.startswith("**") and part.endswith("/"):
            regex.append("(?:.*/)?")
        elif part.startswith("**") and glob.endswith(f"/{part}") and regex[-1:] == ["/"]:
            regex.append(".+")
        elif part.startswith("*"):
            regex.append("[^/]*")
        elif part.startswith("[") and len(part) > 2:
            members = re.sub(r"(?<!\\)([\[&~|])", r"\\\1", part[1:-1])
            regex.append(f"(?!/)[{re.sub('^!', '^', members)}]")
        elif braces and (part == "{" or (depth and part in ",}")):
            depth += {"{": 1, ",": 0, "}": -1}[part]
            regex.append({"{": "(?:", ",": "|", "}": ")"}[part])
        else:
            regex.append("[^/]" if part == "?" else re.escape(part[-1]))
    return "".join(regex)


def ignore_rules(text: str, base: str) -> list[Rule]:
    """The rules of the .gitignore in `base`, those that decide first. Neighbours share a regex."""
    parsed = []
    for line in reversed(text.split("\n")):
        line = re.sub(r"(?<![\\ ]) +\Z", "", line.removesuffix("\r"))
        glob = line.removeprefix("!").removesuffix("/")
        if glob and not line.startswith("#"):
            regex = translate(glob.removeprefix("/")) + "(?<!/)/" + "?" * (not line.endswith("/"))
            try:
                re.compile(regex)
            except re.error:
                continue  # git too passes over a pattern that makes no sense
            parsed.append((not line.startswith("!"), "/" in glob, regex))
    rules: list[Rule] = []
    for ignores, group in groupby(parsed, key=lambda rule: rule[0]):
        members = list(group)
        paths = "|".join(regex for _, anchored, regex in members if anchored) or "(?!)"
        names = "|".join(regex for _, anchored, regex in members if not anchored) or "(?!)"
        whole = rf"(?s){re.escape(base)}(?:(?:{paths})|(?:[^/]*/(?=.))*+(?:{names}))"
        rules.append((re.compile(whole).fullmatch, ignores))
    return rules


def rules_in(file: str, base: str, folder: int | None = None) -> list[Rule]:
    try:
        with os.fdopen(os.open(file, OPEN, dir_fd=folder), "rb") as opened:
            data = opened.read(MAX_IGNORE_FILE) or b""
    except OSError:
        return []
    return ignore_rules(data.decode("utf-8-sig", "surrogateescape"), base)


def ignored(path: str, rules: list[Rule]) -> bool:
    for matches, ignores in rules:
        if matches(path):
            return ignores
    return False


def walk(
    folder: int, base: str, rules: list[Rule], secret: Callable[[str], object]
) -> Iterator[tuple[int, os.DirEntry[str], str]]:
    """Each entry with its folder and path, in order. No symlink is followed."""
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=attrgetter("name"))
    rules = rules_in(".gitignore", base, folder) + rules
    for entry in entries:
        is_folder = entry.is_dir(follow_symlinks=False)
        path = f"{base}{entry.name}/" if is_folder else base + entry.name
        if entry.name in NEVER_ENTERED or secret(path) or ignored(path, rules):
            continue
        yield folder, entry, path
        if is_folder and path not in ("/proc/", "/sys/", "/dev/"):
            try:
                inner = os.open(entry.name, OPEN | os.O_DIRECTORY, dir_fd=folder)
            except OSError:
                continue
            yield from walk(inner, path, rules, secret)
            os.close(inner)


class Searcher:
    def __init__(self, pattern: str, ignore_case: bool, context: int) -> None:
        self._search = re.compile(pattern, re.MULTILINE | re.IGNORECASE * ignore_case).search
        # One search of a whole block is the quickest way to pass over it, if it gives the same.
        self._may_match: Callable[[str], object] = self._search
        if _MAY_CROSS_LINES.search(pattern):
            self._may_match = lambda _: True
        # And a search for plain text that is in every match is quicker still.
        plain = _PLAIN_TEXT.match(pattern)
        if plain and "|" not in pattern:
            text = plain[1].lower() if ignore_case else plain[1]
            self._may_match = lambda block: text in (block.casefold() if ignore_case else block)
        self._context = context

    def lines(self, file: int, name: str) -> Iterator[tuple[str, bool]]:
        """The lines to show, each with whether it is a match."""
        before: deque[str] = deque(maxlen=self._context)
        number = after = 0
        unnumbered = None  # most files have one block, whose lines need not be counted
        for block in _blocks(file):
            if unnumbered is not None:
                number, unnumbered = number + unnumbered.count("\n") + 1, None
            if not after and not self._may_match(block):
                unnumbered = block
                if self._context:
                    before.extend(block.rsplit("\n", self._context))
                continue
            for line in block.split("\n"):
                number += 1
                if found := self._search(line):
                    for earlier, text in enumerate(before, number - len(before)):
                        yield f"{name}-{earlier}-{_clipped(text)}", False
                    before.clear()
                    after = self._context
                    yield f"{name}:{number}:{_clipped(line, found.start())}", True
                elif after:
                    after -= 1
                    yield f"{name}-{number}-{_clipped(line)}", False
                else:
                    before.append(line)


def _blocks(file: int) -> Iterator[str]:
    """Runs of whole lines, without the last line's end. A binary file has none."""
    data = os.read(file, BLOCK).removeprefix(b"\xef\xbb\xbf")
    while data and b"\0" not in data:
        more = os.read(file, BLOCK)
        end = data.rfind(b"\n") + 1 if more else len(data)
        if not end and len(data) > MAX_SEARCHED_LINE:
            end = len(data)  # an endless line is searched as if it were several
        if end:
            text = data[:end].decode(errors="replace")
            yield (text.replace("\r\n", "\n") if "\r" in text else text).removesuffix("\n")
        data = data[end:] + more


def _clipped(line: str, match: int = 0) -> str:
    if len(line) <= MAX_LINE:
        return line
    start = max(0, match - MAX_LINE // 5)
    return "…" * bool(start) + line[start : start + MAX_LINE] + "…" * (start + MAX_LINE < len(line))


def results(job: "dict[str, Any]") -> Iterator[tuple[str, bool]]:
    top, base, root = job["descriptor"], job["path"].rstrip("/") + "/", job["root"] + "/"
    searcher = Searcher(*job["grep"]) if job["grep"] else None
    if searcher and not stat.S_ISDIR(os.fstat(top).st_mode):
        yield from searcher.lines(top, job["path"].removeprefix(root))
        return
    rules = [rule for file, folder in job["ignore_files"] for rule in rules_in(file, folder)]
    if any(ignored(base[: slash.end()], rules) for slash in re.finditer("/", base)):
        rules = []  # an ignored folder was asked for by name
    wanted = re.compile(job["glob"]).fullmatch
    for folder, entry, path in walk(top, base, rules, re.compile(job["secret"]).match):
        if not wanted(path, len(base)):
            continue
        if not searcher:
            yield path.removeprefix(root), True
        elif entry.is_file(follow_symlinks=False):
            try:
                file = os.open(entry.name, OPEN, dir_fd=folder)
                try:
                    yield from searcher.lines(file, path.removeprefix(root))
                finally:
                    os.close(file)
            except OSError:
                continue


def main() -> None:
    job = json.loads(sys.stdin.buffer.readline())
    count = 0
    for line, counts in results(job):
        count += counts
        if count > job["limit"]:
            print(f"[Stopped at {count - 1} results. Narrow the search, or raise limit.]")
            return
        print(line.encode(errors="replace").decode(), flush=True)


if __name__ == "__main__":
    try:
        main()
    except (re.error, RecursionError, OverflowError) as error:
        sys.exit(f"the pattern is not valid, or the folders are too deep: {error}")
