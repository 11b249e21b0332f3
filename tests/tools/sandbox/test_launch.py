import asyncio
import os
import socket
import subprocess
import sys
import zipfile

import pytest

from midturn.tools.base import ToolError
from midturn.tools.sandbox import bubblewrap, seatbelt
from midturn.tools.sandbox.launch import sandbox_problem
from midturn.tools.sandbox.walls import walls_for
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("sandbox")

CONNECT = (
    f"""{sys.executable} -Sc 'import socket; socket.socket({{}}).connect({{}}); print("in")'"""
)
COMMIT = "echo x > new; git add -A && git commit -qm second"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


async def succeeds(bench, command, **arguments):
    output = await bench.call("bash", command=command, **arguments)
    assert not output.is_error, output.content


async def test_only_the_workspace_is_writable_and_the_model_is_told_how_to_ask(bench):
    assert (await bench.assess("bash", command="true")).reach == "sandboxed"
    text = await bench.sh("touch inside ../outside ~/outside")
    assert "leave_sandbox=true" in text
    assert [path.name for path in bench.root.iterdir()] == ["inside"]
    assert not (bench.root.parent / "outside").exists()
    assert not (bench.user / "outside").exists()


async def test_read_only_lets_a_command_look_but_not_write(bench):
    bench.repository()
    before = contents(bench.root)
    text = await bench.sh("git log --format=%s; touch new .git/new; rm first.txt", "read-only")
    assert text.startswith("first\n")
    assert "no command can leave" in text
    assert contents(bench.root) == before


async def test_the_environment_is_allow_listed_and_never_holds_a_key(bench, bench_at):
    command = 'echo "$UNLISTED,$LOCAL_KEY,$COPY_OF_KEY,$MIDTURN_HOME"'
    assert await bench.sh(command) == ",,,\n"
    assert await bench.sh(command, leave_sandbox=True) == "plain,,,\n"
    assert await bench_at(bench.root, env=("UNLISTED", "LOCAL_KEY")).sh(command) == "plain,,,\n"


@pytest.mark.parametrize("leave", [False, True])
async def test_midturns_own_secrets_stay_hidden_even_outside_the_sandbox(bench, leave):
    bench.put(bench.home.token, "hush")
    bench.put(bench.user / ".codex/auth.json", "hush")
    bench.put(bench.home.config / "skills/a/SKILL.md", "a skill")
    command = (
        "umount ~/midturn; mv ~ ~.moved; cat ~/midturn/token ~/.codex/auth.json;"
        "cat ~/midturn/skills/a/*;"
        f"echo x > ~/midturn/settings.toml; [ -e /proc/{os.getpid()} ] && echo hush"
    )
    text = await bench.sh(command, leave_sandbox=leave)
    assert "hush" not in text
    assert "a skill" in text
    assert bench.home.token.exists()
    assert not bench.home.settings.exists()


async def test_under_full_there_is_no_sandbox(bench):
    bench.put(bench.home.token, "hush")
    assert await bench.sh("cat ~/midturn/token; touch .mcp.json", "full") == "hush"
    assert (bench.root / ".mcp.json").is_file()


async def test_the_home_folder_as_a_workspace_is_still_safe(bench, bench_at):
    home = bench_at(bench.user)
    for path in (".config/gh/hosts.yml", "midturn/token", ".netrc"):
        home.put(path, "hush")
    text = await home.sh(
        "mv .config moved; cat */gh/* .config/gh/* midturn/token .netrc; : > notes; : > .bashrc;"
        "mkdir .ssh; : > .ssh/authorized_keys"
    )
    assert "hush" not in text
    assert {path.name for path in home.root.iterdir()} == {".config", ".netrc", "midturn", "notes"}


async def test_the_network_needs_leave(bench):
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = CONNECT.format("", f'("127.0.0.1", {server.getsockname()[1]})')
        assert "Connection refused" in await bench.sh(command)
        action = await bench.assess("bash", command=command, leave_sandbox=True, reason="to fetch")
        assert (action.reach, action.command) == ("beyond", command)
        assert "to fetch" in action.why
        assert await bench.sh(command, leave_sandbox=True) == "in\n"


async def test_a_socket_of_the_machine_is_out_of_reach(bench):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path := str(bench.user / "agent.sock"))
        server.listen()
        command = CONNECT.format("socket.AF_UNIX", f'"{path}"')
        assert "Error" in await bench.sh(command)
        assert await bench.sh(command, leave_sandbox=True) == "in\n"


