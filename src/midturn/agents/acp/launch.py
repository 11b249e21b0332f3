"""From a profile's launch data to arguments and variables."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from midturn.agents.acp.profiles import File, Launch
from midturn.core.errors import AgentError
from midturn.settings.files import write_private
from midturn.settings.layers import merged
from midturn.settings.trust import up_to_root


def prepare(
    launches: Sequence[Launch], folder: Path, environ: Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    """Files go into `folder`, where no agent may write. A later launch wins."""

    def text(value: str | File | dict[str, Any], name: str = "") -> str:
        if isinstance(value, File):
            return str(_written(value, folder))
        if isinstance(value, str):
            return value
        try:
            own = msgspec.json.decode(environ.get(name) or "{}", type=dict[str, Any])
        except ValueError as error:
            raise AgentError(f"{name} must hold a JSON object: {error}") from None
        return msgspec.json.encode(merged(own, value)).decode()

    env = {name: value for launch in launches for name, value in launch.env.items()}
    arguments = [text(argument) for launch in launches for argument in launch.arguments]
    return arguments, {name: text(value, name) for name, value in env.items()}


def project_code(cwd: Path, signs: Mapping[str, bytes]) -> Path | None:
    """The first file of the project around `cwd` that shows one of `signs`."""
    folders = up_to_root(cwd)
    if not (folders[-1] / ".git").exists():  # nothing then ends an agent's search upward
        folders += folders[-1].parents
    for folder in (folder for folder in folders if folder != Path.home()):
        for glob, sign in signs.items():
            for file in filter(Path.is_file, folder.glob(glob)):
                if re.search(sign, file.read_bytes()):
                    return file
    return None


def _written(file: File, folder: Path) -> Path:
    path = folder / file.name
    if path.suffix == ".toml":
        import tomlkit

        content = tomlkit.dumps(file.content).encode()
    else:
        content = msgspec.json.encode(file.content)
    write_private(path, content)  # in one step, as another process may be starting the same agent
    return path
