"""The real `midturn acp`, driven by ACP's official client, which checks every frame's shape."""

import asyncio
import base64
import html
import io
import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from midturn.testing import Call, Failure, Hold, Reply
from midturn.testing.script import PATIENCE, Progress
from tests.support.cli import PROGRAM, real
from tests.support.daemons import serving
from tests.support.scripted_acp import scripted_agent
from tests.support.sessions import until

pytestmark = pytest.mark.slow
MCP_SERVER = str(Path(__file__).parents[2] / "tools" / "mcp_server.py")


class Client:
    """An editor with one session."""

    def __init__(self):
        self.updates, self.questions, self._progress = [], asyncio.Queue(), Progress()

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)
        self._progress.notify()

    async def request_permission(self, session_id, tool_call, options, **_):
        await self.questions.put((tool_call, answer := asyncio.Future()))
        chosen = {option.kind: option.option_id for option in options}.get(await answer)
        outcome = (
            {"outcome": "selected", "optionId": chosen} if chosen else {"outcome": "cancelled"}
        )
        return {"outcome": outcome}

    async def new(self, project, **more):
        opened = await self.agent.new_session(str(project), **{"mcp_servers": [], **more})
        self.id, self.opened = opened.session_id, opened
        return opened

    def prompt(self, text, *more):
        blocks = [{"type": "text", "text": text}, *more]
        return asyncio.create_task(self.agent.prompt(self.id, blocks))

    async def set(self, key, value):
        return by_id(await self.agent.set_config_option(key, self.id, value))

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message"):
        return "".join(update.content.text for update in self.of(f"{kind}_chunk"))

    def pushed(self, key):
        return by_id([self.opened, *self.of("config_option_update")][-1])[key]

    async def sees(self, condition):
        await self._progress.until(condition, PATIENCE, "an update")


def png(data):
    return {"type": "image", "data": data, "mimeType": "image/png"}


def by_id(answer):
    return {option.id: option for option in answer.config_options}


@pytest.fixture
def editor(home, caplog):
    import acp

    @asynccontextmanager
    async def start(*flags):
        client, command = Client(), (*PROGRAM, "acp", "--model", "anthro/alpha", *flags)
        how = {"env": dict(os.environ), "transport_kwargs": {"stderr": asyncio.subprocess.PIPE}}
        async with acp.spawn_agent_process(client, *command, **how) as (agent, child):
            client.agent = agent
            assert (await agent.initialize(1)).agent_capabilities.load_session
            yield client
            child.stdin.close()
            assert (await child.wait(), await child.stderr.read()) == (0, b"")

    yield start
    assert [r.message for r in caplog.get_records("call") if r.levelname == "ERROR"] == []


async def test_a_turn_is_streamed_with_its_approvals_calls_and_diffs(editor, server, project):
    (file := project / "a.txt").write_text("one\n-- two\n")
    edit = Call("edit", {"path": "a.txt", "old_text": "-- two", "new_text": "++ b/2"}, id="same")
    run = Call("bash", {"command": "echo '```' > b.txt"}, id="same")
    server.script(Reply(["Edi", "ting"], thinking="Hmm", calls=[edit]), Reply(calls=[run]), "Done")
    async with editor() as client:
        await client.new(project)
        turn = client.prompt("Fix it")
        asked, answer = await client.questions.get()
        (diff,) = asked.content
        assert (diff.path, diff.old_text, diff.new_text) == (
            str(file),
            "one\n-- two\n",
            "one\n++ b/2\n",
        )
        answer.set_result("allow_once")
        asked, answer = await client.questions.get()
        assert asked.content[0].content.text == "````\necho '```' > b.txt\n````"
        answer.set_result("reject_once")
        ended = await turn
    assert ended.stop_reason == "end_turn"
    assert (file.read_text(), (project / "b.txt").exists()) == ("one\n++ b/2\n", False)
    assert (client.text(), client.text("agent_thought")) == ("EditingDone", "Hmm")
    assert client.of("user_message_chunk") == []
    first, second = client.of("tool_call")
    assert (first.kind, first.locations[0].path, second.kind) == ("edit", str(file), "execute")
    last = {update.tool_call_id: update for update in client.of("tool_call_update")}
    assert [update.status for update in last.values()] == ["completed", "failed"]
    assert last[first.tool_call_id].content == [diff]
    assert client.of("usage_update")[-1].size == 200_000
    assert client.of("session_info_update")[-1].title == "Fix it"


