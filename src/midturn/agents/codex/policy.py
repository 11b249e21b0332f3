"""Holding Codex to a permission, whatever the user's own Codex config says."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from midturn.agents.codex.user_config import UserConfig
from midturn.core.permission import Permission
from midturn.process.frames import Json
from midturn.tools.sandbox.guard import is_free
from midturn.tools.sandbox.walls import walls_for
from midturn.tools.workspace import Workspace

READ_ONLY, WORKSPACE, OPEN = "midturn-read-only", "midturn-workspace", ":danger-full-access"


class Mode(Struct, frozen=True):
    profile: str  # Codex's name for a sandbox
    approvals: str

    def params(self) -> Json:
        """Stated whole each time: Codex keeps whatever a request leaves out."""
        return {
            "permissions": self.profile,
            "approvalPolicy": self.approvals,
            "approvalsReviewer": "user",
        }


MODES: dict[Permission, Mode] = {
    "read-only": Mode(READ_ONLY, "never"),
    "ask": Mode(WORKSPACE, "untrusted"),
    "workspace": Mode(WORKSPACE, "on-request"),
    "auto": Mode(WORKSPACE, "never"),
    "full": Mode(OPEN, "on-request"),  # under `never` it refuses `rm -f`; here our gate says yes
}
# A command that the user's Codex rules allow is never put to us, so it must not be able to write.
ASK_DESPITE_RULES = Mode(READ_ONLY, "untrusted")

_ALWAYS_OFF = (
    *("goals", "multi_agent", "multi_agent_v2"),  # they act outside the turn
    "unbounded_connection_retries",  # no fallback could start
    "instant_interrupt",  # steering would cut the open request short
)
# These reach past the sandbox without asking.
_OFF_BELOW_FULL = (
    *("apps", "plugins", "tool_suggest", "skill_mcp_dependency_install", "image_generation"),
    *("browser_use", "browser_use_external", "computer_use", "network_proxy"),
)
# Even an approved command keeps its profile's network, so the model needs a way to ask for it.
_ON_BELOW_FULL = ("request_permissions_tool", "exec_permission_approvals")
# Codex protects this by itself, and leaves its stand-in behind when a command is ended.
_ALSO_PROTECTED = ".aws"


class Policy(Struct, frozen=True):
    config: Json  # Codex reads it only when it loads a thread
    modes: dict[Permission, Mode]
    protected: tuple[Path, ...] = ()  # in the workspace; they may not exist


def protected_in(workspace: Workspace) -> tuple[Path, ...]:
    """What the profile `WORKSPACE` keeps read-only. It searches the disk, and runs git."""
    walls = walls_for(workspace, "workspace")
    # Codex keeps all of `.git` read-only.
    ours = [path for path in walls.protected if ".git" not in path.parts[:-1]]
    return tuple(dict.fromkeys([*ours, workspace.root / _ALSO_PROTECTED]))


def policy_for(
    permission: Permission,
    workspace: Workspace,
    codex_home: Path,
    own: UserConfig,
    protected: tuple[Path, ...],
) -> Policy:
    secrets = (*workspace.secrets, (codex_home / "auth.json").resolve())
    config: Json = {
        "permissions": _profiles(workspace, protected, [*filter(Path.exists, secrets)]),
        "default_permissions": READ_ONLY,
        "features": dict.fromkeys(_ALWAYS_OFF, False),
        "agents": {"enabled": False},
    }
    if permission != "full":
        config["features"] |= dict.fromkeys(_OFF_BELOW_FULL, False)
        config["features"] |= dict.fromkeys(_ON_BELOW_FULL, True)
        config |= {
            "web_search": "disabled",
            "mcp_servers": {name: _asking(tools) for name, tools in own.servers.items()},
            "hooks": {"state": {key: {"enabled": False} for key in own.approvers}},
            "shell_environment_policy": {
                "ignore_default_excludes": False,  # so that commands see no keys or tokens
                "set": {"TMPDIR": str(workspace.temporary)},
            },
        }
    return Policy(config, MODES | {"ask": ASK_DESPITE_RULES} if own.has_rules else MODES, protected)


def distrust(root: Path, codex_home: Path) -> Json:
    """Config that keeps a project's own from loading.

    A distrusted folder loses its AGENTS.md too, so only those with Codex config are named.
    """
    folders = (folder for folder in (root, *root.parents) if not is_free(folder / ".codex"))
    theirs = (f for f in folders if (f / ".codex").resolve() != codex_home.resolve())
    return {"projects": {str(folder): {"trust_level": "untrusted"} for folder in theirs}}


def _profiles(workspace: Workspace, protected: Sequence[Path], secrets: Sequence[Path]) -> Json:
    """While a profile denies any read, no rule lifts its sandbox, nor an approval all of it."""
    root = workspace.root
    # Its sandbox fails to start if it must hide something within what is hidden.
    hidden = [path for path in secrets if not any(other in path.parents for other in secrets)]
    reading = {Path("/"): "read", workspace.scratch_folder("tmp"): "write"}
    writing = dict.fromkeys(workspace.writable, "write") | dict.fromkeys(protected, "read")

    def profile(access: dict[Path, str]) -> Json:
        # The workspace is not named, as Codex would take a `[` in its path for a glob.
        inside = {p: how for p, how in access.items() if p.is_relative_to(root)}
        paths: Json = {str(p): how for p, how in access.items() if p not in inside}
        paths[":workspace_roots"] = {str(p.relative_to(root)): how for p, how in inside.items()}
        return {"filesystem": paths, "network": {"enabled": False}}

    denied = dict.fromkeys(hidden, "deny")
    return {READ_ONLY: profile(reading | denied), WORKSPACE: profile(reading | writing | denied)}


def _asking(tools: Sequence[str]) -> Json:
    each = {name: {"approval_mode": "prompt"} for name in tools}
    return {"default_tools_approval_mode": "prompt", "tools": each}
