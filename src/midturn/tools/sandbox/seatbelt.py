"""Walls as a profile for `sandbox-exec`, on macOS. The last rule that matches decides."""

from pathlib import Path

from midturn.tools.sandbox.walls import Walls
from midturn.tools.workspace import Workspace

_ENCLOSED = """(version 1) (deny default)
(allow process-exec process-fork file-read* ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read) (deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|ptmx|ttys[0-9]+|fd/[0-9]+)$"))"""
_OPEN = "(version 1) (allow default)"


def arguments(walls: Walls, workspace: Workspace) -> list[str]:
    rules = [_OPEN if walls.open else _ENCLOSED]
    parameters: list[str] = []

    def rule(text: str, path: Path, scope: str = "subpath") -> None:
        # As a parameter, a path needs no quoting.
        rules.append(f'({text} ({scope} (param "P{len(parameters)}")))')
        parameters.append(f"-DP{len(parameters)}={path}")

    for path in walls.writable:
        rule("allow file-write*", path)
    if not walls.open:
        rule("allow network-bind network-inbound network-outbound", workspace.temporary)
    guarded = [*walls.protected, *walls.watched, *walls.hidden]
    for path in guarded:
        rule("deny file-write*", path)
    for above in sorted({above for path in guarded for above in path.parents}):
        rule("deny file-write-unlink", above, "literal")
    for path in walls.hidden:
        rule("deny file-read-data network-outbound", path)
    rule("allow file-read-data", workspace.skills)
    return ["-p", "\n".join(rules), *parameters, "--"]
