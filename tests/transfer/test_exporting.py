"""JSONL comes back as it went, and Markdown keeps each text in its place."""

import re
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace

import midturn
from midturn.core import entries as e
from midturn.core import messages as m
from midturn.core.config import EFFORTS, Config, Source, diff
from midturn.core.permission import PERMISSIONS
from midturn.runtime import transfer
from midturn.runtime.local import LocalRuntime
from midturn.testing import Call, Hold, Reply
from midturn.transfer.markdown import heading, to_markdown
from midturn.transfer.reading import read_session
from midturn.transfer.writing import first_line, last_line, to_jsonl
from tests.support.sessions import ask

SEEDED = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


def maybe(values):
    return st.none() | values


def several(values):
    return st.lists(values, max_size=3).map(tuple)


TEXT = st.text(
    st.characters(exclude_categories=["Cs"]) | st.sampled_from("\n\u2028\x9b\\"), max_size=8
)
NAME = st.text("ab/é.:-", min_size=1, max_size=5)
SCALAR = st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | TEXT
OBJECT = st.dictionaries(TEXT, SCALAR | st.lists(SCALAR, max_size=2), max_size=2)
COUNT, EFFORT = st.integers(0, 10**12), maybe(st.sampled_from(EFFORTS))
USAGE = st.builds(m.Usage, *[COUNT] * 5, st.floats(0, 1e6))
CONTENT = several(st.builds(m.Text, TEXT) | st.builds(m.Image, TEXT, NAME))
BLOCK = (
    st.builds(m.Text, TEXT)
    | st.builds(m.Thinking, TEXT)
    | st.builds(m.ToolCall, TEXT, TEXT, OBJECT, maybe(TEXT))
)
AGENT = st.sampled_from(["native", "claude", "mine"])
MESSAGE = st.one_of(
    st.builds(m.UserMessage, CONTENT),
    st.builds(
        m.AssistantMessage,
        several(BLOCK),
        AGENT,
        maybe(NAME),
        EFFORT,
        st.from_type(m.Stop),
        USAGE,
        maybe(TEXT),
    ),
    st.builds(
        m.ToolResult, TEXT, TEXT, CONTENT, st.booleans(), maybe(OBJECT), maybe(USAGE), st.booleans()
    ),
    st.builds(m.CustomMessage, CONTENT, NAME, maybe(OBJECT)),
)
TOOLS = maybe(st.lists(NAME, max_size=3, unique=True).map(tuple))
CONFIG = st.builds(Config, AGENT, maybe(NAME), EFFORT, st.sampled_from(PERMISSIONS), TOOLS)


def entry_after(path, ids):
    config = next((each.config for each in path[::-1] if each.type == "config"), None)
    above = st.sampled_from([None, *(each.id for each in path)])
    anywhere = st.sampled_from([None, *ids])

    def change(new, source, revision):
        return e.ConfigEntry(new, diff(config or new, new), source, revision)

    return st.one_of(
        st.builds(e.MessageEntry, MESSAGE),
        st.builds(change, CONFIG, st.from_type(Source), COUNT),
        st.builds(
            e.CompactionEntry, TEXT, above, st.just(config or Config()), COUNT, USAGE, maybe(OBJECT)
        ),
        st.builds(e.BranchSummaryEntry, TEXT, anywhere, USAGE, maybe(OBJECT)),
        st.builds(e.CustomEntry, NAME | st.just("midturn.config"), SCALAR | OBJECT),
        *([st.builds(e.LabelEntry, st.sampled_from(ids), maybe(NAME))] if ids else []),
    )


def status(leaf=None, name=None):
    return SimpleNamespace(id="s1", name=name, cwd="/work", leaf=leaf, created=0.0, updated=1.0)


@pytest.mark.parametrize("examples", [15, pytest.param(150, marks=pytest.mark.slow)])
def test_any_tree_comes_back_as_it_went(examples):
    @settings(SEEDED, max_examples=examples)
    @given(st.data())
    def check(data):
        entries, ids = [], []
        for number in range(data.draw(st.integers(0, 10))):
            parent = data.draw(st.sampled_from([*ids[::-1], None]))
            entry = data.draw(entry_after(e.path_to(entries, parent), list(ids)))
            time = data.draw(st.floats(0, 4e9))
            entries.append(replace(entry, id=f"e{number}", parent=parent, time=time))
            ids.append(entries[-1].id)
        leaf, name = data.draw(st.sampled_from([None, *ids])), data.draw(maybe(NAME))

        text = first_line(status(leaf)) + to_jsonl(entries) + last_line(status(leaf, name))
        reading = read_session(text.encode())
        assert (reading.entries, reading.leaf, reading.name) == (entries, leaf, name)
        assert (reading.cwd, reading.problems) == ("/work", [])
        assert len(text.splitlines()) == text.count("\n")

    check()


