"""Switches that are known to go wrong elsewhere, through the whole of a session."""

import midturn
from midturn.testing import Call, Hold, Reply
from tests.support.sessions import LS, WRITE, ask, held_turn, stored_events


async def test_thinking_that_a_compaction_voids_is_left_out_with_one_notice(session, server):
    server.configure(prefix_binding=True)
    await session.set_policy(keep_tokens=100)
    server.script(Reply("long " * 200, "first"), Reply("short", "second"), "THE SUMMARY")
    for _ in range(2):
        await ask(session)
    await session.compact()
    for _ in range(2):
        await ask(session)
    last = server.requests[-1]
    assert "short" in last.text and "second" not in last.text and not last.dropped
    notices = await stored_events(session, "notice")
    assert [notice.code for notice in notices].count("thinking_left_out") == 1


async def test_a_model_that_sees_gets_the_image_and_word_of_the_change(session, server):
    await session.reconfigure(model="chat/plain")
    await (await session.prompt("look", images=[midturn.Image("aGk=", "image/png")])).result()
    await session.reconfigure(model="gem/alpha")
    await ask(session)
    blind, seeing = server.requests
    assert (len(blind.images), len(seeing.images)) == (0, 1)
    assert "The model changed" in seeing.text


async def test_a_switch_while_a_tool_runs_is_pending_and_then_whole(session, server):
    running = Hold()

    async def slow():
        await running.wait()

    session.add_tool(midturn.tool(slow, safe=True))
    server.script(Reply(calls=[Call("slow")]))
    turn = await session.prompt("go")
    await running.reached()
    await session.reconfigure(model="responses/beta", effort="low")
    [pending] = (await session.status()).pending
    assert pending.values == {"model": "responses/beta", "effort": "low"}
    running.release()
    await turn.result()
    assert [(each.api, each.model, each.effort) for each in server.requests] == [
        ("anthropic", "alpha", "medium"),
        ("openai-responses", "beta", "low"),
    ]


async def test_a_model_that_ignores_read_only_changes_nothing(session, server, project):
    calls = [WRITE, Call("bash", {"command": "touch b.txt"}), LS]
    turn, hold = await held_turn(session, server, calls=calls)
    await session.reconfigure(permission="read-only", tools=["write", "bash"])
    hold.release()
    await turn.result()
    written, ran, listed = (result.text.lower() for result in server.requests[-1].results)
    assert "read-only" in written and "read-only" in ran and "switched off" in listed
    assert list(project.iterdir()) == []


async def test_files_as_people_save_them_give_the_clean_request(home, server, tmp_path):
    (project := tmp_path / "mon projet é").mkdir()
    defaults = '[defaults]\nmodel = "chat/alpha"\neffort = "high"\n'
    files = {
        home / "settings.toml": defaults + server.settings(),
        project / "AGENTS.md": "Be brief.\nBe kind.\n",
        project / "été 1.txt": "one\ntwo\n",
    }

    async def run():
        server.script(Reply(calls=[Call("read", {"path": "été 1.txt"}, id="call_1")]))
        async with midturn.open() as runtime:
            await ask(await runtime.create(project))
        last = server.requests[-1]
        return last.model, last.effort, last.system, last.text.rstrip()

    for path, text in files.items():
        path.write_text(text)
    clean = await run()
    assert "Be kind." in clean[2] and "two" in clean[3]
    for path, text in files.items():
        text = text.rstrip().replace('effort = "high"', 'effort = "High"')
        path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert await run() == clean
