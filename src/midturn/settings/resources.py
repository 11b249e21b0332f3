"""Finds the instructions, system prompt, skills and templates of a working folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from midturn.core.messages import well_formed
from midturn.core.resources import Instructions, Resources, Skill, Template
from midturn.settings.files import read_start
from midturn.settings.front_matter import split_front_matter
from midturn.settings.home import Home
from midturn.settings.trust import project_folder, up_to_root

MAX_BYTES = 128 * 1024  # of one file
MAX_DESCRIPTION = 1024

_WORD = re.compile(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")
_PLACEHOLDER = re.compile(r"\$(ARGUMENTS\b|[1-9](?!\d))")


def load_resources(home: Home, cwd: Path, *, trusted: bool) -> tuple[Resources, list[str]]:
    """The resources, and a notice for each file that was left out or cut short."""
    reader = _Reader()
    folders = [home.config]
    if trusted and (project := project_folder(cwd, home)):
        folders.append(project)  # last, so that it wins
    prompts = [reader.text(folder / "SYSTEM.md") for folder in folders]
    skills = {skill.name: skill for folder in folders for skill in reader.skills(folder)}
    templates = {found.name: found for folder in folders for found in reader.templates(folder)}
    resources = Resources(
        system_prompt=next(filter(None, reversed(prompts)), None),
        instructions=tuple(reader.instructions(home, cwd)),
        skills=tuple(skills.values()),
        templates=tuple(templates.values()),
    )
    return resources, reader.notices


def expand(template: Template, arguments: str) -> str:
    """Fill in `$1` to `$9` and `$ARGUMENTS`. A template with none gets the arguments at its end."""
    arguments = arguments.strip()
    if not _PLACEHOLDER.search(template.text):
        return f"{template.text}\n\n{arguments}" if arguments else template.text
    values = {str(n): "".join(word) for n, word in enumerate(_WORD.findall(arguments), 1)}
    values["ARGUMENTS"] = arguments
    return _PLACEHOLDER.sub(lambda found: values.get(found[1], ""), template.text)


class _Reader:
    def __init__(self) -> None:
        self.notices: list[str] = []

    def _notice(self, path: Path, what: str) -> None:
        self.notices.append(well_formed(f"{path} {what}"))

    def text(self, path: Path) -> str:
        try:
            content = read_start(path, MAX_BYTES + 1) or b""
        except OSError as error:
            self._notice(path, f"is not loaded: {error.strerror}")
            return ""
        if len(content) > MAX_BYTES:
            self._notice(path, f"is cut to its first {MAX_BYTES // 1024} KiB")
        text = content[:MAX_BYTES].decode("utf-8-sig", "replace")
        if "\0" in text:
            self._notice(path, "is not loaded: it is not UTF-8 text")
            return ""
        if "\ufffd" in text[:-1]:
            self._notice(path, "has characters that are not UTF-8; save it as UTF-8")
        return re.sub("\r\n?", "\n", text).strip()

    def instructions(self, home: Home, cwd: Path) -> Iterator[Instructions]:
        folders = up_to_root(cwd)[::-1]
        seen = set()
        for folder in dict.fromkeys([home.config, *folders]):
            path = folder / "AGENTS.md"
            real = Path(os.path.realpath(path))
            # Anyone's repository is read, so a link in it must not fetch the user's own files.
            linked = folder != home.config and real != path
            if linked and not _stays_within(real, folders[0], home):
                self._notice(path, "is not loaded: it is a link that leads out of the project")
            elif real not in seen and (text := self.text(path)):
                seen.add(real)
                yield Instructions(well_formed(str(path)), text)

    def skills(self, folder: Path) -> Iterator[Skill]:
        for path in _sorted(folder / "skills", "*/SKILL.md"):
            fields, _ = split_front_matter(self.text(path))
            if description := fields.get("description"):
                name = well_formed(fields.get("name") or path.parent.name)
                yield Skill(name, description[:MAX_DESCRIPTION], well_formed(str(path)))
            else:
                self._notice(path, "is not loaded: its front matter has no description")

    def templates(self, folder: Path) -> Iterator[Template]:
        for path in _sorted(folder / "prompts", "[!.]*.md"):
            fields, text = split_front_matter(self.text(path))
            if text := text.strip():
                description = fields.get("description") or text.partition("\n")[0]
                yield Template(well_formed(path.stem), text, description[:MAX_DESCRIPTION])


def _stays_within(real: Path, root: Path, home: Home) -> bool:
    """Hidden files and midturn's own count as outside: they are where keys are kept."""
    if not real.is_relative_to(root) or any(map(real.is_relative_to, home.folders)):
        return False
    return real.suffix == ".md" or not any(p.startswith(".") for p in real.relative_to(root).parts)


def _sorted(folder: Path, pattern: str) -> list[Path]:
    return sorted(folder.glob(pattern)) if folder.is_dir() else []
