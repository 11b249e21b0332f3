"""The optional parts of midturn, and how to get one."""

import shlex
import sys
from importlib.util import find_spec


def install_command(extra: str) -> str:
    """It names this Python, since a tool's own environment is not the one that `pip` finds."""
    python, package = shlex.quote(sys.executable), f"'midturn[{extra}]'"
    if find_spec("pip"):
        return f"{python} -m pip install {package}"
    return f"uv pip install --python {python} {package}"
