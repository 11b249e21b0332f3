"""Talking, steering and switching, in a real terminal."""

import re

import pytest

from midturn.testing import Call, Failure, Fault, Hold, Reply, Usage
from tests.support.screen import ENTER, ESC, ctrl

pytestmark = pytest.mark.slow


async def test_a_switch_in_the_middle_of_a_turn(chat, server, project):
    (project / "a.py").write_text("one\ntwo\nthree\n")
    edit = Call("edit", {"path": "a.py", "old_text": "two", "new_text": "deux"})
    server.script(
        Reply(["I will **edit**", " it."], calls=[edit], hold=(hold := Hold())),
        Reply("Done.", thinking="Let me check.", usage=Usage(input=82_000)),
    )
    async with chat("-p", "workspace") as window:
        await window.send("Translate it")
        await window.shows("I will edit")
        await window.send("/model gem/beta")
        await window.footer_shows("anthro/alpha -> gem/beta (next request) · medium · workspace")
        await window.shows("model  gem/beta  applied, next request")
        hold.release()
        await window.shows("2 -two", "2 +deux", "── now gem/beta · medium", "Done.")
        await window.footer_shows("gem/beta · medium · workspace · 41% context")
        thinking = window.screen.buffer[window.rows.index("  Let me check.")][2]
    assert [(r.api, r.model) for r in server.requests] == [
        ("anthropic", "alpha"),
        ("gemini", "beta"),
    ]
    assert thinking.blink  # dim
    assert "->" not in window.text  # a change of its own is told once, by its receipt
    assert window.text.count("I will edit") == 1


async def test_enter_steers_a_key_queues_and_esc_gives_both_back(chat, server):
    server.script(
        Reply("First", calls=[Call("ls")], hold=(first := Hold())),
        "Second",
        Reply(["Third", " never"], hold=Hold()),
    )
    async with chat() as window:
        await window.send("begin")
        await window.shows("First")
        await window.type("afterwards", ESC, ENTER, "sooner", ENTER)
        await window.shows("↳ follow-up: afterwards", "↳ steering: sooner")
        first.release()
        await window.shows("Third")
        await window.type("one", ENTER, "two", ctrl("q"), "draft")
        await window.shows("↳ follow-up: two")
        await window.type(ESC)
        await window.shows("Aborted.")
        await window.until(lambda: window.input.split() == ["one", "two", "draft"])
    assert [request.messages[-1].text for request in server.requests] == [
        "begin",
        "sooner",
        "afterwards",
    ]
    assert "Third" in window.text


async def test_keys_cycle_the_model_and_the_effort(chat, server):
    async with chat("--models", "anthro/alpha,chat/beta,gem/beta") as window:
        await window.type(ctrl("p"), ctrl("p"), ESC, "p", ctrl("t"), "go", ENTER)
        await window.shows("  ok", "model  gem/beta", "effort  high")
    assert [(r.api, r.model, r.effort) for r in server.requests] == [
        ("openai-chat", "beta", "high")
    ]


async def test_retries_fallbacks_and_failures_are_told(chat, server):
    cut = Reply(["A false start", " and more"], fault=Fault.cut())
    server.script(cut, Failure.quota(), "Rescued", Failure.auth())
    async with chat("--fallback", "gem/beta") as window:
        await window.send("go")
        await window.shows("retry 1:", "fallback: model anthro/alpha -> gem/beta", "Rescued")
        await window.footer_shows("gem/beta")
        await window.ready()
        await window.send("again")
        await window.shows("error:", "/model or /agent")
    assert "A false start" not in window.text


async def test_output_is_folded_until_a_key_unfolds_it(chat, server):
    server.script(Reply(calls=[Call("bash", {"command": "seq 101 130"})]), "Counted")
    async with chat("-p", "full") as window:
        await window.send("count")
        await window.shows("● $ seq 101 130", "26 earlier lines", "│ 130", "Counted")
        assert "│ 115" not in window.text
        await window.type(ctrl("o"))
        await window.shows("│ 101", "│ 115")


async def test_a_long_reply_is_in_the_scrollback_once_and_in_order(chat, server):
    parts = [f"Paragraph w{n}.\n\n" for n in range(60)]
    parts += ["```python\n", *(f"w{n} = 1\n" for n in range(60, 200)), "```\n\nThe end."]
    server.script(Reply(parts, delay=0.002))
    async with chat(rows=12) as window:
        await window.send("go")
        await window.shows("The end.")
        await window.ready()
    assert re.findall(r"\bw(\d+)", window.text) == [str(n) for n in range(200)]


async def test_control_sequences_and_markup_are_shown_and_not_obeyed(chat, server, project):
    title = "\x1b]0;taken\x07"
    (project / "a.txt").write_text(f"in a file {title}\n")
    text = f"{title} [red]x[/red] [a](http://x/{title}) <http://x/%1b]0;taken%07> List<int> &#27;"
    calls = [Call("read", {"path": "a.txt"}), Call("bash", {"command": f"echo '{title}\r[b]'"})]
    server.script(Reply(text, thinking=f"hmm {title}", calls=calls))
    async with chat("--name", "[bold]mine", columns=120) as window:
        await window.send("go")
        await window.shows("Allow $ echo", r"echo '\x1b]0;taken\x07\r[b]'")
        await window.type(ctrl("c"))
        await window.shows(r"in a file \x1b]0;taken\x07", "Aborted.")
    for shown in (r"hmm \x1b]0;taken", "[red]x[/red]", "List<int> &#27;", "[bold]mine"):
        assert shown in window.text
    assert b"\x1b]" not in window.raw and b"\x07" not in window.raw


async def test_no_colour_a_narrow_window_and_a_resize(chat, server):
    words = " ".join(["word"] * 15)
    server.script(Reply([f"# Title\n\n`code` {words}", "."], hold=(hold := Hold())), words)
    async with chat(columns=40, env={"NO_COLOR": "1"}) as window:
        await window.send("go")
        await window.shows("code word")
        await window.send("/set model=gem/beta effort=high")
        await window.footer_shows("alpha -> beta (next request)\nmedium -> high (next request)")
        hold.release()
        await window.ready()
        assert window.text.count("word") == 15
        window.resize(100, 30)
        await window.shows("─" * 99)
        await window.send("again")
        await window.shows(words)
    assert not re.search(rb"\x1b\[(\d+;)*(3|4|9|10)\d(;\d+)*m", window.raw)
