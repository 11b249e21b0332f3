"""What a Pi session file comes to: its tree, its config and the context that a model gets."""

import json

import pytest

from midturn.core.context import Context, is_config_note
from midturn.core.entries import path_to
from midturn.core.errors import InvalidInput, LimitReached
from midturn.core.messages import Image, Text, Thinking, ToolCall, Usage
from midturn.transfer.reading import MAX_LINES, read_session
from tests.support.pi import PiFile, assistant, call, result, text, user


def context(reading, leaf=None):
    path = path_to(reading.entries, leaf or reading.leaf)
    first = next((e.first_kept or e.id for e in path[::-1] if e.type == "compaction"), None)
    return Context(path[[entry.id for entry in path].index(first) :] if first else path)


def heard(file, leaf=None):
    """The last line of each message that the model gets."""
    messages = context(read_session(bytes(file)), leaf).messages
    return [m.text.rpartition("\n")[2] for m in messages if not is_config_note(m)]


@pytest.fixture
def file():
    file = PiFile()
    file.model("anthro/alpha")
    return file


def test_messages_keep_their_blocks_and_who_served_them(file):
    file.add("thinking_level_change", thinkingLevel="High")
    image = {"type": "image", "data": "aGk=", "mimeType": "image/png"}
    thought = {"type": "thinking", "thinking": "hmm", "thinkingSignature": "sig"}
    file.say({"role": "user", "content": [text("look"), image]})
    file.say(assistant(thought, call(), stopReason="toolUse"), result("seen") | {"isError": True})
    file.say(
        {"role": "user", "content": "plain"}, assistant(stopReason="error", errorMessage="400")
    )

    reading = read_session(bytes(file))
    asked, reply, answer, plain, failed = context(reading).messages
    assert asked.content == (Text("look"), Image("aGk=", "image/png"))
    assert reply.content == (Thinking("hmm"), ToolCall("c1", "read", {"path": "a.txt"}))
    assert (reply.model, reply.effort, reply.stop) == ("anthro/alpha", "high", "tool_calls")
    assert reply.usage == Usage(30, 5, 7, cost=0.25)
    assert (answer.call_id, answer.text, answer.is_error) == ("c1", "seen", True)
    assert (plain.text, failed.stop, failed.error) == ("plain", "error", "400")
    assert {entry.time for entry in reading.entries} == {1772359200.25}


def test_config_follows_the_changes_and_not_the_last_reply(file):
    file.say(user("go"))
    file.model("chat/beta")
    file.add("active_tools_change", activeToolNames=["read", "grep"])
    file.say(assistant("a reply that was already on its way", model="alpha"))

    config = read_session(bytes(file)).config
    assert (config.model, config.tools) == ("chat/beta", ("read", "grep"))


def test_system_messages_give_the_tools_and_nothing_else(file):
    def tools(*names):
        return [{"name": name} for name in names]

    system = {"role": "system", "content": "You are Pi."}
    file.say(system | {"toolsAdded": tools("read", "bash", "edit", "write")}, user("go"))
    assert read_session(bytes(file)).config.tools is None
    file.say(system | {"toolsRemoved": tools("bash", "edit", "write")}, system)
    assert read_session(bytes(file)).config.tools == ("read",)
    assert heard(file) == ["go"]


def test_each_branch_has_its_own_messages_and_config(file):
    fork = file.say(user("start"), assistant("ready"))
    file.model("chat/beta")
    left = file.say(user("left"))
    file.leaf = fork
    file.add("branch_summary", fromId=left, summary="went left")
    file.say(user("right"))

    reading = read_session(bytes(file))
    assert heard(file) == ["start", "ready", "went left", "right"]
    assert heard(file, left) == ["start", "ready", "left"]
    assert (reading.config.model, context(reading, left).config.model) == (
        "anthro/alpha",
        "chat/beta",
    )
    assert reading.entries[-2].abandoned == left


def test_a_leaf_record_moves_the_leaf(file):
    first = file.say(user("one"))
    file.say(assistant("two"))
    file.add("leaf", targetId=first)
    assert heard(file) == ["one"]
    file.add("leaf", targetId=None)
    assert heard(file) == []