async def test_options_change_a_running_turn_and_changes_from_elsewhere_are_pushed(
    editor, server, project, add_settings
):
    import acp

    async with scripted_agent() as other:
        add_settings(other.settings())
        async with editor() as client:
            options = by_id(await client.new(project))
            assert [(id, each.category, each.current_value) for id, each in options.items()] == [
                ("agent", None, "native"),
                ("model", "model", "anthro/alpha"),
                ("effort", "thought_level", "medium"),
                ("permission", "mode", "ask"),
            ]
            assert [choice.value for choice in options["agent"].options] == ["native", "mine"]
            server.script(Reply("Looking", calls=[Call("ls")], hold=(hold := Hold())), "Done")
            turn = client.prompt("Look around")
            await hold.reached()
            options = await client.set("model", "gem/beta")
            assert options["model"].description == "From the next request; anthro/alpha until then"
            assert [choice.value for choice in options["effort"].options] == [
                "low",
                "medium",
                "high",
            ]
            with pytest.raises(acp.RequestError, match="did you mean high"):
                await client.set("effort", "hihg")

            assert (await real("set", client.id, "effort=low")).code == 0
            await client.sees(lambda: client.pushed("effort").current_value == "low")

            options = await client.set("agent", "mine")
            assert options["agent"].description == "Deferred to the next turn; native until then"
            assert [choice.value for choice in options["model"].options] == ["a", "b", "c"]
            hold.release()
            await turn
            assert "agent mine: deferred, next turn" in client.text()
            assert (server.requests[1].model, server.requests[1].effort) == ("beta", "low")
            assert client.pushed("agent").description is None
            await client.agent.set_session_mode(client.id, "read-only")
            await client.prompt("And you?")
    assert "Look around" in other.prompts[0]["text"]
    assert other.prompts[0]["mode"] == "plan"


async def test_a_prompt_steers_a_running_turn_and_a_cancel_ends_one(editor, server, project):
    import acp

    async with editor() as client:
        await client.new(project)
        server.script(Reply("Looking", calls=[Call("ls")], hold=(hold := Hold())), "Done")
        first = client.prompt("Look")
        await hold.reached()
        second = client.prompt("Only at the tests")
        await client.prompt("/status")  # answered in order, so the steering is stored
        hold.release()
        assert [(await each).stop_reason for each in (first, second)] == ["end_turn"] * 2
        assert len(server.requests) == 2
        assert "Only at the tests" in server.requests[1].text

        server.script(Reply("One.", hold=(hold := Hold())), "Two.")
        first = client.prompt("Count")
        await hold.reached()
        second = client.prompt("Go on")
        await client.prompt("/status")
        hold.release()
        await asyncio.gather(first, second)
        assert client.text().endswith("\n\n\n\nTwo.")  # the status's own gap, and a paragraph's

        server.script(Reply(calls=[Call("write", {"path": "no", "content": ""})]))
        turn = client.prompt("Write")
        _, answer = await client.questions.get()
        await client.agent.cancel(client.id)
        answer.set_result(None)
        assert (await turn).stop_reason == "cancelled"
        assert not (project / "no").exists()

        server.script(Failure.invalid(message="no good"), Reply("Cut", stop="length"))
        with pytest.raises(acp.RequestError, match="no good"):
            await client.prompt("Fail")
        assert (await client.prompt("Again")).stop_reason == "max_tokens"

        server.respond = lambda request: Reply("Never ends", hold=Hold())
        turn = client.prompt("Wait")
        await asyncio.sleep(0)  # sent, and cancelled at once
        await client.agent.cancel(client.id)
        assert (await turn).stop_reason == "cancelled"
        turn = client.prompt("Wait again")
        await client.sees(lambda: "Never ends" in client.text())
        await client.agent.close_session(client.id)
        assert (await turn).stop_reason == "cancelled"


async def test_sessions_are_listed_loaded_with_their_history_and_resumed_without(
    editor, server, project, tmp_path
):
    import acp

    server.script(Reply("Writing", calls=[Call("write", {"path": "a", "content": "1\n"})]), "Done")
    async with editor("--permission", "workspace") as client:
        await client.new(project)  # one that stays empty
        await client.new(project)
        await client.prompt("Make a file")
        await client.set("model", "chat/beta")
    id = client.id
    async with editor() as client:
        listed = (await client.agent.list_sessions(cwd=str(project))).sessions
        assert [(each.session_id, each.title) for each in listed] == [(id, "Make a file")]
        with pytest.raises(acp.RequestError, match="works in"):
            await client.agent.load_session(str(tmp_path), id, [])
        await client.agent.resume_session(id, str(project))
        assert client.text() == ""
        loaded = by_id(await client.agent.load_session(str(project), id, []))
        await client.sees(lambda: client.text() == "WritingDone")
        assert client.text("user_message") == "Make a file"
        (diff,) = client.of("tool_call_update")[0].content
        assert (diff.old_text, diff.new_text) == (None, "1\n")
        assert loaded["permission"].current_value == "workspace"
        client.id = id
        await client.prompt("Go on")
        assert client.text() == "WritingDoneok"
    assert server.requests[-1].model == "beta"
    assert "Make a file" in server.requests[-1].text


