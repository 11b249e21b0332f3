"""Help, slips, shared options, and what a command imports."""

import sys

import pytest

from midturn.cli.group import COMMANDS
from tests.support.cli import PROGRAM, cli, real

pytestmark = pytest.mark.usefixtures("in_project")


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMANDS)
async def test_each_command_has_help_that_fits_80_columns(name):
    ran = await cli(name, "--help")
    assert ran.out.startswith(f"Usage: midturn {name}")
    assert max(map(len, ran.out.splitlines())) <= 80


async def test_an_unknown_command_gets_its_near_match():
    assert "did you mean status" in (await cli("stauts")).refusal
    assert "midturn run" in (await cli("fix the bug")).refusal
    assert "--continue" in (await cli("resume")).refusal


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--resume", "--continue"),
        ("-a codex run hi", "options go after the command"),
        ("set a --model x", "write model=VALUE"),
        ("set a effort high", "effort=VALUE"),
        ("abort", "midturn sessions"),
        ("log", "no session in"),
    ],
)
async def test_a_common_slip_is_told_the_right_way(words, said):
    assert said in (await cli(*words.split())).refusal


async def test_shared_options_may_stand_before_the_command(tmp_path):
    store = tmp_path / "other.db"
    await cli("--store", store, "run", "--name", "a", "hi")
    assert [each["name"] for each in (await cli(f"--store={store}", "--json", "sessions")).json]
    assert "no process has" in (await cli("--store", store, "mcp", "remove", "a", "b")).err
    assert (await cli("--json", "sessions")).json == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "unneeded"),
    [
        (["--help"], {"asyncio", "msgspec"}),
        (["status", "a"], {"aiohttp", "markdown_it", "PIL", "tomlkit"}),
        (["set", "a", "effort=low"], {"aiohttp", "markdown_it", "PIL", "tomlkit"}),
        (["run", "hi"], {"markdown_it", "prompt_toolkit", "PIL", "tomlkit", "mcp"}),
    ],
)
async def test_a_command_imports_nothing_heavy_that_it_does_not_need(arguments, unneeded):
    await cli("run", "--name", "a", "hi")
    ran = await real(*arguments, program=(sys.executable, "-X", "importtime", *PROGRAM[1:]))
    imported = {line.rpartition("|")[2].strip() for line in ran.err.splitlines()}
    assert (ran.code, "click" in imported, imported & unneeded) == (0, True, set())
