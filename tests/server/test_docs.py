import json
import os
import re
import shutil
from pathlib import Path

import pytest

from midturn.server.routes import ROUTES
from midturn.testing import Call, Reply
from tests.support import acp, claude, codex
from tests.support.cli import real

PAGE = (Path(__file__).parents[2] / "docs" / "http.md").read_text()
RIGS = {rig.name: rig for rig in (claude.RIG, codex.RIG, acp.GEMINI)}


def test_the_page_lists_every_route():
    listed = set(re.findall(r"^\| `([A-Z]+) ([^?`]+)", PAGE, re.MULTILINE))
    routes = {(route.method, route.path.replace("/v1/sessions/{id}", "~")) for route in ROUTES}
    assert listed == routes | {("GET", "/health"), ("GET", "/metrics")}


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["native", *RIGS])
async def test_curl_creates_prompts_watches_approves_and_reconfigures(
    agent, server, home, add_settings, project, tmp_path, start_daemon
):
    if not (shutil.which("curl") and shutil.which("jq")):
        pytest.skip("curl or jq is not installed")
    if rig := RIGS.get(agent):
        add_settings(rig.settings(server, tmp_path / "agent-home"))
        write = rig.write(project / "hello.txt", "hello\n")
    else:
        add_settings('[defaults]\nmodel = "anthro/alpha"')
        write = Call("write", {"path": "hello.txt", "content": "hello\n"})
    server.script(Reply(calls=[write]), "Done")
    daemon = await start_daemon()
    script = re.search(r"```sh\n(.*?)```", PAGE, re.DOTALL)[1]
    given = {"URL": daemon.url, "TOKEN_FILE": str(home / "token"), "AGENT": agent}
    ran = await real("-ec", script, program=["sh"], cwd=project, env=os.environ | given)
    assert (ran.code, ran.err) == (0, ""), ran.out
    assert (project / "hello.txt").read_text() == "hello\n"
    lines = (project / "events.txt").read_text().splitlines()
    events = [json.loads(line[6:]) for line in lines if line.startswith("data: ")]
    last = {event["type"]: event for event in events}
    assert last["approval_resolved"]["allowed"]
    assert last["message_end"]["message"]["agent"] == agent
    assert last["turn_end"]["outcome"] == "done"
    assert last["config_changed"]["changes"]["permission"]["value"] == "read-only"
    assert events[-1] == {"type": "closed"}
