"""Running `scan` for a tool."""

import asyncio
import json
import re
from pathlib import Path

from midturn.process.child import Child
from midturn.process.lines import read_lines
from midturn.process.pipes import Reader
from midturn.tools import files
from midturn.tools.base import ToolContext, ToolError
from midturn.tools.builtin.progress import reporting
from midturn.tools.builtin.scan import translate
from midturn.tools.files import MAX_BYTES
from midturn.tools.git import Repository
from midturn.tools.programs import script
from midturn.tools.workspace import Workspace

TIMEOUT = 60  # seconds
USER_IGNORE_FILE = "~/.config/git/ignore"


async def search(
    context: ToolContext, glob: str, limit: int, grep: tuple[str, bool, int] | None = None
) -> str:
    path, workspace = files.target(context), context.workspace
    job = {
        "path": path,
        "root": str(workspace.root),
        "secrets": () if context.permission == "full" else workspace.folded_secrets,
        "ignore_files": _ignore_files(Path(path), workspace),
        "user_ignore_file": str(workspace.locate(USER_IGNORE_FILE)),
        "glob": _glob_regex(glob.removeprefix(path) if glob.startswith(f"{path}/") else glob),
        "grep": grep,
        "limit": limit,
    }
    with files.explained("search", path, workspace), files.opened(path) as descriptor:
        if not (grep or Path(path).is_dir()):
            raise OSError("it is not a folder")
        child = await Child.spawn(
            script("builtin/scan.py"), cwd="/", env={}, stdin=True, pass_fds=[descriptor]
        )
    child.stdin.write(json.dumps({**job, "descriptor": descriptor}).encode() + b"\n")
    found = _Findings()
    try:
        async with (
            reporting(context, lambda: f"{found.files:,} files so far"),
            asyncio.timeout(TIMEOUT),
        ):
            if not await found.read(child.stdout):
                found.lines.append(f"[Stopped at {MAX_BYTES // 1024} KiB. Narrow the search.]")
            elif await child.wait():
                raise ToolError(f"The search failed: {child.stderr_tail}")
    except TimeoutError:
        found.lines.append(
            f"[Stopped after {TIMEOUT} seconds. Use a simpler pattern, or a smaller folder.]"
        )
    finally:
        await child.close(grace=0)
    return "\n".join(found.lines)


class _Findings:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.files = 0

    async def read(self, output: Reader) -> bool:
        """False if there is more than may be shown."""
        size = 0
        async for lines in read_lines(output):
            for line in lines:
                if line.startswith(b"\0"):
                    self.files = int(line[1:])
                elif (size := size + len(line) + 1) > MAX_BYTES:
                    return False
                else:
                    self.lines.append(line.decode(errors="replace"))
        return True


def _glob_regex(glob: str) -> str:
    """A glob matches at any depth, unless it starts with `./` or `/`; `!` turns it round."""
    if not glob:
        return "(?s).*"
    negated, glob = glob.startswith("!"), glob.removeprefix("!") or "*"
    depth = "" if glob.startswith(("./", "/")) else "(?:.*/)?"
    regex = f"{depth}{translate(glob.removeprefix('./').strip('/'), braces=True)}(?<!/)"
    regex = rf"(?s)(?!{regex}(?:/|\Z)).*" if negated else f"(?s){regex}/?"
    try:
        re.compile(regex)
    except (re.error, RecursionError):
        raise ToolError(f"{glob!r} is not a valid glob: check its brackets and braces") from None
    return regex


def _ignore_files(folder: Path, workspace: Workspace) -> list[tuple[str, str]]:
    """Those above `folder`, the strongest first, each with the folder that it speaks of."""
    repository = Repository.around(folder)
    top = repository.top if repository else workspace.root
    found = [(above / ".gitignore", above) for above in folder.parents if above.is_relative_to(top)]
    if repository:
        found.append((repository.common / "info/exclude", top))
        found.append((workspace.locate(USER_IGNORE_FILE), top))
    return [(str(file), f"{base}".rstrip("/") + "/") for file, base in found]
