import os
import sys
from pathlib import Path

import pytest

from tests.support.cli import cli, real

pytestmark = pytest.mark.usefixtures("in_project")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["se"], "set sessions serve"),
        (["status", "wo"], "work"),
        (["run", "--effort", "m"], "minimal medium max"),
        (["run", "--model", "gem/"], "gem/alpha gem/beta gem/plain"),
        (["set", "work", "cost_"], "cost_limit= cost_preset="),
        (["set", "work", "permission=a"], "permission=ask permission=auto"),
        (["set", "work", "model", "=", "chat/b"], "chat/beta"),
    ],
)
async def test_bash_completes_commands_sessions_keys_and_values(tmp_path, words, offered):
    await cli("run", "--name", "work", "hi")
    script = f"""
        eval "$(midturn completion bash)"
        COMP_WORDS=(midturn {" ".join(words)}) COMP_CWORD={len(words)}
        _midturn_completion midturn
        echo "${{COMPREPLY[*]}}"
    """
    (tmp_path / "midturn").symlink_to(Path(sys.executable).with_name("midturn"))
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert (await real("-c", script, program=["bash"], env=env)).out == f"{offered}\n"
