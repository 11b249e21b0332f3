"""The optional parts of midturn, and how to get one."""

import shlex
import sys
from importlib.util import find_spec


def install_command(extra: str) -> str:
    """It names this Python, since a tool's own environment is not the one that `pip` finds."""
    python, package = shlex.quote(sys.executable), f"'midturn[{extra}]'"
    install = f"{python} -m pip install" if find_spec("pip") else f"uv pip install -p {python}"
    return f"run `{install} {package}`"
