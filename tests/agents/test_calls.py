"""A call reads the same to the user on every real outside agent as on the native one."""

import pytest

from tests.support import acp, claude, codex
from tests.support.driver import Driver
from tests.support.sessions import results

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("rig", [claude.RIG, codex.RIG, *acp.RIGS], ids=lambda rig: rig.name)
async def test_titles_diffs_outputs_and_denials(rig, server, project, tmp_path, add_settings):
    (file := project / "a.txt").write_text("".join(f"line {n}\n" for n in range(1, 31)))
    async with Driver(rig, server, project, tmp_path / "agent-home", add_settings) as driver:
        session = await driver.start(permission="ask")

        async def result_of(call, *, allow=True):
            driver.allow = allow
            await driver.call(call)
            return (await results(session))[-1]

        def title():
            return driver.seen("tool_start")[-1].summary

        def asked():
            return driver.seen("approval_requested")[-1].action

        await result_of(rig.read(file))
        assert title() == (f"cat {file}" if rig is codex.RIG else "read a.txt")

        diff = (await result_of(rig.edit(file, "line 20", "twenty"))).details["diff"]
        assert (title(), asked().diff) == ("edit a.txt", diff)
        lines = "19,3" if rig is codex.RIG else "17,7"
        assert diff.startswith(f"--- a/a.txt\n+++ b/a.txt\n@@ -{lines} +{lines} @@\n")
        assert " line 19\n-line 20\n+twenty\n line 21\n" in diff

        await result_of(rig.write(file, "anew\n"))
        assert title() == "write a.txt"
        assert asked().diff.endswith("-line 30\n+anew\n")

        ran = await result_of(rig.run("touch made; echo said"))
        assert (ran.text.strip(), ran.is_error) == ("said", False)

        failed = await result_of(rig.run("ls missing"))
        complaint = "ls: cannot access 'missing': No such file or directory"
        assert failed.is_error
        assert failed.text in (f"{complaint}\n\n[Exit code 2.]", f"Exit code 2\n{complaint}")

        for call in (rig.run("touch denied"), rig.write(project / "denied", "x")):
            denied = await result_of(call, allow=False)
            assert (denied.text, denied.is_error) == ("The user denied it.", True)
