"""`@file` in a prompt: finding the files, and sending them along."""

import os
import re
from itertools import islice
from pathlib import Path

from msgspec import Struct

from midturn.cli.inputs.prompts import read_image
from midturn.core.errors import InvalidInput
from midturn.core.messages import Image
from midturn.settings.files import read_start
from midturn.tools.builtin import scan
from midturn.tools.images import SIGNATURE

MAX_FILE_KIB = 256
MAX_LISTED_FILES = 200_000
_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"\n]+)"|(\S+))')
_ATTACHED = re.compile(r'\n\n<attached path="([^\n]+)">\n')


class Prompt(Struct, frozen=True):
    text: str
    images: list[Image]
    left_out: list[str]  # why, for each file that is only named


def with_attachments(typed: str, cwd: str) -> Prompt:
    """An `@word` that names no file is just a word."""
    parts, images, left_out = [typed], [], []
    for name, path in _mentioned(typed, cwd).items():
        try:
            data = read_start(path, MAX_FILE_KIB * 1024 + 1) or b""
        except OSError as error:
            raise InvalidInput(f"{name}: {error.strerror}") from None
        if SIGNATURE.match(data):
            images.append(read_image(path))
        elif b"\0" in data:
            left_out.append(f"{name} is not text or an image")
        elif len(data) > MAX_FILE_KIB * 1024:
            left_out.append(f"{name} is larger than {MAX_FILE_KIB} KiB")
        else:
            text = data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").rstrip("\n")
            parts.append(f'<attached path="{name}">\n{text}\n</attached>')
    return Prompt("\n\n".join(parts), images, left_out)


def split_prompt(text: str) -> tuple[str, list[str]]:
    """What was typed, and the names of the files that were attached to it."""
    typed, *rest = _ATTACHED.split(text)
    return typed, rest[::2]


def mention(path: str) -> str:
    return f'@"{path}"' if " " in path else f"@{path}"


def list_files(cwd: str) -> list[str]:
    """The files and folders that git would not ignore, the nearest first."""
    folder, base = os.open(cwd, os.O_RDONLY), cwd.rstrip("/") + "/"
    try:
        found = islice(scan.walk(folder, base, [], ()), MAX_LISTED_FILES)
        paths = [path.removeprefix(base) for _, _, path in found]
    finally:
        os.close(folder)
    return sorted(filter(str.isprintable, paths), key=lambda path: path.rstrip("/").count("/"))


def list_folder(typed: str, cwd: str) -> list[str]:
    """What is beside a path that leads out of the workspace."""
    folder = typed[: typed.rfind("/") + 1]
    with os.scandir(_located(folder, cwd)) as entries:
        paths = [folder + entry.name + "/" * entry.is_dir() for entry in entries]
    return sorted(filter(str.isprintable, paths))


def _mentioned(typed: str, cwd: str) -> dict[str, Path]:
    found = {}
    for quoted, word in _MENTION.findall(typed):
        for name in (quoted or word, word.rstrip(".,;:!?)")):
            if os.path.isfile(path := _located(name, cwd)):  # noqa: PTH113 (never raises)
                found[name] = path
                break
    return found


def _located(name: str, cwd: str) -> Path:
    return Path.home() / name[2:] if name.startswith("~/") else Path(cwd, name)
