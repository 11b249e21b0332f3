"""Answering approvals, and never by accident."""

import pytest

from midturn.testing import Call, Hold, Reply
from tests.support.screen import ENTER, ESC, SHIFT_TAB

pytestmark = pytest.mark.slow


def write(name):
    return Call("write", {"path": name, "content": f"text of {name}\n"})


def run(command):
    return Reply(calls=[Call("bash", {"command": command})])


async def test_allowing_denying_with_a_reason_and_allowing_a_prefix(chat, server, project):
    edits = [Reply(calls=[write(name)]) for name in ("a.txt", "b.txt")]
    server.script(*edits, run("touch c.txt"), run("touch d.txt"), "Finished")
    async with chat() as window:
        await window.send("go")
        await window.shows("1 +text of a.txt", "Allow write a.txt?")
        assert not (project / "a.txt").exists()
        await window.send("y")
        await window.shows("Allow write b.txt?")
        await window.send("n keep it in a.txt")
        await window.shows("always, for `touch`")
        await window.send("a")
        await window.shows("Finished")
    assert sorted(path.name for path in project.glob("*.txt")) == ["a.txt", "c.txt", "d.txt"]
    assert "keep it in a.txt" in server.requests[2].results[-1].text
    assert window.text.count("+text of a.txt") == 1


async def test_what_was_being_typed_answers_nothing(chat, server, project, runtime):
    server.script(Reply("Look", calls=[write("a.txt")], hold=(hold := Hold())), "Finished")
    async with chat("--name", "work") as window:
        await window.type("go", ENTER, "y")
        await window.shows("Look")
        hold.release()
        await window.shows("Allow write a.txt?")
        await window.type(ENTER)
        await window.footer_shows("That answered nothing.")
        await window.send("yes and also this")
        await window.shows("↳ steering: yes and also this")

        session = await runtime.resume("work")
        [waiting] = (await session.status()).approvals
        await session.approve(waiting.id, False)
        await window.shows("denied elsewhere", "Finished")
    assert "Allow write" not in window.text
    assert not (project / "a.txt").exists()


async def test_stepping_to_a_narrower_permission_releases_nothing(chat, server, project):
    server.script(Reply(calls=[write("a.txt")]), "Refused", Reply(calls=[write("b.txt")]), "Wrote")
    async with chat() as window:
        await window.send("go")
        await window.shows("Allow write a.txt?")
        for stop in ("[workspace]", "[auto]"):
            await window.type(SHIFT_TAB)
            await window.footer_shows(stop)
        await window.type(SHIFT_TAB)
        await window.shows("permission  read-only  applied", "denied by the permission", "Refused")
        assert not (project / "a.txt").exists()

        await window.type(SHIFT_TAB, SHIFT_TAB)
        await window.footer_shows("[workspace]")
        assert "full" not in window.footer
        await window.type(ESC)
        await window.until(lambda: window.footer.startswith("anthro/alpha · medium · read-only"))
        await window.type(SHIFT_TAB, SHIFT_TAB, ENTER, "again", ENTER)
        await window.shows("Wrote")
    assert (project / "b.txt").exists()
    assert window.text.count("◆ permission") == 2


async def test_approving_a_plan_applies_its_preset(chat, server, add_settings):
    add_settings('[presets.build]\nmodel = "chat/beta"\npermission = "workspace"')
    plan = Call("propose_plan", {"plan": "## Steps\n\n1. Read\n2. **Write**"})
    server.script(Reply(calls=[plan]), "Building")
    async with chat("-p", "read-only", "--after-plan", "build") as window:
        await window.send("plan it")
        await window.shows("│ Steps", "2. Write", "applies the preset build", "Allow the plan?")
        await window.send("yes")
        await window.shows("Building")
        await window.footer_shows("chat/beta · medium · workspace")
    assert server.requests[1].model == "beta"
