import pytest

from tests.support.cli import cli

pytestmark = pytest.mark.usefixtures("in_project")


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", [True, False])
async def test_the_demo_works_with_nothing_of_the_users(server, home, monkeypatch, sandbox):
    monkeypatch.setenv("MIDTURN_STORE", str(home / "elsewhere.db"))
    (home / "settings.toml").write_text("not even TOML")
    if not sandbox:
        monkeypatch.setattr("midturn.tools.sandbox.launch.PROGRAM", "no-such-sandbox")
    ran = await cli("demo")
    assert (ran.code, ran.err) == (0, "")
    for shown in ("scripted", "API      OpenAI", "API      Gemini", "Refused", "check passes"):
        assert shown in ran.out
    assert sandbox or "no sandbox here" in ran.out
    assert max(map(len, ran.out.splitlines())) <= 80
    assert [path.name for path in home.iterdir()] == ["settings.toml"]