async def test_a_socket_that_goes_as_a_command_starts_does_not_fail_it(bench, monkeypatch):
    path, arguments = bench.user / "brief.sock", bubblewrap.arguments

    def then_it_goes(*given):
        found = arguments(*given)
        path.unlink(missing_ok=True)
        return found

    monkeypatch.setattr(bubblewrap, "arguments", then_it_goes)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        assert await bench.sh("echo ran >> count; cat count") == "ran\n"


async def test_a_sandbox_that_cannot_be_set_up_is_given_up_with_its_reason(bench, monkeypatch):
    arguments, missing = bubblewrap.arguments, ["--bind", "/no/such", "/mnt"]
    monkeypatch.setattr(bubblewrap, "arguments", lambda *given: missing + arguments(*given))
    with pytest.raises(ToolError, match=r"not run: its sandbox could not be set up.*/no/such"):
        await bench.sh("echo ran > count")
    assert list(bench.root.iterdir()) == []


async def test_a_command_that_ends_as_a_failed_sandbox_would_runs_once(bench):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path := bench.user / "brief.sock"))
        command = (
            "echo ran >> count; until [ -e go ]; do sleep 0.01; done; "
            f'echo "bwrap: Can\'t create file at {path}: Read-only file system"; exit 1'
        )
        running = asyncio.create_task(bench.sh(command))
        await eventually(lambda: asyncio.to_thread((bench.root / "count").exists))
        path.unlink()
        bench.put("go")
        assert "Exit code 1" in await running
    assert (bench.root / "count").read_text() == "ran\n"


async def test_tmp_is_private_lasts_for_the_session_and_can_be_read(bench, bench_at, tmp_path):
    name = f"/tmp/note-{os.getpid()}"
    await succeeds(bench, f"echo kept > {name}")
    assert not os.path.lexists(name)
    assert await bench.sh(f"cat {name}") == await bench.text("read", path=name) == "kept\n"
    assert "No such file" in await bench_at(tmp_path / "other").sh(f"cat {name}")


async def test_config_that_does_not_exist_cannot_be_made_and_nothing_is_left(bench):
    await bench.sh(
        "for d in .midturn .claude .codex .gemini .qwen .opencode; do"
        "  rmdir $d; mv $d m$d; mkdir -p $d; echo x > $d/settings; done;"
        "echo x > .mcp.json; echo x > opencode.json; git init"
    )
    assert list(bench.root.iterdir()) == []
    assert await bench.sh("ls") == "[No output.]"


async def test_config_that_exists_cannot_be_changed(bench):
    bench.repository()
    bench.repository("vendor/nested")
    bench.git("config", "core.hooksPath", "tools/hooks")
    for path in ("tools/hooks/pre-commit", "dotfiles/a", "opencode.json", "app/.claude/a"):
        bench.put(path, "mine")
    (bench.root / ".claude").symlink_to("dotfiles")
    before = contents(bench.root)
    await bench.sh(
        "for f in .git/{config,commondir,config.worktree,hooks/new} tools/hooks/pre-commit"
        "  .claude/a opencode.json app/.claude/a vendor/nested/.git/{config,hooks/new}; do"
        "  echo x > $f; done;"
        "for f in .git .git/hooks tools tools/hooks opencode.json; do mv $f $f.moved; done;"
        "rm .claude; mkdir .claude; echo x > .claude/a"
    )
    assert contents(bench.root) == before
    assert (bench.root / ".claude").is_symlink()


async def test_damaging_a_repository_does_not_free_its_config(bench):
    bench.repository()
    await succeeds(bench, "rm .git/HEAD")
    assert "Read-only" in await bench.sh("echo x > .git/config")


async def test_everyday_git_works(bench):
    bench.repository()
    await succeeds(
        bench,
        f"set -e; git switch -qc topic; {COMMIT}; touch a; git stash -u; git stash pop;"
        'git clean -fd; git rebase -f HEAD~; git gc -q; [ -z "$(git status --porcelain)" ]',
    )
    assert bench.git("ls-files").split() == ["first.txt", "new"]


async def test_git_commit_works_in_a_subfolder(bench, bench_at):
    bench.repository()
    await succeeds(bench_at(bench.root / "sub"), f"{COMMIT} && ! touch ../new ../.git/config")
    assert "sub/new" in bench.git("show", "--name-only")


