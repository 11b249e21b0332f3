import pytest

from midturn.core.entries import MessageEntry
from midturn.core.messages import UserMessage, content_of
from tests.support.cli import cli

pytestmark = pytest.mark.usefixtures("in_project")


async def entry_saying(text):
    entries = (await cli("log", "a", "--json")).json
    return next(e["id"] for e in entries if repr(text) in str(e.get("message")))


@pytest.mark.slow
async def test_log_draws_branches_changes_labels_and_who_served(server):
    server.script("one", "two", "three")
    await cli("run", "--name", "a", "--model", "anthro/alpha", "first")
    await cli("run", "--continue", "--model", "gem/beta", "second")
    await cli("navigate", "a", (await entry_saying("one"))[:8])
    await cli("label", "a", reply := await entry_saying("two"), "tried")
    await cli("run", "--continue", "third")
    assert [line[9:] for line in (await cli("log", "a")).out.splitlines()] == [
        "● create  anthro/alpha · medium · ask",
        "● user  first",
        "● anthro/alpha · medium  one",
        "├─○ set  model anthro/alpha -> gem/beta",
        "│ ○ user  second",
        "│ ○ gem/beta · medium  two [tried]",
        f"● label  {reply[:8]} tried",
        "● user  third",
        "● anthro/alpha · medium  three ← leaf",
    ]
    assert "second" not in server.requests[2].text
    for how in ([], ["--json"]):
        active = (await cli("log", "a", "--branch", *how)).out
        assert ("third" in active, "second" in active) == (True, False)


@pytest.mark.slow
async def test_log_holds_a_long_and_deeply_branched_tree_to_80_columns(runtime, project):
    entries, parent = [], None
    for number in range(3000):  # the first child of each entry goes on, and the second does not
        said = UserMessage(content_of(f"{number} {'漢字' * 40}"))
        entries += [MessageEntry(said, parent=parent), MessageEntry(said, parent=parent)]
        parent = entries[-2].id
    await runtime.restore(str(project), entries, entries[1].id, name="a")
    lines = (await cli("log", "a")).out.splitlines()
    assert {line[:8] for line in lines} >= {entry.id[:8] for entry in entries}
    assert max(len(line) + line.count("漢") + line.count("字") for line in lines) == 80
    assert len((await cli("log", "a", "--json")).json) == len(lines)
