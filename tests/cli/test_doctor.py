import sys

import pytest

from tests.support.cli import cli

pytestmark = pytest.mark.usefixtures("in_project")


@pytest.mark.slow
async def test_doctor_names_what_the_policy_misspells(add_settings):
    add_settings('[defaults]\nfallback = ["cdoex"]\nmodels = ["chat/*", "gme/*:low"]')
    found = (await cli("doctor", "--json")).json
    fallback, glob = (each["detail"] for each in found if each["name"] == "project")
    assert "did you mean codex" in fallback and "'gme/*:low'" in glob


@pytest.mark.slow
@pytest.mark.parametrize(("printed", "said"), [("codex-cli 99.0.1", "99.0.1"), ("", "unknown")])
async def test_doctor_warns_of_a_version_that_was_not_tested(project, add_settings, printed, said):
    (program := project / "codex").write_text(f"#!/bin/sh\necho {printed}\n")
    program.chmod(0o755)
    add_settings(f'[agents.codex]\ncommand = ["{program}"]\nenv.OPENAI_API_KEY = "dummy"')
    [found] = (each for each in (await cli("doctor", "--json")).json if each["name"] == "codex")
    assert (found["verdict"], said in found["detail"]) == ("warning", True)
    assert "was tested with" in found["detail"]


@pytest.mark.slow
async def test_doctor_reports_each_problem_and_no_key(home, project, add_settings, monkeypatch):
    async def findings(*flags):
        ran = await cli("doctor", "--json", *flags)
        return ran.code, {each["name"]: (each["verdict"], each["detail"]) for each in ran.json}

    (old := project / "old-claude").write_text("#!/bin/sh\necho 0.1.2\n")
    old.chmod(0o755)
    add_settings(f'[agents.claude]\ncommand = ["{old}"]')
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-secret")
    code, found = await findings()
    assert (code, found["anthropic"][0], found["claude"][0]) == (0, "ok", "warning")
    assert "0.1.2; midturn was tested with" in found["claude"][1]
    shown = (await cli("doctor")).out
    assert ("ANTHROPIC_API_KEY" in shown, "dummy-secret" in shown) == (True, False)

    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("PATH", str(project))
    (home / "settings.toml").write_text("[defaults]\nefort = 1\n")
    code, found = await findings("--store", old)
    assert code == 1
    assert {found[name][0] for name in ("settings", "store", "model")} == {"problem"}
    assert "line 2" in found["settings"][1]
    assert "bubblewrap" in found["sandbox"][1]


@pytest.mark.slow
async def test_a_missing_extra_is_installed_into_this_python(monkeypatch):
    monkeypatch.setattr("midturn.cli.doctor.EXTRAS", {"mcp": "no_such_module"})
    monkeypatch.setenv("COLUMNS", "40")
    command = (await cli("doctor")).out.splitlines()[-1]  # on one line, to be copied
    assert sys.executable in command and command.endswith("'midturn[mcp]'`")