async def test_a_real_session_comes_back_but_for_its_signatures(server, runtime, project, tmp_path):
    session = await runtime.create(project, model="anthro/alpha")
    server.script(Reply("looking", thinking="hmm", calls=[Call("ls")]))
    await ask(session)
    fork = (await session.status()).leaf
    await session.reconfigure(model="gem/beta", effort="low", tools=["read"])
    await ask(session)
    await session.compact()
    await session.navigate(fork, summarize=True)
    await session.label(fork, "here")
    await session.annotate("counter", [1])
    await session.navigate(fork)

    (path := tmp_path / "out.jsonl").write_text(await midturn.export_session(runtime, session.id))
    old, new = await session.status(), (await midturn.import_session(runtime, path)).status

    def unsigned(entry):
        if entry.type == "message" and entry.message.role == "assistant":
            content = tuple(replace(block, opaque=None) for block in entry.message.content)
            entry = replace(
                entry, message=replace(entry.message, content=content, origin=None, prefix=None)
            )
        return replace(entry, seq=0)

    imported = [replace(entry, seq=0) for entry in (await runtime.entries(new.id)).items]
    assert imported == [unsigned(entry) for entry in await session.entries()]
    assert (new.leaf, new.config, new.title) == (old.leaf, old.config, old.title)
    assert sum(new.usage.values(), m.Usage()) == sum(old.usage.values(), m.Usage())


async def test_exporting_a_running_session_changes_nothing(server, runtime, session):
    server.script(Reply("under way", hold=(hold := Hold())))
    turn = await session.prompt("the question")
    await hold.reached()
    before = await session.status()
    assert "> the question" in await midturn.export_session(runtime, session.id, "markdown")
    assert await session.status() == before
    hold.release()
    assert (await turn.result()).text == "under way"


@pytest.mark.parametrize("format", transfer.FORMATS)
async def test_an_export_has_each_message_once_over_many_pages(
    runtime, session, monkeypatch, format
):
    monkeypatch.setattr(transfer, "PAGE", 2)
    for number in range(5):
        await session.append(f"note-{number}")
    text = await midturn.export_session(runtime, session.id, format)
    assert re.findall(r"note-(\d)", text) == list("01234")


@pytest.mark.parametrize(
    ("read", "how"), [("entries", midturn.export_session), ("events", LocalRuntime.history)]
)
async def test_a_session_that_is_deleted_as_it_is_read_is_not_given_in_part(
    runtime, session, monkeypatch, read, how
):
    real = getattr(runtime.store, read)

    async def too_late(*arguments, **options):
        await runtime.delete(session.id)
        return await real(*arguments, **options)

    monkeypatch.setattr(runtime.store, read, too_late)
    with pytest.raises(midturn.NotFound):
        await how(runtime, session.id)


PIECES = [
    "```",
    "````",
    "~~~",
    "`",
    "\n",
    "\r",
    "\r\n",
    "    ",
    "# x",
    "===",
    "> ",
    "- ",
    "\\",
    "x",
]
PIECES += ["</blockquote>", "<!--", "<script>", "![a](b)", "[a]: b", "\x1b[2J", "\x9b", "\u2028"]


@settings(SEEDED, max_examples=40)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join))
@example("```\n# x")
@example("x\r# x")
@example("</blockquote><h1>")
def test_no_text_leaves_its_block_in_markdown(hostile):
    def outline(text):
        name, content = f"a{text}", (m.Text(text),)
        blocks = (m.Thinking(name), m.Text(text), m.ToolCall("1", name, {text: text}, text))
        branch = [
            e.ConfigEntry(Config(model=name, options={name: text or "a"})),
            e.MessageEntry(m.UserMessage((*content, m.Image("", name)))),
            e.MessageEntry(m.AssistantMessage(blocks, name, name, stop="error", error=name)),
            e.MessageEntry(m.ToolResult("1", name, content)),
            e.MessageEntry(m.CustomMessage(content, name)),
            e.CompactionEntry(text, None, Config()),
            e.BranchSummaryEntry(text, None),
            e.LabelEntry("1", name),
        ]
        markdown, found = heading(status(name=name)) + to_markdown(branch), {}
        tokens = MarkdownIt().parse(markdown, found)
        kinds = {each.type for token in tokens for each in [token, *(token.children or ())]}
        assert not kinds & {"html_block", "html_inline", "image"}
        assert not found.get("references")
        assert not set(markdown) & set("\x1b\x9b\r")
        top = (token for token in tokens if token.level == 0 and token.nesting >= 0)
        return ["text" if token.tag in ("code", "blockquote") else token.tag for token in top]

    assert outline(hostile) == outline("harmless")
