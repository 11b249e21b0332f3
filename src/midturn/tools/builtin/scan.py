"""The program behind `grep` and `find`: a process of its own, as a regex cannot be interrupted.

It imports only the standard library, to start quickly. Its job comes as JSON on stdin, and the
folder or file to search as an open descriptor. A line of its output that starts with NUL is no
result, but the number of files so far.
"""

import json
import os
import re
import stat
import sys
from collections import deque
from collections.abc import Callable, Container, Iterator
from itertools import groupby
from re import _parser as parser  # type: ignore[attr-defined]

TYPE_CHECKING = False  # importing `typing` would slow the start
if TYPE_CHECKING:
    from typing import Any

MAX_LINE = 500  # characters shown
BLOCK = 64 * 1024  # bytes searched at once
MAX_SEARCHED_LINE = 64 * 1024 * 1024
MAX_IGNORE_FILE = 1024 * 1024
BATCH = 128  # files that are open at once, so that the disk reads them side by side
NEVER_ENTERED = frozenset((".git", ".hg", ".svn", ".jj"))
OPEN = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK

# Models write these as they would for grep, and Python would silently match something else.
_POSIX_CLASSES = {
    "[:alnum:]": "a-zA-Z0-9",
    "[:alpha:]": "a-zA-Z",
    "[:ascii:]": r"\x00-\x7f",
    "[:blank:]": r" \t",
    "[:cntrl:]": r"\x00-\x1f\x7f",
    "[:digit:]": "0-9",
    "[:graph:]": "!-~",
    "[:lower:]": "a-z",
    "[:print:]": " -~",
    "[:punct:]": r"!-/:-@\[-`{-~",
    "[:space:]": r"\s",
    "[:upper:]": "A-Z",
    "[:word:]": r"\w",
    "[:xdigit:]": "0-9a-fA-F",
}
_GLOB_PARTS = re.compile(
    r"(?<![^/{,])\*\*+/|/\*\*+(?![^,}])|\*+|\[[!^]?+\]?+(?:\[:\w+:\]|[^\]])*\]|\\.|.", re.DOTALL
)
_OF_THE_KERNEL = re.compile(r"/(?:proc(?:/\d+)?|sys|dev)/")  # a process's folder is secret too
_MAY_CROSS_LINES = re.compile(r"\[\^|\\[sWDnAZxu0]|\(\?[a-zA-Z]*s|\n")

Match = Callable[[str], object]
Rule = tuple[Match, Match, bool]  # for a name, for a whole path, and whether a match is ignored


class Binary(OSError):
    pass


def without_posix_classes(regex: str) -> str:
    return re.sub(r"\\.|\[:\w+:\]", lambda found: _POSIX_CLASSES.get(found[0], found[0]), regex)


def translate(glob: str, *, braces: bool = False) -> str:
    """A glob as a regex. A folder's path ends in a slash."""
    regex, depth = [], 0
    for part in _GLOB_PARTS.findall(glob):
        if part.startswith("**") and part.endswith("/"):
            regex.append("(?:.*/)?")
        elif part.startswith("/**"):
            regex.append("/.+")
        elif part.startswith("*"):
            regex.append("[^/]*")
        elif part.startswith("[") and len(part) > 2:
            members = re.sub(r"(?<!\\)([\[&~|])", r"\\\1", without_posix_classes(part[1:-1]))
            regex.append(f"(?!/)[{'^' + members[1:] if part[1] == '!' else members}]")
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
        regexes = re.compile(names, re.DOTALL), re.compile(f"{re.escape(base)}(?s:{paths})")
        rules.append((regexes[0].fullmatch, regexes[1].fullmatch, ignores))
    return rules


def rules_in(file: str, base: str, folder: int | None = None) -> list[Rule]:
    try:
        with os.fdopen(os.open(file, OPEN, dir_fd=folder), "rb") as opened:
            data = opened.read(MAX_IGNORE_FILE) or b""
    except OSError:
        return []
    return ignore_rules(data.decode("utf-8-sig", "surrogateescape"), base)


def ignored(name: str, path: str, rules: list[Rule]) -> bool:
    for by_name, by_path, ignores in rules:
        if by_name(name) or by_path(path):
            return ignores
    return False


def rules_above(base: str, files: list[tuple[str, str]]) -> list[Rule]:
    """Those of `files`, or none if they ignore the very folder that was asked for."""
    rules = [(folder, rule) for file, folder in files for rule in rules_in(file, folder)]
    for name in re.finditer("[^/]+/", base):
        in_force = [rule for folder, rule in rules if len(folder) < name.end()]
        if ignored(name[0], base[: name.end()], in_force):
            return []
    return [rule for _, rule in rules]


