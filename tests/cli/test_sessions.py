from pathlib import Path

import pytest

from midturn.testing import Call, Reply
from tests.support.cli import cli

pytestmark = pytest.mark.usefixtures("in_project")


@pytest.mark.slow
async def test_sessions_are_listed_newest_first_and_by_folder(runtime, project, tmp_path):
    for number in range(52):
        await runtime.create(tmp_path if number else project, name=f"s{number}")
    listed = await cli("sessions")
    assert [line.split()[0] for line in listed.out.splitlines()[1:3]] == ["s51", "s50"]
    assert (listed.out.count("\n"), "--all" in listed.err) == (51, True)
    assert len((await cli("sessions", "--json")).json) == 52
    assert [each["name"] for each in (await cli("sessions", "--here", "--json")).json] == ["s0"]


async def test_what_lists_and_draws_keeps_within_a_narrow_terminal(
    server, add_settings, monkeypatch
):
    add_settings("[providers.responses.models.alpha.prices]\ninput = 1e3")
    server.script(Reply("I will look", calls=[Call("ls", {"path": "."})]))
    await cli("run", "--name", "a-long-name-for-it", "--model", "responses/alpha", "hi")
    await cli("run", "--continue", "--model", "anthro/alpha", "--effort", "high", "more")
    monkeypatch.setenv("COLUMNS", "40")
    shown = {name: (await cli(name)).out for name in ("status", "log", "sessions", "models")}
    assert "cost\nresponses/alpha\n" in shown["status"]
    assert "● alpha  I will look ls(.)\n" in shown["log"]
    assert "-> anthro/alpha\n" in shown["log"]
    lines = "".join(shown.values()).splitlines()
    assert [line for line in lines if len(line) > 40] == [str(Path.cwd())]