async def test_an_editor_shares_a_session_that_another_process_owns(
    editor, server, project, runtime
):
    session = await runtime.create(project, name="shared", model="anthro/alpha")
    server.script(Reply(calls=[Call("write", {"path": "a", "content": ""})]), "Done")
    async with editor() as client:
        await client.agent.resume_session("shared", str(project))
        turn = await session.prompt("From the terminal")
        _, answer = await client.questions.get()
        answer.set_result("allow_once")
        await turn.result()
        await client.sees(lambda: client.text() == "Done")
        assert client.text("user_message") == "From the terminal"
    assert (project / "a").exists()
    assert (await session.status()).owned


async def test_commands_images_files_and_tool_servers_reach_the_model(
    editor, server, project, home
):
    import acp
    from acp.schema import McpServerStdio
    from PIL import Image

    (home / "prompts").mkdir()
    (home / "prompts" / "review.md").write_text("Review $ARGUMENTS closely")
    Image.new("RGB", (4, 4)).save(picture := io.BytesIO(), "png")
    servers = [
        McpServerStdio(name="sums", command=sys.executable, args=[MCP_SERVER], env=[]),
        McpServerStdio(name="gone", command="/nonexistent", args=[], env=[]),
    ]
    async with editor() as client:
        await client.new(project, mcp_servers=servers)
        await client.prompt("/effort high")
        assert "the tool server gone is left out" in client.text()
        assert "effort high: applied, next request" in client.text()
        names = [c.name for c in client.of("available_commands_update")[0].available_commands]
        assert {"model", "compact", "review"} <= set(names)
        await client.prompt("/review the parser")
        assert server.requests[0].messages[-1].text == "Review the parser closely"
        await client.prompt(
            "/tmp is full: ",
            png(base64.b64encode(picture.getvalue()).decode()),
            {"type": "resource", "resource": {"uri": "file:///notes.md", "text": "unsaved words"}},
            {"type": "resource_link", "name": "b.py", "uri": "file:///b.py"},
        )
        with pytest.raises(acp.RequestError, match="image of the prompt"):
            await client.prompt("See", png("AAAA"))
    (_, request) = server.requests
    assert (request.effort, len(request.images)) == ("high", 1)
    assert all(words in request.text for words in ("/tmp is full", "unsaved words", "file:///b.py"))
    assert any(name.endswith("add") for name in request.tools)


async def test_through_a_daemon_a_turn_outlives_the_editor(editor, server, project):
    server.script(Reply(["Still ", "here"], hold=(hold := Hold())))
    async with serving() as (daemon, runtime):
        async with editor("--url", daemon.url) as client:
            await client.new(project)
            turn = client.prompt("Work on")
            await client.sees(lambda: client.text() == "Still ")
        with pytest.raises(ConnectionError):
            await turn
        hold.release()
        assert (await until(await runtime.resume(client.id), "turn_end")).outcome == "done"


async def test_what_midturn_quotes_is_not_read_as_markdown(editor, server, project):
    said = "rm *.o *.a __x__ snake_case `id` ![i](http://127.0.0.1/i) <b>c</b> &amp; ~~d~~ a\\.b"
    server.script(Reply("Working", hold=(hold := Hold())))
    async with editor() as client:
        await client.new(project)
        turn = client.prompt("Go")
        await hold.reached()
        steering = client.prompt(said)
        await client.prompt("/status")  # answered after the steering is stored
        await client.agent.cancel(client.id)
        await asyncio.gather(turn, steering)
        await client.sees(lambda: "not sent" in client.text())
    shown = MarkdownIt().enable("strikethrough").render(client.text())
    assert f"<p>not sent: {html.escape(said)}</p>" in shown


async def test_a_prompt_that_was_not_sent_hides_no_later_one(editor, server, project, runtime):
    server.script(Reply("Working", hold=(hold := Hold())))
    async with editor() as client:
        await client.new(project)
        turn = client.prompt("Go")
        await hold.reached()
        steering = client.prompt("Again")
        await client.prompt("/status")
        await client.agent.cancel(client.id)
        await asyncio.gather(turn, steering)
        await (await (await runtime.resume(client.id)).prompt("Again")).result()
        await client.sees(lambda: client.text().endswith("ok"))
    assert client.text("user_message") == "Again"
