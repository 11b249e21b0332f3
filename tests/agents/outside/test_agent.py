"""Finding a program, its environment, and the discovery of its models."""

import asyncio
import json
import os
import subprocess
import sys

import msgspec
import pytest

from midturn.agents.claude.agent import ClaudeAgent
from midturn.agents.outside import discovery
from midturn.agents.registry import build_agents
from midturn.core.config import Config
from midturn.core.errors import AgentError, InvalidInput
from midturn.settings.home import Home
from midturn.settings.schema import Settings
from tests.support.processes import running

# Answers a probe with whatever is in the files beside it, and notes its pid.
PROGRAM = """#!/bin/sh
[ "$1" = --version ] && exec echo "2.5.1 (Claude Code)"
here=${0%/*}
echo $$ >> "$here/pids"
[ -e "$here/hang" ] && exec sleep 300
read request; cat "$here/1" || exit 4; read request; cat "$here/2"; read request
"""


class Machine:
    def __init__(self, folder):
        self.folder, self.home = folder, Home.at(folder / "midturn")
        self.program = folder / "claude"
        self.program.write_text(PROGRAM)
        self.program.chmod(0o755)
        self.environ = {"HOME": str(folder), "PATH": f"{folder}:{os.environ['PATH']}"}
        self.offer("a", "b")

    def offer(self, *ids):
        efforts = {"supportedEffortLevels": ["low", "high"]}
        rows = [{"value": id, "displayName": id.upper(), **efforts} for id in ids]
        for number, answer in (("1", {"models": rows}), ("2", {"applied": {"model": "b"}})):
            response = {"subtype": "success", "request_id": number, "response": answer}
            frame = {"type": "control_response", "response": response}
            (self.folder / number).write_text(json.dumps(frame) + "\n")

    def agent(self, environ=None, providers=None, **own):
        settings = msgspec.convert(
            {"agents": {"claude": own}, "providers": providers or {}}, Settings
        )
        return ClaudeAgent("claude", settings, self.environ | (environ or {}), self.home, False)

    def log_in(self):
        (self.folder / ".claude").mkdir()
        (self.folder / ".claude/.credentials.json").write_text('{"a": {"accessToken": "dummy"}}')

    @property
    def probes(self):
        return [int(pid) for pid in (self.folder / "pids").read_text().split()]


@pytest.fixture
def machine(tmp_path):
    (folder := tmp_path / "a földer").mkdir()
    return Machine(folder)


def test_a_missing_disabled_or_logged_out_agent_says_how_to_mend_that(machine):
    assert "npm install" in machine.agent(command=["nowhere"]).problem()
    assert "remove `enabled = false`" in machine.agent(enabled=False).problem()
    assert "claude auth login" in machine.agent().problem()
    assert machine.agent({"ANTHROPIC_API_KEY": "dummy"}).problem() is None
    machine.log_in()
    assert machine.agent().problem() is None


def test_an_agent_gets_its_own_key_and_neither_midturns_nor_anothers(machine):
    hidden = ("OPENAI_API_KEY", "LOCAL_KEY", "MIDTURN_TOKEN", "CLAUDE_CODE_EFFORT_LEVEL")
    environ = dict.fromkeys((*hidden, "ANTHROPIC_API_KEY", "EDITOR"), "x")
    agent = machine.agent(environ, {"local": {"api_key_env": "LOCAL_KEY"}}, env={"MINE": "y"})
    assert set(agent.env) == {"HOME", "PATH", "ANTHROPIC_API_KEY", "EDITOR", "MINE"}


def test_a_logged_in_agent_gets_a_billed_key_only_when_the_settings_say_so(machine):
    machine.log_in()
    environ = {"ANTHROPIC_API_KEY": "billed"}
    assert "ANTHROPIC_API_KEY" not in machine.agent(environ).env
    asked = machine.agent(environ, env={"ANTHROPIC_API_KEY": "${ANTHROPIC_API_KEY}"})
    assert asked.env["ANTHROPIC_API_KEY"] == "billed"


async def test_the_version_is_asked_of_the_program(machine):
    assert await machine.agent().version() == "2.5.1"
    assert await machine.agent(command=["nowhere"]).version() is None


