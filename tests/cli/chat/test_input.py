"""What can be typed: several lines, files, commands, and what completes them."""

import stat

import pytest
from PIL import Image

from tests.support.screen import DOWN, ENTER, ESC, TAB, UP, ctrl, pasted

pytestmark = pytest.mark.slow


async def test_several_lines_a_paste_and_the_history_of_an_earlier_chat(chat, server, home):
    async with chat() as window:
        await window.type("one", ctrl("j"), "two\\", ENTER, pasted("three\r\nfoür"), ENTER)
        await window.shows("  ok")
        await window.ready()
        await window.type(ctrl("d"))
        assert await window.exit_code() == 0
    async with chat(env={"EDITOR": "sed -i s/two/2/"}) as window:
        await window.type("draft")
        await window.shows("draft")
        await window.type(UP)
        await window.until(lambda: window.input.endswith("foür"))
        await window.type(ctrl("c"))
        await window.ready()
        await window.type(ctrl("r"))
        await window.shows("history:")
        await window.type("thr")
        await window.shows("history: thr", "three")
        await window.type(ENTER, ctrl("g"))
        await window.until(lambda: window.input.startswith("one\n  2"))
        await window.type(ENTER)
        await window.shows("  ok")
    sent = [request.text.split("\n") for request in server.requests]
    assert sent == [["one", "two", "three", "foür"], ["one", "2", "three", "foür"]]
    assert stat.S_IMODE((home / "history").stat().st_mode) == 0o600


async def test_files_complete_and_are_attached(chat, server, project):
    (project / "src").mkdir()
    (project / "src/my nötes.txt").write_bytes(b"\xef\xbb\xbfthe secret\r\nword")
    (project / ".gitignore").write_text("*.log")
    (project / "nötes.log").touch()
    (project / "broken.png").write_bytes(b"\x89PNG no")
    Image.new("RGB", (8, 8)).save(project / "shot.png")
    async with chat() as window:
        await window.type("See @nöt")
        await window.footer_shows("src/my nötes.txt")
        assert "nötes.log" not in window.footer
        await window.type(TAB, "and @shot.png, says @nobody", ENTER)
        await window.shows("attached src/my nötes.txt, 1 image", "  ok")
        await window.send("And @broken.png")
        await window.shows("error:", "not an image")
        assert window.input == "And @broken.png"
    [request] = server.requests
    assert "\nthe secret\nword\n" in request.text and len(request.images) == 1
    assert "the secret" not in window.text


async def test_a_command_of_the_users_reaches_the_model_and_esc_ends_one(chat, server):
    async with chat() as window:
        await window.send("!echo $((6 * 7))")
        await window.shows("│ 42")
        await window.send("!sleep 600")
        await window.until(lambda: "sleep 600" in window.text and "600" not in window.input)
        await window.type(ESC)
        await window.shows("Stopped: sleep 600")
        await window.send("why?")
        await window.shows("  ok")
    assert "42" in server.requests[0].text
    assert window.text.count("│ 42") == 1
    async with chat("--continue") as window:
        await window.shows("● ! echo $((6 * 7))\n  │ 42")


async def test_changes_complete_from_discovery(chat, server, add_settings):
    add_settings('[presets.careful]\npermission = "read-only"')
    async with chat() as window:
        await window.type("/mo", TAB)
        await window.until(lambda: window.input == "/model")
        await window.type(ENTER)
        await window.footer_shows("current · 200k context")
        await window.type("gem/b")
        await window.until(lambda: window.footer.startswith("  gem/beta"))
        await window.type(DOWN, ENTER)
        await window.shows("model  gem/beta")
        for typed, offered in [("/effort", "  low"), ("/agent", "native"), ("/preset", "careful")]:
            await window.send(typed)
            await window.footer_shows(offered)
            assert "xhigh" not in window.footer
            await window.type(ctrl("c"))
        for typed, told in [
            ("/effort MAX", "max (runs as high)"),
            ("/tools read grep", "read,grep"),
            ("/preset careful", "permission  read-only"),
            ("/model chat/alpha --dry-run", "nothing was changed"),
            ("/model gem/", "error: unknown model"),
            ("/modle", "did you mean model"),
            ("/status", "idle · turn 0"),
            ("/help", "Shift-Tab"),
            ("go", "  ok"),
        ]:
            await window.send(typed)
            await window.shows(told)
    [request] = server.requests
    assert (request.model, request.effort, request.tools) == ("beta", "high", ["read", "grep"])


async def test_reload_brings_templates_and_extension_commands(chat, server, home):
    async with chat() as window:
        for folder, name, text in [
            ("prompts", "review.md", "Review $1 closely"),
            ("extensions", "x.py", "def setup(api):\n    api.add_command('shout', str.upper)"),
        ]:
            (home / folder).mkdir()
            (home / folder / name).write_text(text)
        await window.send("/reload")
        await window.shows("read again")
        await window.send("/shout quietly")
        await window.shows("QUIETLY")
        await window.type("/rev", TAB)
        await window.until(lambda: window.input == "/review")
        await window.send("a.py")
        await window.shows("  ok")
    assert server.requests[0].text.strip() == "Review a.py closely"
