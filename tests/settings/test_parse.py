import os

import pytest

from midturn.core.errors import InvalidInput
from midturn.settings.layers import load_settings
from midturn.settings.schema import Settings

CLEAN = """\
[defaults]
effort = "high"
permission = "read-only"
fallback = [
  "local/Beta",
]

[providers.local]
api = "openai-chat"

[providers.local.models."alpha.1"]
efforts = ["off", "low"]

[agents.mine]
modes = { ask = "Default" }

[mcp.docs]
safe = ["Search"]
"""


def test_without_a_file_the_defaults_hold_and_nothing_is_written(home, repo):
    loaded = load_settings(home, repo)
    assert (loaded.settings, loaded.notices, loaded.trusted) == (Settings(), [], False)
    assert not home.config.exists()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.rstrip(),
        CLEAN.replace("high", "HIGH").replace("read-only", "Read-Only").replace("off", "Off"),
        CLEAN.replace("ask", "Ask"),
    ],
    ids=["bom", "crlf", "no-final-newline", "value-case", "mode-case"],
)
def test_a_file_as_people_save_it_gives_the_clean_result(home, put, text):
    put(home.settings, CLEAN)
    clean = load_settings(home, None).settings
    assert (clean.defaults.effort, clean.agents["mine"].modes) == ("high", {"ask": "Default"})
    put(home.settings, text)
    assert load_settings(home, None).settings == clean


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ('"high"', "high", 2, "not valid TOML: Invalid value; text needs quotes"),
        ('"high"', "\u201chigh\u201d", 2, "at a left double quotation mark"),
        (' "high"', '\xa0"high"', 2, "at a no-break space"),
        ('["Search"]', '["Search"', 18, "not valid TOML"),
        ("permission", "permision", 3, "key 'permision'; did you mean permission"),
        ("[defaults]", "[default]", 1, "table 'default'; did you mean defaults"),
        ("read-only", "readonly", 3, "did you mean read-only"),
        ('"local/Beta"', "7", 4, "defaults.fallback: expected text"),
        ('"low"', '"lo"', 12, "did you mean low"),
        ('["off", "low"]', '"low"', 12, "expected a list"),
        ('efforts = ["off", "low"]', "context_window = 0", 12, ">= 1"),
        ("ask =", "asks =", 15, "did you mean ask"),
        ('effort = "high"', "cost_limit = -1", 2, "cost_limit: expected a number > 0"),
        ("[defaults]", "", 2, "effort belongs under a line that says [defaults]"),
        ("[mcp.docs]", "[providers.x.models.gpt-4.1]", 17, '[providers.x.models."gpt-4.1"]'),
        ("[mcp.docs]", "[[mcp.docs]]", 17, "expected a table"),
    ],
)
def test_a_fault_is_one_line_with_its_place_and_cause(home, put, old, new, line, cause):
    put(home.settings, CLEAN.replace(old, new).replace("\n", "\r\n"))
    with pytest.raises(InvalidInput) as error:
        load_settings(home, None)
    [message] = str(error.value).splitlines()
    assert message.startswith((f"{home.settings}, line {line}:", f"{home.settings}, line {line},"))
    assert cause in message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("utf-16"), "line 1: this is not UTF-8"),
        (b"#" * (2 << 20), "at most 1 MiB"),
        (b"a = " + b"[" * 5000, "nested too deeply"),
    ],
    ids=["utf-16", "huge", "deep"],
)
def test_a_file_that_cannot_be_read_says_why(home, put, content, cause):
    put(home.settings, content)
    with pytest.raises(InvalidInput, match=cause):
        load_settings(home, None)


def test_a_pipe_or_a_dead_link_is_not_taken_for_no_settings(home):
    home.config.mkdir()
    for make in (os.mkfifo, lambda path: path.symlink_to("gone")):
        make(home.settings)
        with pytest.raises(InvalidInput, match="not a regular file"):
            load_settings(home, None)
        home.settings.unlink()
