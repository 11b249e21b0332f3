"""Which session a chat is in, and what it leaves behind."""

import os

import pytest

from midturn.testing import Call, Hold, Reply
from tests.support.cli import cli
from tests.support.daemons import serving
from tests.support.screen import DOWN, ENTER, ctrl, in_window
from tests.support.sessions import ask

slow = pytest.mark.slow


async def test_without_a_terminal_it_points_to_run():
    assert "midturn run PROMPT" in (await cli()).refusal


async def test_its_prompt_may_start_with_the_name_of_a_command():
    assert "needs a terminal" in (await cli("chat", "log", "the", "errors")).refusal


@slow
async def test_with_no_key_and_no_agent_it_says_what_to_set(project):
    async with in_window(cwd=project, columns=400) as window:
        assert await window.exit_code() == 2
    assert "ANTHROPIC_API_KEY" in window.text and "Traceback" not in window.text


@slow
@pytest.mark.parametrize("how", ["/quit", "exit", "hang up"])
async def test_leaving_without_a_prompt_leaves_no_session(chat, runtime, how):
    async with chat() as window:
        await window.send("/effort low")
        await window.shows("effort  low")
        assert len((await runtime.sessions()).items) == 1
        window.process.send_signal(1) if how == "hang up" else await window.send(how)
        assert await window.exit_code() == 0
    assert (await runtime.sessions()).items == []


@slow
async def test_a_note_from_elsewhere_keeps_a_session_that_got_no_prompt(chat, server):
    async with chat("--name", "a") as window:
        await cli("append", "a", "the plan")
        await window.send("/quit")
        assert await window.exit_code() == 0
    await cli("run", "--session", "a", "go")
    assert "the plan" in server.requests[0].text


@slow
async def test_what_a_killed_chat_never_used_is_not_listed_or_continued(chat, project, server):
    await cli("run", "--cwd", project, "--name", "used", "first")
    async with chat():
        assert len((await cli("sessions")).out.splitlines()) == 3
    listed = await cli("sessions")
    assert [line.split()[0] for line in listed.out.splitlines()[1:]] == ["used"]
    assert "1 unused session" in listed.err
    async with chat("--continue", "second") as window:
        await window.shows("❯ first", "❯ second")
        assert [m.text for m in (await server.request(1)).messages] == ["first", "ok", "second"]


@slow
async def test_continuing_shows_the_end_of_the_history(chat, session, server):
    for number in range(20):
        await ask(session, f"question {number}.")
    await session.close()
    async with chat("--continue", "--effort", "low") as window:
        await window.shows("the earlier messages", "❯ question 5.", "❯ question 19.", "effort  low")
        assert "question 4." not in window.text
        await window.send("more")
        request = await server.request(20)
    assert "question 0." in request.text and request.effort == "low"


@slow
async def test_the_tree_forks_new_sessions_and_coming_back(chat, server, runtime):
    async def say(text):
        server.script(answer := f"Answer {len(server.requests)}.")
        await window.send(text)
        await window.shows(answer)
        await window.ready()
        return [m.text for m in server.requests[-1].messages if m.role == "user"]

    async with chat("--name", "first", "-e", "low") as window:
        await say("apples")
        await say("pears")
        await window.send("/tree")
        await window.footer_shows("Answer 1. ← leaf")
        await window.type("pears")
        await window.until(lambda: "apples" not in window.footer)
        await window.type(DOWN, ENTER)
        await window.until(lambda: window.input == "pears")
        assert await say(" and plums") == ["apples", "pears and plums"]

        await window.type("/fork", ENTER, "/name second", ENTER)
        assert await say("figs") == ["apples", "pears and plums", "figs"]
        await window.send("/new")
        assert await say("nuts") == ["nuts"]
        assert server.requests[-1].effort == "low"
        assert not (await runtime.status("second")).owned

        await window.send("/resume")
        await window.footer_shows("second")
        await window.send("first")
        assert await say("dates") == ["apples", "pears and plums", "dates"]
        await window.send("/compact keep the fruit")
        await window.shows("was compacted")
    assert "keep the fruit" in server.requests[-1].text


@slow
async def test_leaving_a_session_of_another_process_does_not_abort_it(chat, session, server):
    write = Call("write", {"path": "a.txt", "content": "a"})
    server.script(Reply(["Half", " and half"], calls=[write], hold=(hold := Hold())), "Whole")
    await session.reconfigure(permission="ask")
    turn = await session.prompt("go")
    await hold.reached()
    async with chat("--session", session.id) as window:
        await window.shows("attached", "❯ go", "Half")
        await session.reconfigure(effort="high")
        await window.shows("set: effort medium -> high")
        await window.footer_shows("medium -> high (next request)")
        hold.release()
        await window.shows("Half and half", "Allow write a.txt?")
        await window.type(ctrl("d"), ctrl("d"))
        assert await window.exit_code() == 0
    assert "The turn goes on" in window.text
    async with chat("--session", session.id) as window:
        await window.shows("Allow write a.txt?")
        await window.send("y")
        assert (await turn.result()).text == "Whole"


@slow
async def test_when_the_owner_dies_it_carries_on_by_itself(chat, server):
    server.script(Reply(["Half", " never"], hold=Hold()), "Carried on")
    async with chat("--name", "shared") as owner:
        await owner.send("go")
        await owner.shows("Half")
        async with chat("--session", "shared") as guest:
            await guest.shows("attached", "Half")
            os.kill(owner.process.pid, 9)
            await guest.shows("The turn died with its process")
            await guest.send("again")
            await guest.shows("Carried on")
    assert server.requests[1].messages[0].text.startswith("go")


@slow
async def test_through_a_daemon_until_the_session_is_deleted(chat, server):
    async with serving() as (daemon, runtime), chat("--url", daemon.url, "-n", "far") as window:
        await window.type("/model gem/beta", ENTER, "go", ENTER)
        await window.shows("model  gem/beta", "  ok")
        await runtime.delete("far")
        assert await window.exit_code() == 2
    assert "error: " in window.text
    assert server.requests[0].api == "gemini"


@slow
async def test_going_to_a_labelled_prompt_brings_it_back(chat, session):
    await ask(session, "apples")
    await session.label((await session.entries())[1].id, "start")
    await ask(session, "pears")
    pears = (await session.entries())[-2].id
    await session.label(pears, "start")
    await session.label(pears, None)
    await session.close()
    async with chat("--continue") as window:
        await window.send("/tree start")
        await window.until(lambda: window.input == "apples")


@slow
async def test_a_change_is_confirmed_and_refused_as_on_the_command_line(chat):
    async with chat("--model", "anthro/plain") as window:
        await window.send("/set cost_limit=1 --save-default")
        await window.shows("--save-default is for the config")
        await window.send("/set cost_limit=")
        await window.shows("cost_limit is as in the settings")
        await window.send("/permission auto tools=read --save-default")
        await window.shows("Saved as the default")
        await window.footer_shows("auto · 1 tool")
        await window.send("/effort")
        await window.footer_shows("anthro/plain has no levels of effort")
