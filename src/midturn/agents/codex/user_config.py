"""What the policy must know of the user's own Codex config, asked again only when that changes."""

import asyncio
import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from midturn.process.frames import Json
from midturn.process.peer import Peer

_FILES = {"": (".toml", "hooks.json"), "rules": (".rules",)}  # in a config folder, by their ends


class UserConfig(Struct, frozen=True):
    servers: dict[str, list[str]] = {}  # its MCP servers, each with the tools that it has rules for
    approvers: tuple[str, ...] = ()  # its hooks that would answer a request for approval
    has_rules: bool = False  # which let a command skip approval


class UserConfigReader:
    def __init__(self, codex: Peer, root: Path, codex_home: Path) -> None:
        self._codex, self._root = codex, root
        self._folders = {codex_home, *(folder / ".codex" for folder in (root, *root.parents))}
        self._config = UserConfig()
        self._source: dict[str, bytes] | None = None  # the files that it was read from

    async def read(self) -> UserConfig:
        if (source := _files_in(self._folders)) == self._source:
            return self._config
        answer, listed = await asyncio.gather(
            self._codex.request("config/read", {"cwd": str(self._root), "includeLayers": True}),
            self._codex.request("hooks/list", {"cwds": [str(self._root)]}),
        )
        layers = [layer["name"] for layer in answer["layers"] if not layer.get("disabledReason")]
        folders = {folder for layer in layers if (folder := _folder_of(layer))}
        servers = answer["config"].get("mcp_servers") or {}
        hooks = (hook for folder in listed["data"] for hook in folder["hooks"])
        rules = (text for name, text in _files_in(folders).items() if name.endswith(".rules"))
        self._config = UserConfig(
            {name: [*(server.get("tools") or ())] for name, server in servers.items()},
            tuple(hook["key"] for hook in hooks if hook["eventName"] == "permissionRequest"),
            any(b"prefix_rule" in text for text in rules),
        )
        # What an administrator sends from afar changes no file.
        local = all(_folder_of(layer) or layer["type"] == "sessionFlags" for layer in layers)
        self._source = source if local else None
        self._folders |= folders
        return self._config


def _folder_of(layer: Json) -> Path | None:
    if "dotCodexFolder" in layer:
        return Path(layer["dotCodexFolder"])
    return Path(layer["file"]).parent if "file" in layer else None


def _files_in(folders: Iterable[Path]) -> dict[str, bytes]:
    """Small files, compared by content: a change within one tick of the clock leaves no date."""
    found = {}
    for folder in folders:
        for below, ends in _FILES.items():
            with contextlib.suppress(OSError), os.scandir(f"{folder}/{below}") as entries:
                for entry in (e for e in entries if e.name.endswith(ends) and e.is_file()):
                    with contextlib.suppress(OSError):
                        found[entry.path] = Path(entry.path).read_bytes()
    return found
