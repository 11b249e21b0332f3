import os

import pytest

from midturn.core.resources import Template
from midturn.settings.resources import MAX_BYTES, expand, load_resources


def instructions(home, cwd):
    resources, notices = load_resources(home, cwd, trusted=False)
    return [found.text for found in resources.instructions], notices


def test_instructions_go_from_the_user_down_to_the_working_folder(home, repo, put):
    put(home.config / "AGENTS.md", "user")
    put(repo.parent / "AGENTS.md", "outside")
    put(repo / "AGENTS.md", "\ufeffroot\r\nrules\r\n")
    put(repo / "src/AGENTS.md", "old\rsrc")
    put(repo / "src/deep/AGENTS.md", "below")
    assert instructions(home, repo / "src") == (["user", "root\nrules", "old\nsrc"], [])


@pytest.mark.parametrize("target", ["../secret.md", ".env", ".git/config"])
def test_instructions_cannot_link_to_the_users_own_files(home, repo, put, target):
    put(repo / target, "secret")
    (repo / "AGENTS.md").symlink_to(target)
    put(repo / "CLAUDE.md", "shared")
    (repo / "src/AGENTS.md").symlink_to("../CLAUDE.md")
    texts, [notice] = instructions(home, repo / "src")
    assert texts == ["shared"]
    assert "link" in notice


def test_huge_or_odd_instructions_give_a_notice(home, repo, put):
    put(repo / "AGENTS.md", "x" * (MAX_BYTES + 5))
    os.mkfifo(repo / "src/AGENTS.md")
    put(repo / "src/deep/AGENTS.md", "text".encode("utf-16"))
    texts, notices = instructions(home, repo / "src/deep")
    assert texts == ["x" * MAX_BYTES]
    for notice, cause in zip(notices, ("128 KiB", "not a regular file", "not UTF-8"), strict=True):
        assert cause in notice


@pytest.mark.parametrize(("trusted", "winner"), [(True, "project"), (False, "user")])
def test_a_projects_resources_win_only_when_it_is_trusted(home, repo, put, trusted, winner):
    for folder, whose in {home.config: "user", repo / ".midturn": "project"}.items():
        put(folder / "SYSTEM.md", whose)
        put(folder / "skills/review/SKILL.md", f"---\ndescription: {whose}\n---\nSteps")
        put(folder / "prompts/fix.md", f"---\ndescription: Fix it\n---\n{whose} $1\n")
    resources, notices = load_resources(home, repo / "src", trusted=trusted)
    assert (resources.system_prompt, notices) == (winner, [])
    assert [(skill.name, skill.description) for skill in resources.skills] == [("review", winner)]
    assert resources.templates == (Template("fix", f"{winner} $1", "Fix it"),)


@pytest.mark.parametrize(
    "description",
    [
        "It's for: PDFs # a comment",
        '"It\'s for: PDFs"',
        "'It''s for: PDFs'",
        ">-\n  It's for:\n\n  PDFs",
        "\n  It's\n  for: PDFs",
    ],
)
def test_a_skills_front_matter_may_use_any_kind_of_yaml_text(home, repo, put, description):
    text = f"\ufeff---\nname: pdf\ndescription: {description}\nmetadata:\n  name: other\n---\n---"
    path = put(home.config / "skills/a/SKILL.md", text.replace("\n", "\r\n"))
    put(home.config / "skills/b/SKILL.md", "No front matter")
    resources, [notice] = load_resources(home, repo, trusted=False)
    [skill] = resources.skills
    assert (skill.name, skill.description, skill.path) == ("pdf", "It's for: PDFs", str(path))
    assert "b/SKILL.md is not loaded" in notice


@pytest.mark.parametrize(
    ("text", "arguments", "expected"),
    [
        ("$2|$1|$3", 'one "two words"', "two words|one|"),
        ("$1: $ARGUMENTS", r"don't $2 \1", r"don't: don't $2 \1"),
        ("Spend $100", "on tests", "Spend $100\n\non tests"),
    ],
)
def test_a_template_takes_its_arguments_as_text(text, arguments, expected):
    assert expand(Template("t", text), arguments) == expected
