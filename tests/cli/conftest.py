import pytest


@pytest.fixture
def in_project(home, project, monkeypatch):
    """Commands start in the project's folder, with the model server's providers, at 80 columns."""
    monkeypatch.chdir(project)
    monkeypatch.setenv("COLUMNS", "80")