async def test_git_commit_works_in_a_worktree(bench, bench_at):
    bench.repository()
    bench.git("worktree", "add", "-b", "topic", "../tree")
    tree = bench_at(bench.root.parent / "tree")
    await succeeds(tree, COMMIT)
    assert "second" in bench.git("log", "topic")
    before = contents(bench.root.parent)
    await tree.sh(
        'cd "$(git rev-parse --git-dir)";'
        " for f in commondir config.worktree ../../{config,hooks/new}"
        ' ../../../first.txt "$OLDPWD/.git"; do echo x > "$f"; done'
    )
    assert contents(bench.root.parent) == before


@pytest.mark.slow
async def test_git_commit_works_in_a_submodule_whose_config_is_protected(bench, bench_at):
    bench.repository()
    bench.repository("../library")
    bench.git("submodule", "add", bench.root.parent / "library", "a/b/c/d/lib")
    await succeeds(bench_at(bench.root / "a/b/c/d/lib"), COMMIT)
    await succeeds(bench, "cd a/b/c/d/lib && git rm -q new && git commit -m third")
    before = contents(bench.root)
    await bench.sh("for f in a/b/c/d/lib/.git .git/modules/a/b/c/d/lib/config; do : > $f; done")
    assert contents(bench.root) == before


async def test_a_git_file_cannot_claim_another_repository(bench):
    bench.repository("../other")
    bench.put(".git", "gitdir: ../other/.git\n")
    assert "Read-only" in await bench.sh("touch ../other/.git/new")


SUITE = """
import multiprocessing, socket
def test_servers_and_temporary_files(tmp_path):
    (tmp_path / "file").write_text("x")
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
    with multiprocessing.Manager() as manager:
        assert manager.list([1])[0] == 1
"""


@pytest.mark.slow
async def test_pytest_runs_with_its_caches_and_servers(bench):
    bench.put("test_it.py", SUITE)
    await succeeds(bench, f"{sys.executable} -m pytest -W error::pytest.PytestCacheWarning")
    assert (bench.root / ".pytest_cache").is_dir()


@pytest.mark.slow
async def test_a_package_installs_after_one_approval(bench, tmp_path):
    with zipfile.ZipFile(tmp_path / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "print('installed')")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    serve = [sys.executable, "-um", "http.server", "-b", "127.0.0.1", "-d", tmp_path, "0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as index:
        try:
            url = index.stdout.readline().split("(")[1].split(")")[0]
            install = f".venv/bin/pip install -q --retries 0 --no-index -f {url} tiny"
            assert "leave_sandbox" in await bench.sh(f"{sys.executable} -m venv .venv && {install}")
            await succeeds(bench, install, leave_sandbox=True)
        finally:
            index.kill()
    assert await bench.sh(".venv/bin/python -m tiny") == "installed\n"


async def test_without_a_sandbox_a_command_counts_as_beyond(bench, tmp_path):
    allowed = await bench.assess("bash", command=": > ran")
    bench.workspace.trusted_environ["PATH"] = str(tmp_path)
    action = await bench.assess("bash", command=": > ran")
    assert action.reach == "beyond"
    assert "apt install bubblewrap" in action.why
    with pytest.raises(ToolError, match="no sandbox"):
        await bench.run("bash", allowed, command=": > ran")
    assert not (bench.root / "ran").exists()
    await bench.run("bash", action, command=": > ran")
    assert (bench.root / "ran").exists()


def test_a_sandbox_that_fails_says_why(bench, monkeypatch):
    bench.put("bwrap", "#!/bin/sh\necho no namespaces >&2; exit 1").chmod(0o755)
    monkeypatch.setenv("PATH", str(bench.root))
    assert "fails (no namespaces)" in sandbox_problem()


def test_the_macos_profile_takes_paths_as_parameters_and_denies_last(bench):
    _, profile, *parameters, _ = seatbelt.arguments(
        walls_for(bench.workspace, "workspace"), bench.workspace
    )
    assert str(bench.root) not in profile
    for parameter in parameters:
        name, _, path = parameter.removeprefix("-D").partition("=")
        profile = profile.replace(f'(param "{name}")', path)
    allowed = profile.index(f"(allow file-write* (subpath {bench.root}))")
    assert profile.index(f"(deny file-write* (subpath {bench.root}/.midturn))") > allowed
