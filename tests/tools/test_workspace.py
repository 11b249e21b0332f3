import os

import pytest


@pytest.mark.parametrize(
    ("path", "reach"),
    [
        ("src/new/file.py", "edit"),
        (".gitignore", "edit"),
        (".github/workflows/ci.yml", "edit"),
        ("../neighbour", "beyond"),
        ("../my projé2/file", "beyond"),
        ("missing/../../neighbour", "beyond"),
        (".midturn/settings.toml", "beyond"),
        ("deep/.Claude/settings.json", "beyond"),
        (".mcp.json", "beyond"),
        ("opencode.json", "beyond"),
        (".git/hooks/pre-commit", "beyond"),
        ("vendor/.git", "beyond"),
        ("~/.ssh/authorized_keys", "secret"),
        ("~/midturn/settings.toml", "secret"),
        ("~/midturn/skills/a/SKILL.md", "secret"),
    ],
)
def test_a_write_reaches_as_far_as_its_path(bench, path, reach):
    action = bench.workspace.writing(path)
    assert action.reach == reach
    assert bool(action.why) == (reach != "edit")


def test_reads_are_free_except_of_secrets(bench_at, tmp_path):
    workspace = bench_at(tmp_path, secrets=(".env",)).workspace
    free = ["/etc/hosts", "/proc/cpuinfo", "~/midturn/skills/a/SKILL.md", "~/.sshx", "a\0b"]
    secret = ["~/midturn/token", "~/midturn/skills/../token", "~/.aws/config", ".env"]
    secret += ["/proc/self/environ", f"/proc/{os.getpid()}/task/{os.getpid()}/environ"]
    secret += [f"/proc/self/root{workspace.home.token}", "~/.codex/auth.json"]
    assert {workspace.reading(path).reach for path in free} == {"read"}
    assert {workspace.reading(path).reach for path in secret} == {"secret"}


def test_a_symlink_is_judged_by_where_it_leads_even_if_nothing_is_there(bench):
    (bench.root / "token").symlink_to(bench.home.token)
    (bench.root / "out").symlink_to("../elsewhere")
    assert bench.workspace.reading("token").reach == "secret"
    (bench.root / "loop").symlink_to("loop")
    assert bench.workspace.reading("loop/../token").reach == "secret"
    action = bench.workspace.writing("out/file")
    assert (action.reach, action.path) == ("beyond", str(bench.root.parent / "elsewhere/file"))


def test_config_is_protected_where_it_really_is(bench):
    bench.repository()
    bench.git("config", "core.hooksPath", "tools/hooks")
    bench.git("config", "include.path", "../shared.gitconfig")
    (bench.root / ".claude").symlink_to("dotfiles")
    for path in ("tools/hooks/pre-commit", "shared.gitconfig", "dotfiles/settings.json"):
        assert bench.workspace.writing(path).reach == "beyond"
    assert bench.workspace.writing("tools/build.py").reach == "edit"


def test_the_home_folder_as_a_workspace_keeps_its_secrets(bench, bench_at):
    workspace = bench_at(bench.user).workspace
    reaches = [workspace.writing(path).reach for path in ("notes", ".bashrc", ".ssh/config")]
    assert reaches == ["edit", "beyond", "secret"]


def test_more_folders_can_count_as_the_workspace(bench_at, tmp_path):
    workspace = bench_at(tmp_path / "a", writable=("../b",)).workspace
    assert workspace.writing("../b/file").reach == "edit"
    assert workspace.writing("../b/.midturn/file").reach == "beyond"


def test_a_git_planted_in_the_workspace_is_not_run(bench):
    bench.repository()
    bench.put(".venv/bin/git", f"#!/bin/sh\n: > '{bench.root}/ran'\n").chmod(0o755)
    bench.environ["PATH"] = f"{bench.root}/.venv/bin:{bench.environ['PATH']}"
    assert bench.workspace.writing("file").reach == "edit"
    assert not (bench.root / "ran").exists()


def test_closing_removes_the_scratch_folder(bench):
    locked = bench.workspace.scratch_folder("tmp") / "locked"
    bench.put(locked / "file")
    locked.chmod(0o500)
    bench.workspace.close()
    assert not bench.workspace.scratch.exists()
