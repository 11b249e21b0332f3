"""Claude Code's own sandbox for commands: setting it up, and finding its gaps."""

import asyncio
import os
import re
from collections.abc import Collection
from pathlib import Path

from midturn.agents.claude.modes import MODES, Mode
from midturn.agents.outside.placeholders import Placeholders
from midturn.core.permission import Permission
from midturn.process.connection import Connection
from midturn.process.frames import Json, RpcError
from midturn.tools.git import Repository
from midturn.tools.sandbox.walls import walls_for
from midturn.tools.workspace import Workspace

# Claude protects these at the top of the workspace, whatever its settings say.
_OWN_PROTECTED = (
    *(".bash_profile", ".bashrc", ".gitconfig", ".gitmodules", ".idea", ".mcp.json", ".profile"),
    *(".ripgreprc", ".vscode", ".zprofile", ".zshrc"),
)


class Sandbox:
    """Claude's sandbox, as read back: it accepts the settings even when it cannot enforce them."""

    def __init__(self, connection: Connection, workspace: Workspace, keys: Collection[str]) -> None:
        self._connection, self._workspace, self._keys = connection, workspace, keys
        self._applied: Json | None = None
        self._lock = asyncio.Lock()
        self._state: Json = {}
        self._opening = ""  # what the user's own settings let through
        self._covered: dict[Path, str | None] = {}  # as in `Walls.protected`
        self.placeholders = Placeholders(connection, workspace)

    async def hold(self, permission: Permission) -> None:
        """Set it up for `permission`, as the workspace now is."""
        async with self._lock:
            mode = MODES[permission]
            settings, self._covered = await asyncio.to_thread(self._plan, mode)
            if settings != self._applied:
                self._applied, self._state = None, {}
                await self._connection.request("apply_flag_settings", {"settings": settings})
                self._applied = settings
            try:
                self._state = await self._connection.request("get_sandbox_dialog")
            except RpcError as error:
                self._state = {"unavailable_reason": str(error)}
            self._opening = await self._find_opening(mode)

    def prepare(self, call_id: str) -> None:
        """For a command that is about to run in it.

        Claude would put /dev/null at each missing protected path, on which `git add -A` fails.
        """
        if self._covered:
            self.placeholders.put(call_id, self._covered)

    async def _find_opening(self, mode: Mode) -> str:
        """Claude merges the user's lists into ours, and keeps their proxy."""
        for path in self._state.get("restrictions", {}).get("fs_allow_read", ()):
            own = any(Path(path).is_relative_to(each) for each in self._workspace.own_secrets)
            if own and self._workspace.reading(path).reach == "secret":
                return f"read {path}"
        if mode.asks_for_network or mode.sandbox is None:
            return ""
        merged = (await self._connection.request("get_settings"))["effective"]
        rules, sandbox = merged.get("permissions", {}), merged.get("sandbox", {})
        if sandbox.get("network", {}).keys() & {"httpProxyPort", "socksProxyPort"}:
            return "use a proxy"
        writes = (
            rules.get("additionalDirectories")
            or any(rule.startswith(("Edit(", "Write(")) for rule in rules.get("allow", ()))
            or sandbox.get("filesystem", {}).get("allowWrite")
        )
        return "write" if writes and mode.sandbox == "read-only" else ""

    def gap(self, command: str) -> str:
        """Why `command` would not be confined as the permission demands. Empty if it would."""
        state = self._state
        if not state.get("enabled"):
            why = state.get("unavailable_reason") or "it is switched off"
            return f"Claude Code has no sandbox ({why})"
        for pattern in state.get("excluded_commands") or ():
            if re.split(r"[\s:*]", pattern)[0] in re.sub(r"""["'\\]""", "", command):
                return f"Claude Code's settings run `{pattern}` outside its sandbox"
        return self._opening and f"Claude Code's settings let its sandbox {self._opening}"

    def _plan(self, mode: Mode) -> tuple[Json, dict[Path, str | None]]:
        """Claude's settings, and the paths that it will cover with a mount."""
        if mode.sandbox is None:
            return {"sandbox": {"enabled": False}, "disableSkillShellExecution": None}, {}
        walls = walls_for(self._workspace, "workspace")
        writable = [path for path in walls.writable if path != self._workspace.temporary]
        # Claude fills a missing path with an empty file, which will not do where git needs text.
        protected = [p for p, text in walls.protected.items() if not text or os.path.lexists(p)]
        covered = {path: walls.protected[path] for path in protected} | self._own_protected()
        if mode.sandbox == "read-only":
            writable, protected, covered = [], writable, {}
        paths = {
            "allowWrite": writable,
            "denyWrite": protected,
            "denyRead": walls.hidden,
            "allowRead": [self._workspace.skills],
        }
        sandbox = {
            "enabled": True,
            "autoAllowBashIfSandboxed": False,
            "allowAppleEvents": False,  # each of these switches would open it, in a user's settings
            "filesystem": {name: sorted(map(str, each)) for name, each in paths.items()}
            | {"disabled": False},
            "network": {
                "deniedDomains": [] if mode.asks_for_network else ["*"],
                "allowAllUnixSockets": False,
                "allowLocalBinding": False,
            },
            "credentials": {"envVars": [{"name": name, "mode": "deny"} for name in self._keys]},
        }
        # A skill's inline commands would run without passing the gate.
        return {"sandbox": sandbox, "disableSkillShellExecution": True}, covered

    def _own_protected(self) -> dict[Path, str | None]:
        root, in_use = self._workspace.root, self._workspace.user_config()
        # In the home folder, git and shells would stumble over a folder at the name of their file.
        paths = [root / name for name in _OWN_PROTECTED if root / name not in in_use]
        locks = {git.common / "config.lock": ""} if (git := Repository.around(root)) else {}
        return dict.fromkeys(paths) | locks
