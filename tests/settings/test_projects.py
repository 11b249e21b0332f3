from pathlib import Path

import pytest

from midturn.core.errors import InvalidInput
from midturn.settings.home import Home
from midturn.settings.layers import load_settings
from midturn.settings.trust import is_trusted, project_folder, set_trust

USER = """
[defaults]
model = "local/alpha"
effort = "low"
fallback = ["a", "b"]
[providers.local.models.alpha]
context_window = 1000
[presets]
plan = { permission = "read-only" }
yolo = { permission = "full" }
[agents.mine]
command = ["mine"]
modes = { ask = "default" }
[mcp.docs]
safe = ["search"]
[sandbox]
secrets = ["~/private"]
"""


@pytest.fixture
def load(home, repo, put):
    def load(project):
        put(home.settings, USER)
        put(repo / ".midturn/settings.toml", project)
        set_trust(home, repo, True)
        return load_settings(home, repo / "src/deep")

    return load


def test_a_trusted_projects_tables_merge_over_the_users(load):
    loaded = load(
        'defaults = { effort = "high", permission = "read-only", fallback = ["c"] }\n'
        "providers.local.models.alpha.images = false\n"
        'presets.yolo.permission = "workspace"\n'
        'agents.theirs = { command = ["theirs"], modes = { ask = "careful" } }\n'
        "mcp.docs.safe = false\n"
        'sandbox.secrets = [".env"]'
    )
    settings, defaults = loaded.settings, loaded.settings.defaults
    assert (loaded.trusted, loaded.notices) == (True, [])
    assert (defaults.model, defaults.effort, defaults.fallback) == ("local/alpha", "high", ("c",))
    assert (defaults.permission, settings.presets["yolo"].permission) == ("read-only", "workspace")
    alpha = settings.providers["local"].models["alpha"]
    assert (alpha.context_window, alpha.images) == (1000, False)
    assert settings.agents["theirs"].modes == {"ask": "careful"}
    assert (settings.mcp["docs"].safe, settings.sandbox.secrets) == (False, ("~/private", ".env"))


@pytest.mark.parametrize(
    "line",
    [
        'defaults.permission = "Workspace"',
        'defaults.after_plan = "yolo"',
        'defaults.cost_preset = "yolo"',
        'presets.plan.permission = "ask"',
        'presets.new.permission = "full"',
        'agents.mine.modes = { ask = "bypass" }',
        'agents.gemini.modes = { ask = "yolo" }',
        "mcp.docs.safe = true",
        'mcp.docs.safe = ["search", "delete"]',
        'sandbox.writable = ["/"]',
        'sandbox.env = ["ANTHROPIC_API_KEY"]',
    ],
)
def test_a_project_cannot_widen_the_permission_by_any_route(load, line):
    key = line.partition(" =")[0]
    loaded, without = load(line), load(f"[{key.rpartition('.')[0]}]")
    assert loaded.settings == without.settings
    [notice] = loaded.notices
    assert f"{key} is ignored" in notice


def test_an_untrusted_project_is_not_even_parsed(home, repo, load):
    with pytest.raises(InvalidInput, match=r"\.midturn/settings\.toml, line 1"):
        load("broken")
    set_trust(home, repo / "src", False)
    loaded = load_settings(home, repo)
    assert (loaded.trusted, loaded.settings.defaults.effort) == (False, "low")
    assert "`midturn trust`" in loaded.notices[0]


def test_trust_follows_links_but_does_not_reach_other_projects(home, repo, tmp_path):
    for folder in (".midturn", "clone/.git", "src/deep/.midturn"):
        (repo / folder).mkdir(parents=True)
    (tmp_path / "link").symlink_to(repo)
    set_trust(home, tmp_path / "link", True)
    assert all(is_trusted(home, repo / folder) for folder in (".", "src", ".midturn"))
    assert not any(is_trusted(home, repo / folder) for folder in ("clone", "src/deep", ".."))


def test_the_search_stops_at_the_repository_and_skips_the_users_own_folder(home, repo, tmp_path):
    for folder in (tmp_path / ".midturn", tmp_path / "plain", Path.home() / ".midturn"):
        folder.mkdir()
    for cwd in (repo / "src", tmp_path / "plain", Path.home()):
        assert project_folder(cwd, home) is None
    assert project_folder(tmp_path, home) == tmp_path / ".midturn"
    assert project_folder(tmp_path, Home.at(tmp_path / ".midturn")) is None


def test_a_repository_with_no_folder_of_ours_can_be_trusted_for_its_agents_files(home, tmp_path):
    (folder := tmp_path / "plain").mkdir()
    assert not load_settings(home, folder).trusted
    set_trust(home, folder, True)
    assert load_settings(home, folder).trusted
