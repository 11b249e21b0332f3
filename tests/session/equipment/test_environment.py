import midturn
from midturn.testing import Call, Reply
from tests.support.sessions import ask, results


async def test_a_store_inside_the_workspace_is_out_of_the_tools_reach(home, project, server):
    server.script(
        Reply(calls=[Call("write", {"path": "my.db", "content": ""})]),
        Reply(calls=[Call("read", {"path": "my.db-wal"})]),
        Reply(calls=[Call("bash", {"command": "grep -c confidential my.db*; : > my.db-wal"})]),
    )
    async with midturn.open(store=str(project / "my.db")) as runtime:
        session = await runtime.create(project, model="chat/alpha", permission="auto")
        await ask(session, "confidential")
        written, read, command = await results(session)
        assert (project / "my.db-wal").stat().st_size > 0
    assert written.text.startswith("Refused") and read.text.startswith("Refused")
    assert not any(line[-1] in "123456789" for line in command.text.splitlines() if "my.db" in line)
