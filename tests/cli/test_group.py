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
        ("set effort=high a", "give a session, then KEY=VALUE"),
        ("run -m sonnet hi", "add --agent claude or --agent codex"),
        ("run -m gpt-5.5 hi", "add --agent claude or --agent codex"),
        ("run -m claude:sonnet hi", "use --agent claude --model sonnet"),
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


async def test_help_is_also_a_command():
    assert (await cli("help")).out == (await cli("--help")).out
    assert (await cli("help", "mcp", "add")).out.startswith("Usage: midturn mcp add")


def redirected(how):
    return ("/bin/sh", "-c", f'exec "$@" {how}', "sh", *PROGRAM)


@pytest.mark.slow
@pytest.mark.parametrize(("how", "out"), [("<&-", "ok\n"), (">&-", ""), ("2>&-", "ok\n")])
async def test_a_closed_standard_stream_is_as_good_as_an_empty_one(how, out):
    ran = await real("run", "hi", program=redirected(how))
    assert (ran.code, ran.out) == (0, out)


@pytest.mark.slow
async def test_output_that_cannot_be_written_gets_one_line():
    ran = await real("agents", program=redirected(">/dev/full"))
    assert (ran.code, ran.err) == (1, "error: [Errno 28] No space left on device\n")


@pytest.mark.slow
async def test_ctrl_c_in_the_middle_of_an_import_is_quiet():
    script = """if True:
        import signal, sys
        from midturn.cli import main
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def interrupt(event, details):
            if event == "import" and details[0] == "asyncio.sslproto" and not sent:
                sent.append(True)
                signal.raise_signal(signal.SIGINT)
        sent = []
        sys.addaudithook(interrupt)
        main()
    """
    ran = await real("doctor", program=(sys.executable, "-c", script))
    assert (ran.code, ran.err) == (130, "")
