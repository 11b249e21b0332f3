"""Whether a command is covered by a prefix that the user allowed."""

import re
import shlex

# One word in which the shell has nothing to run, redirect or substitute.
_WORD = r"""(?:[^\s'"\\;&|<>()`$!#{}]|(?<=\S)\#|'[^']*'|"[^"\\`$]*")++"""
_SIMPLE = rf"[ \t\n]*+{_WORD}(?:[ \t]++{_WORD})*+[ \t\n]*+"
# These start something other than a program's command line.
_KEYWORDS = frozenset(("case", "coproc", "for", "function", "if", "select", "until", "while"))


def starts_with(command: str, prefix: str) -> bool:
    """True when `command` is one plain command whose first words are those of `prefix`."""
    words, wanted = plain_words(command), plain_words(prefix)
    return bool(wanted) and words[: len(wanted)] == wanted


def plain_words(command: str) -> list[str]:
    """No words, if it is chained, substituted or redirected, or sets a variable."""
    if not re.fullmatch(_SIMPLE, command):
        return []
    words = shlex.split(command)
    return [] if "=" in words[0] or words[0] in _KEYWORDS else words


def prefix_of(command: str | None) -> str | None:
    """A plain command's program, with its subcommand if it seems to have one."""
    words = plain_words(command or "")[:2]
    if not words or not words[0].replace("-", "").isalnum():
        return None
    return " ".join(words if words[-1].isalpha() else words[:1])