def walk(
    folder: int,
    base: str,
    rules: list[Rule],
    secrets: Container[str],
    user_ignore_file: str = "",
    inner: bool = False,
) -> Iterator[tuple[int, os.DirEntry[str], str]]:
    """Each entry with its folder and path, in order. No symlink is followed."""
    with os.scandir(folder) as listing:
        entries = {entry.name: entry for entry in listing}
    if inner and ".git" in entries:  # a repository of its own
        rules = rules_in(".git/info/exclude", base, folder) + rules_in(user_ignore_file, base)
    if ".gitignore" in entries:
        rules = rules_in(".gitignore", base, folder) + rules
    for name, entry in sorted(entries.items()):
        is_folder = entry.is_dir(follow_symlinks=False)
        if name in NEVER_ENTERED or f"{base}{name}/".casefold() in secrets:
            continue
        name += "/" if is_folder else ""
        if ignored(name, path := base + name, rules):
            continue
        yield folder, entry, path
        if is_folder and not _OF_THE_KERNEL.fullmatch(path):
            try:
                opened = os.open(entry.name, OPEN | os.O_DIRECTORY, dir_fd=folder)
            except OSError:
                continue
            yield from walk(opened, path, rules, secrets, user_ignore_file, inner=True)
            os.close(opened)


def needles(parsed: "Any") -> list[str]:
    """Texts of which each match of a parsed regex holds one. They are the longest to be had."""
    choices = [[""]]
    for literal, nodes in groupby(parsed, key=lambda node: node[0] is parser.LITERAL):
        if literal:
            choices.append(["".join(chr(code) for _, code in nodes)])
            continue
        for kind, value in nodes:
            if kind is parser.BRANCH:
                choices.append([text for branch in value[1] for text in needles(branch)])
            elif kind is parser.SUBPATTERN and not value[1]:  # it turns no flag on
                choices.append(needles(value[3]))
    return max(choices, key=lambda texts: min(map(len, texts)))


class Searcher:
    def __init__(self, pattern: str, ignore_case: bool, context: int) -> None:
        regex = re.compile(pattern, re.MULTILINE | re.IGNORECASE * ignore_case)
        self._search, self._context = regex.search, context
        self._opened: list[tuple[int, str]] = []
        self._within_lines = not _MAY_CROSS_LINES.search(pattern)
        self._any_case = bool(regex.flags & re.IGNORECASE)
        self._needles = needles(parser.parse(pattern))
        if self._any_case:
            self._needles = [text.lower() if text.isascii() else "" for text in self._needles]

    def open(self, name: str, folder: int, shown: str) -> None:
        try:
            self._opened.append((file := os.open(name, OPEN, dir_fd=folder), shown))
            if sys.platform == "linux":
                os.posix_fadvise(file, 0, BLOCK, os.POSIX_FADV_WILLNEED)
        except OSError:
            return

    def in_opened(self) -> Iterator[tuple[str, bool]]:
        for file, shown in self._opened:
            try:
                yield from self.lines(file, shown)
            except OSError:
                continue
            finally:
                os.close(file)
        self._opened.clear()

    def _may_match(self, block: str) -> bool:
        """Plain text is the quickest to look for, and then the regex in the whole block at once."""
        if not self._any_case or block.isascii():  # beyond ASCII, only `re` knows its cases
            folded = block.lower() if self._any_case else block
            if not any(map(folded.__contains__, self._needles)):
                return False
        return not self._within_lines or bool(self._search(block))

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
    """Runs of whole lines, without the last line's end. Raises `Binary`."""
    data = os.read(file, BLOCK).removeprefix(b"\xef\xbb\xbf")
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        data = (data + os.read(file, MAX_SEARCHED_LINE)).decode("utf-16", "replace").encode()
    while data:
        if b"\0" in data:
            raise Binary
        end = data.rfind(b"\n") + 1
        more = os.read(file, BLOCK if end else max(BLOCK, len(data) // 2))
        if not more or (not end and len(data) > MAX_SEARCHED_LINE):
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
        try:
            yield from searcher.lines(top, job["path"].removeprefix(root))
        except Binary:
            yield "[Stopped at binary data. Use grep -a in bash.]", False
        return
    rules = rules_above(base, job["ignore_files"])
    entries = walk(top, base, rules, set(job["secrets"]), job["user_ignore_file"])
    wanted = re.compile(job["glob"]).fullmatch
    for seen, (folder, entry, path) in enumerate(entries, 1):
        if wanted(path, len(base)):
            if not searcher:
                yield path.removeprefix(root), True
            elif entry.is_file(follow_symlinks=False):
                searcher.open(entry.name, folder, path.removeprefix(root))
        if not seen % BATCH:
            yield from searcher.in_opened() if searcher else ()
            yield f"\0{seen}", False
    yield from searcher.in_opened() if searcher else ()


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
