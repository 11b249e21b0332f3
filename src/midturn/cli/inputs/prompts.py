"""A prompt as it is given: words, piped text, images, or a /command."""

import os
import re
import select
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from midturn.cli.display.output import note, screen
from midturn.cli.display.remarks import remark
from midturn.core.errors import InvalidInput, NotFound
from midturn.core.messages import Image

COMMAND = re.compile(r"/([\w:-]+)(?:\s+(.*))?", re.DOTALL)
MAX_PIPED_MIB = 16
PATIENCE_SECONDS = 2  # some callers leave stdin open, and never write to it


def read_text(words: Sequence[str]) -> str:
    """The words, then whatever is piped in. The word `-` waits for that however long it takes."""
    typed = " ".join(word for word in words if word != "-")
    piped = _piped(insist="-" in words, wait=not typed.strip())
    return "\n\n".join(part for part in (typed, piped) if part.strip())


def read_image(path: str | os.PathLike[str]) -> Image:
    """Checked, and shrunk to what every model API takes."""
    from midturn.tools.base import ToolError
    from midturn.tools.images import prepared

    try:
        with Path(path).expanduser().open("rb") as file:
            return next(block for block in prepared(file) if isinstance(block, Image))
    except (OSError, ToolError) as error:
        raise InvalidInput(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def unknown_command(name: str, known: Iterable[str]) -> NotFound:
    unknown = NotFound.unknown("command", name, known)
    return NotFound(f"{unknown} (to send it as text, put a space before the /)")


def _piped(*, insist: bool, wait: bool) -> str:
    if sys.stdin.isatty() and not insist:
        return ""
    if not select.select([sys.stdin], [], [], PATIENCE_SECONDS)[0]:
        if not (insist or wait):
            waited = f"stdin was silent for {PATIENCE_SECONDS} s, so it is left out"
            note(*remark("note", f"{waited}; add - to wait for it, or </dev/null not to"))
            return ""
        screen.flash("Reading stdin")
    data = sys.stdin.buffer.read(MAX_PIPED_MIB * 2**20 + 1)
    if len(data) > MAX_PIPED_MIB * 2**20:
        raise InvalidInput(f"the piped input is larger than {MAX_PIPED_MIB} MiB; name its file")
    if b"\0" in data:
        raise InvalidInput("the piped input is not UTF-8 text; for an image, use --image")
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").rstrip("\n")