async def test_many_askers_share_one_probe_which_leaves_no_process(machine):
    agent = machine.agent()
    impatient = asyncio.create_task(agent.models())
    await asyncio.sleep(0)
    impatient.cancel()
    listings = await asyncio.gather(*(agent.models() for _ in range(10)))
    assert {tuple((m.id, m.name, m.default) for m in each.models) for each in listings} == {
        (("a", "A", False), ("b", "B", True))
    }
    [pid] = machine.probes
    assert not running(pid)


async def test_the_cache_serves_other_processes_until_a_refresh_or_an_update(machine):
    await machine.agent().models()
    await machine.agent().resolve(Config("claude", "a"))
    assert len(machine.probes) == 1
    await machine.agent().models(refresh=True)
    machine.program.write_text(PROGRAM + "# newer\n")
    await machine.agent().resolve(Config("claude", "a"))
    assert len(machine.probes) == 3


async def test_a_damaged_cache_is_probed_again(machine):
    await machine.agent().models()
    [file] = machine.home.cache.rglob("*.json")
    file.write_text('{"build": ')
    assert len((await machine.agent().models()).models) == 2


async def test_an_unknown_model_is_probed_for_once_before_it_is_refused(machine):
    agent = machine.agent()
    await agent.models()
    machine.offer("a", "b", "new")
    assert (await agent.resolve(Config("claude", "NEW"))).effective.model == "new"
    with pytest.raises(InvalidInput) as raised:
        await agent.resolve(Config("claude", "never"))
    assert raised.value.choices == ("a", "b", "new")
    assert len(machine.probes) == 3


async def test_resolving_names_the_model_clamps_effort_and_sets_aside_what_is_unsupported(machine):
    wanted = Config("claude", None, "max", tools=("read",), options={"x": 1})
    resolution = await machine.agent().resolve(wanted)
    assert resolution.effective == Config("claude", "b", "high")
    assert resolution.reasons == {"effort": "b offers low, high"}
    assert set(resolution.unsupported) == {"tools", "options.x"}


async def test_the_users_labels_additions_and_default_win(machine):
    machine.offer("a", "b", "a")
    own = {"a": {"name": "Mine"}, "extra": {"default": True}}
    listing = await machine.agent(models=own).models()
    assert [(m.id, m.name, m.efforts, m.default) for m in listing.models] == [
        ("a", "Mine", ("low", "high"), False),
        ("b", "B", ("low", "high"), False),
        ("extra", "extra", None, True),
    ]


async def test_a_failed_probe_gives_the_last_known_list_else_the_settings(machine):
    (machine.folder / "1").unlink()
    with pytest.raises(AgentError, match="exited with status 4"):
        await machine.agent().models()
    from_settings = await machine.agent(models={"own": {}}).models()
    machine.offer("a", "b")
    await machine.agent().models()
    (machine.folder / "1").unlink()
    last_known = await machine.agent(models={"own": {}}).models(refresh=True)

    assert from_settings.source == "settings"
    assert [(model.id, model.default) for model in from_settings.models] == [("own", True)]
    assert (last_known.source, len(last_known.models)) == ("last_known", 3)
    assert "exited with status 4" in last_known.notice


async def test_a_probe_that_hangs_is_ended_and_not_repeated_for_each_check(machine, monkeypatch):
    monkeypatch.setattr(discovery, "DEADLINE", 0.5)
    (machine.folder / "hang").touch()
    agent = machine.agent()
    for _ in range(2):
        resolution = await agent.resolve(Config("claude", "a"))
        assert "did not list its models" in resolution.notices[0]
    [pid] = machine.probes
    assert not running(pid)


def test_agents_from_the_settings_come_last_and_need_a_protocol(machine):
    def build(own):
        settings = msgspec.convert({"agents": {"mine": own}}, Settings)
        return build_agents(settings, machine.environ, machine.home, None, trusted=False)

    agents = build({"protocol": "claude"})
    assert [*agents][:2] + [*agents][-1:] == ["native", "claude", "mine"]
    assert agents["mine"] is agents["mine"]
    assert agents["mine"].name == "mine"
    with pytest.raises(InvalidInput, match=r"\[agents.mine\] needs a `protocol`"):
        build({})


def test_listing_the_agents_imports_no_adapter():
    script = """
import sys
from midturn.agents.registry import build_agents
from midturn.settings.schema import Settings
assert "claude" in build_agents(Settings(), {}, None, None, trusted=False)
print(*(name for name in sys.modules if name.startswith("midturn.agents.")))
"""
    imported = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert imported.split() == ["midturn.agents.registry"]
