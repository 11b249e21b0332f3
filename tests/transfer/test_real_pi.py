"""The real Pi resumes what midturn writes, and midturn what Pi writes."""

import pytest

import midturn
from midturn.testing import Call, Reply
from tests.support.claude import RIG
from tests.support.pi import PiFile, assistant, run_pi, user
from tests.support.sessions import ask

pytestmark = pytest.mark.slow


@pytest.fixture
def pi(server, project, tmp_path):
    (project / "a.txt").write_text("the contents")
    path = tmp_path / "session.jsonl"
    return path, lambda *more: run_pi(server, tmp_path / "pi", project, "--session", path, *more)


def said(request):
    """Without the boundaries between messages, which each program draws in its own way."""
    parts = []
    for message in request.messages:
        if message.role != "system":
            parts += (message.text, *(f"{c.name} {c.arguments}" for c in message.calls))
            parts += (result.text for result in message.results)
    lines = (line for part in parts for line in part.splitlines())
    return [line for line in lines if line and "session-change" not in line]


@pytest.mark.parametrize("model", ["chat/beta", "anthro/beta"])
async def test_pi_resumes_the_active_branch(server, runtime, session, pi, model):
    path, run = pi
    server.script(Reply("reading", thinking="hmm", calls=[Call("read", {"path": "a.txt"})]), "read")
    await ask(session, "first")
    await session.append("a note")
    await session.reconfigure(model=model, effort="low")
    await ask(session, "second")
    fork = (await session.status()).leaf
    await session.reconfigure(model="chat/alpha", effort="high")
    await ask(session, "abandoned")
    await session.navigate(fork)
    path.write_text(await midturn.export_session(runtime, session.id))

    await ask(session, "third")
    server.script("from Pi")
    assert (await run("-p", "third")).strip() == "from Pi"
    ours, theirs = server.requests[-2:]
    assert said(theirs) == said(ours)
    assert "the contents" in theirs.results[0].text
    assert "abandoned" not in theirs.text
    assert (theirs.api, theirs.model, theirs.effort) == (ours.api, "beta", "low")

    back = await midturn.import_session(runtime, path)
    await ask(await runtime.resume(back.status.id), "fourth")
    assert (back.problems, said(server.requests[-1])) == ([], [*said(ours), "from Pi", "fourth"])


async def test_pi_resumes_after_a_compaction(server, runtime, session, pi):
    path, run = pi
    await session.set_policy(keep_tokens=60)
    await ask(session, "forgotten " * 50)
    await ask(session, "padding " * 50)
    await ask(session, "kept " * 20)
    server.script("the summary")
    await session.compact()
    path.write_text(await midturn.export_session(runtime, session.id))

    await run("-p", "next")
    text = server.requests[-1].text
    assert "forgotten" not in text
    assert text.index("the summary") < text.index("kept") < text.index("next")


async def test_a_session_that_pi_wrote_goes_on_as_it_would_in_pi(server, runtime, project, pi):
    path, run = pi
    server.script(Reply("reading", thinking="hmm", calls=[Call("read", {"path": "a.txt"})]), "read")
    await run("--model", "anthro/beta", "--thinking", "high", "-p", "first é")
    imported = await midturn.import_session(runtime, path)
    reported = sum(request.usage.output for request in server.requests)

    await run("-p", "second")
    await ask(await runtime.resume(imported.status.id), "second")
    theirs, ours = server.requests[-2:]
    assert (imported.problems, imported.notices, imported.status.cwd) == ([], [], str(project))
    assert said(ours) == said(theirs)
    assert (ours.api, ours.model, ours.effort) == ("anthropic", "beta", "high")
    assert imported.status.usage["native:anthro/beta"].output == reported > 0


async def test_context_edits_come_to_what_pi_makes_of_them(server, runtime, project, pi):
    (path, run), file = pi, PiFile(project)
    file.model("chat/alpha")
    hidden, reworded = file.say(user("hidden")), file.say(user("question"), assistant("long"))
    file.add("context_edit", targetId=hidden, replacement=None)
    file.add("context_edit", targetId=reworded, replacement={"content": "short"})
    path.write_bytes(bytes(file))

    await ask(await runtime.resume((await midturn.import_session(runtime, path)).status.id), "next")
    await run("-p", "next")
    assert [said(request) for request in server.requests] == [["question", "short", "next"]] * 2


async def test_an_imported_session_goes_on_in_claude_code(
    server, add_settings, runtime, project, tmp_path
):
    add_settings(RIG.settings(server, tmp_path / "claude"))
    file = PiFile(project)
    file.model("elsewhere/gone")
    file.say(user("the old question"), assistant("the old answer"))
    session = await runtime.resume(
        (await midturn.import_session(runtime, file.save(tmp_path))).status.id
    )
    await session.reconfigure(agent="claude")

    assert (await ask(session, "next")).agent == "claude"
    assert all(
        words in server.requests[-1].text for words in ("the old question", "the old answer")
    )