def test_the_newest_compaction_stands_in_for_what_it_did_not_keep(file):
    file.say(user("oldest"))
    older = file.say(user("older"))
    kept = file.add("session_info", name="a record with no entry")
    file.say(user("kept"))
    file.add("compaction", summary="first", firstKeptEntryId=older, tokensBefore=9)
    assert heard(file) == ["first", "older", "kept"]
    file.add("compaction", summary="second", firstKeptEntryId=kept, tokensBefore=9)
    file.say(user("after"))
    assert heard(file) == ["second", "kept", "after"]
    assert context(read_session(bytes(file))).config.model == "anthro/alpha"


def test_a_compaction_keeps_nothing_of_another_branch(file):
    fork = file.say(user("start"))
    elsewhere = file.say(user("elsewhere"))
    file.leaf = fork
    file.say(user("here"))
    file.add("compaction", summary="summary", firstKeptEntryId=elsewhere)
    assert heard(file) == ["summary"]


def test_a_retained_tail_replaces_the_kept_entries_and_is_not_paid_twice(file):
    kept = file.say(user("stored"), assistant("paid"))
    tail = [user("retained"), assistant("paid")]
    file.add("compaction", summary="summary", firstKeptEntryId=kept, retainedTail=tail)
    file.say(user("after"))

    reading = read_session(bytes(file))
    assert heard(file) == ["summary", "retained", "paid", "after"]
    assert context(reading).messages[2].usage == Usage()


def test_the_newest_context_edit_of_a_message_holds(file):
    hidden, reworded = file.say(user("secret")), file.say(assistant(call()), result("long"))
    file.add("context_edit", targetId=reworded, replacement=None)
    file.add("context_edit", targetId=hidden, replacement=None)
    file.add("context_edit", targetId=reworded, replacement={"content": "short"})

    assert heard(file) == ["", "short"]
    originals = [entry.data["original"] for entry in read_session(bytes(file)).entries[-2:]]
    assert [message["content"][0]["text"] for message in originals] == ["secret", "long"]


def test_an_edit_on_another_branch_spares_the_active_one(file):
    shared = file.say(user("shared"))
    own = file.say(user("own"))
    file.add("context_edit", targetId=shared, replacement=None)
    other = file.add("context_edit", targetId=own, replacement={"content": "edited"})
    file.leaf = shared
    file.say(user("active"))

    assert heard(file) == ["shared", "active"]
    assert heard(file, other)[-1] == "edited"


def test_the_model_hears_notes_and_commands_but_no_private_data(file):
    shell = {"role": "bashExecution", "command": "make", "output": "oops", "exitCode": 2}
    file.say(shell, shell | {"command": "private", "excludeFromContext": True})
    file.add("custom", customType="counter", data={"n": 1})
    file.add("usage", kind="cache", provider="anthro", model="alpha", usage={"input": 1})
    note = file.add("custom_message", customType="hint", content="a hint", display=False)
    file.add("label", targetId=note, label="here")
    file.add("session_info", name="old")
    file.add("session_info", name=" new\nname ")

    reading = read_session(bytes(file))
    command, hint = context(reading).messages
    assert all(part in command.text for part in ("$ make", "oops", "code 2"))
    assert (hint.kind, hint.text, reading.name, reading.problems) == (
        "hint",
        "a hint",
        "new name",
        [],
    )
    assert (reading.entries[3].kind, reading.entries[3].data) == ("counter", {"n": 1})
    assert (reading.entries[-1].target, reading.entries[-1].label) == (note, "here")


def test_version_1_is_a_chain_with_its_config_in_the_header():
    file = PiFile(provider="chat", modelId="beta", thinkingLevel="low")
    file.say(user("dropped"), user("kept"))
    file.add("compaction", summary="summary", firstKeptEntryIndex=2)
    file.say({"role": "hookMessage", "customType": "hook", "content": "from a hook"})
    del file.header["version"]
    for record in file.records:
        del record["id"], record["parentId"]

    config = read_session(bytes(file)).config
    assert heard(file) == ["summary", "kept", "from a hook"]
    assert (config.model, config.effort) == ("chat/beta", "low")


