"""Starting a command within the walls that its permission sets."""

import os
import shutil
import subprocess
import sys
from functools import cache

from midturn.tools.base import ToolContext, ToolError
from midturn.tools.programs import script
from midturn.tools.sandbox import bubblewrap, seatbelt
from midturn.tools.sandbox.guard import Guard, is_free
from midturn.tools.sandbox.walls import Confinement, Walls, walls_for

MACOS = sys.platform == "darwin"
PROGRAM = "sandbox-exec" if MACOS else "bwrap"
PROBE_TIMEOUT = 10  # seconds

_PASSED = frozenset(
    """HOME USER LOGNAME SHELL PATH LANG LANGUAGE TZ CI
    XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_DATA_DIRS
    GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL GIT_CONFIG_GLOBAL
    VIRTUAL_ENV CONDA_PREFIX CONDA_DEFAULT_ENV PYENV_ROOT PYENV_VERSION PYTHONPATH
    NVM_DIR NODE_PATH PNPM_HOME VOLTA_HOME BUN_INSTALL CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN
    GOPATH GOROOT GOMODCACHE JAVA_HOME GEM_HOME GEM_PATH RBENV_ROOT DOTNET_ROOT ASDF_DATA_DIR
    CC CXX CFLAGS CXXFLAGS LDFLAGS PKG_CONFIG_PATH SDKROOT DEVELOPER_DIR""".split()  # noqa: SIM905
)
# These programs fail when their cache in the home folder is read-only.
_CACHES = ("CCACHE_DIR", "GOCACHE", "UV_CACHE_DIR", "ZIG_GLOBAL_CACHE_DIR", "npm_config_cache")
_UNATTENDED = {
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "PYTHONUNBUFFERED": "1",
}


def sandbox_problem(search_path: str | None = None) -> str | None:
    """Why there is no working sandbox, and how to get one."""
    if program := shutil.which(PROGRAM, path=search_path):
        return _probe(program)
    remedy = "put /usr/bin on PATH" if MACOS else "install it, as with `apt install bubblewrap`"
    return f"there is no sandbox, as {PROGRAM} is not on PATH; {remedy}"


@cache
def _probe(program: str) -> str | None:
    on_linux = [*bubblewrap.COMMON, *bubblewrap.ENCLOSED, *bubblewrap.OWN_KERNEL_FILES]
    walls = ["-p", "(version 1) (allow default)"] if MACOS else on_linux
    try:
        trial = subprocess.run(
            [program, *walls, "/bin/sh", "-c", ":"],
            env={},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PROBE_TIMEOUT,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"there is no sandbox, as {program} does not run: {error}"
    if trial.returncode == 0:
        return None
    said = " ".join(trial.stderr.decode(errors="replace").split())
    remedy = (
        "it cannot run inside another sandbox"
        if MACOS
        else "allow it user namespaces (on Ubuntu, with the AppArmor profile "
        "bwrap-userns-restrict; in a container, with its seccomp and AppArmor settings)"
    )
    return f"there is no sandbox, as {program} fails ({said}); {remedy}"


class Launch:
    """One command's start. `prepare` and `finish` touch the disk, so they belong in a thread."""

    def __init__(self, context: ToolContext) -> None:
        self._workspace = context.workspace
        self._confinement = _confinement(context)
        self._guard: Guard | None = None
        self._prefix: list[str] = []
        self.enclosed = self._confinement in ("read-only", "workspace")
        self.environ = self._environ()
        self.descriptors: list[int] = []  # for the process to inherit
        self.began = True  # after `finish`, False proves that the command never ran

    def argv(self, command: str) -> list[str]:
        return [*self._prefix, "-c", command]

    def prepare(self) -> None:
        workspace, path = self._workspace, self._workspace.trusted_environ["PATH"]
        self._prefix = [shutil.which("bash", path=path) or "/bin/sh"]
        if not self._confinement:
            return
        workspace.scratch_folder(workspace.temporary.name)
        if problem := sandbox_problem(path):
            if self.enclosed:
                raise ToolError(f"The command was not run: {problem}")
            return
        if workspace.is_secret(str(workspace.root)):
            raise ToolError("The command was not run: the workspace is inside a secret folder")
        walls = walls_for(workspace, self._confinement)
        if MACOS:
            arguments = seatbelt.arguments(walls, workspace)
        else:
            self._stand_guard(walls)
            arguments = [*self._issue_ticket(), *bubblewrap.arguments(walls, workspace)]
        self._prefix[:0] = [shutil.which(PROGRAM, path=path) or PROGRAM, *arguments]

    def finish(self) -> list[str]:
        """The protected paths that the command changed, and that were put right."""
        for ticket in self.descriptors:
            self.began = not os.read(ticket, 1)
            os.close(ticket)
        return self._guard.finish() if self._guard else []

    def _issue_ticket(self) -> list[str]:
        """One byte, which bubblewrap takes once its walls stand. No command can put it back."""
        ticket, issuer = os.pipe()
        os.write(issuer, b"1")
        os.close(issuer)
        self.descriptors.append(ticket)
        return ["--block-fd", str(ticket)]

    def _stand_guard(self, walls: Walls) -> None:
        for folder in self._workspace.home.folders:  # or one made later would not be hidden
            if not os.path.lexists(folder):
                folder.mkdir(0o700, parents=True, exist_ok=True)
        held = {str(path): content for path, content in walls.protected.items() if is_free(path)}
        if held or walls.watched:
            watched = {str(path): link for path, link in walls.watched.items()}
            self._guard = Guard(held, watched, str(self._workspace.set_aside))
            self._guard.start(script("sandbox/guard.py"))

    def _environ(self) -> dict[str, str]:
        workspace = self._workspace
        if not self._confinement:
            return {**workspace.environ, **_UNATTENDED}
        environ = workspace.keyless_environ()
        if self.enclosed:
            passed = _PASSED.union(workspace.settings.env)
            caches = {name: f"{workspace.temporary}/.cache/{name.lower()}" for name in _CACHES}
            environ = caches | {
                name: value
                for name, value in environ.items()
                if name in passed or name.startswith("LC_")
            }
        return {**environ, **_UNATTENDED, "TMPDIR": str(workspace.temporary)}


def _confinement(context: ToolContext) -> Confinement | None:
    if context.permission == "full":
        return None
    if context.permission == "read-only":
        return "read-only"
    return "open" if context.action.reach == "beyond" else "workspace"