@pytest.mark.parametrize(
    "save",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\n" + data.replace(b"\n", b"\n \r\n\n"),
        lambda data: data.rstrip(),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(file, save):
    file.say(user("line\u2028separator\x85é"), assistant("ok"))
    assert read_session(save(bytes(file))) == read_session(bytes(file))
    assert heard(file) == ["line\u2028separator\x85é", "ok"]


def test_half_an_emoji_does_not_cost_its_line(file):
    file.say(user("HALF"))
    line = json.dumps("\ud83d 😀 \\ud83d").encode()
    assert heard(bytes(file).replace(b'"HALF"', line)) == ["\ufffd 😀 \\ud83d"]


@pytest.mark.parametrize(
    ("damage", "why"),
    [
        (lambda line: line[:70] + b"\n", "cut short"),
        (lambda line: line[:9] + b"\n", "cut short"),
        (lambda line: b"[1, 2]\n", "not a JSON record"),
        (lambda line: line.replace(b'"message"', b'"hologram"', 1), "unknown type 'hologram'"),
        (lambda line: line.replace(b'"user"', b'"robot"'), "robot"),
        (lambda line: line.replace(b"lost", b"l\xe9st"), "UTF-8"),
        (
            lambda line: line.replace(
                b"user", b'custom","customType":"x","details":%s,"a":"' % (b"[" * 300 + b"]" * 300)
            ),
            "nested",
        ),
        (lambda line: b"[" * 100_000 + b"\n", "not a JSON record"),
    ],
)
def test_a_damaged_line_is_reported_and_costs_only_itself(file, damage, why):
    file.say(user("dropped"), user("before"))
    lost = file.say(user("lost"))
    child = file.say(user("child"))
    file.add("compaction", summary="summary", firstKeptEntryId=lost)
    lines = file.lines()
    lines[4] = damage(lines[4])

    (problem,) = read_session(b"".join(lines)).problems
    assert problem.startswith("line 5: ")
    assert why in problem
    assert heard(b"".join(lines), child) == ["dropped", "before", "child"]
    assert heard(b"".join(lines)) == ["summary", "child"]


def test_the_children_of_a_torn_line_stay_on_its_branch(file):
    fork = file.say(user("start"))
    file.say(user("other branch"))
    file.leaf = fork
    file.say(user("lost"), user("child"))
    lines = file.lines()
    lines[4] = lines[4][:-20] + b"\n"
    assert heard(b"".join(lines)) == ["start", "child"]


def test_a_record_that_was_glued_to_a_torn_one_is_saved(file):
    before = file.say(user("before"))
    file.say(user("torn é"))
    file.leaf = before
    file.say(user("glued"), user("after"))
    *start, torn, glued, after = file.lines()
    for cut in range(1, len(torn) - 1):
        data = b"".join([*start, torn[:cut], glued, after])
        assert heard(data) == ["before", "glued", "after"]
        assert [problem[:7] for problem in read_session(data).problems] == ["line 4:"]


def test_a_cut_at_any_byte_of_the_last_record_loses_that_record_alone(file):
    file.say(user("kept"), assistant("déjà vu 😀"))
    *start, last = file.lines()
    whole = read_session(b"".join(start))
    for cut in range(1, len(last) - 1):
        reading = read_session(b"".join([*start, last[:cut]]))
        assert (reading.entries, reading.leaf) == (whole.entries, whole.leaf)
        assert [problem[:7] for problem in reading.problems] == ["line 4:"]


def test_repeated_ids_and_loops_still_give_a_tree(file):
    first = file.say(user("one"))
    file.add("message", id=first, message=user("again"))
    file.add("message", id="loop", parentId="loop", message=user("two"))
    file.add("label", targetId="gone", label="x")

    assert heard(file) == ["one", "two"]
    assert [problem[:6] for problem in read_session(bytes(file)).problems] == [
        "line 4",
        "line 5",
        "line 6",
    ]


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (b"", "not a session file: it is empty"),
        (b'{"type":"session","version":"3"}\n', "Expected `int`, got `str` - at .*version"),
        (b'{"type":"user","uuid":"1"}\n', "not a session file"),
        ('{"type":"session"}\n'.encode("utf-16"), "UTF-8"),
        (b'{"type":"session","version":4}\n', "version 4"),
    ],
)
def test_a_file_of_another_kind_is_refused(data, why):
    with pytest.raises(InvalidInput, match=why):
        read_session(data)


def test_too_many_lines_are_refused_before_any_is_read():
    with pytest.raises(LimitReached, match="1,000,000 lines"):
        read_session(b"x\n" * (MAX_LINES + 1))
