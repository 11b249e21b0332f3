import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from midturn.core.errors import InvalidInput
from midturn.settings.defaults import save_defaults
from midturn.settings.layers import load_settings
from midturn.settings.token import read_token


def defaults(home):
    return load_settings(home, None).settings.defaults


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_the_first_save_makes_a_private_file(home):
    values = {"model": "a/b", "effort": "High", "tools": ("read",), "options.a.b": {"c": 1}}
    save_defaults(home, values | {"agent": None})
    saved = defaults(home)
    assert (saved.model, saved.effort, saved.tools) == ("a/b", "high", ("read",))
    assert saved.options == {"a.b": {"c": 1}}
    assert (mode(home.settings), mode(home.config)) == (0o600, 0o700)


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_only_the_saved_keys_change_in_a_linked_file(home, tmp_path, put, start, end):
    text = '# mine\n[defaults]\nmodel = "a/b"  # why\nagent = "x"\n\n[presets.p]\neffort = "LOW"\n'
    real = put(tmp_path / "dotfiles/midturn.toml", start + text.replace("\n", end))
    home.config.mkdir()
    home.settings.symlink_to(real)
    save_defaults(home, {"model": "c/d", "agent": None, "options.absent": None})
    expected = text.replace("a/b", "c/d").replace('agent = "x"\n', "")
    assert real.read_bytes().decode("utf-8-sig") == expected.replace("\n", end)
    assert home.settings.is_symlink()
    assert list(real.parent.iterdir()) == [real]


@pytest.mark.parametrize(
    "text",
    [
        'defaults = { effort = "low" }',
        'defaults.effort = "low"\n[presets.p]',
        '[defaults]\neffort = "low"',
        '[defaults.options]\nold = 1\n[presets.p]\n[defaults]\neffort = "low"',
    ],
)
def test_saving_works_however_the_table_is_written(home, put, text):
    put(home.settings, text)
    save_defaults(home, {"options.new": True, "model": "a/b", "options.old": None})
    saved = defaults(home)
    assert (saved.effort, saved.model, saved.options) == ("low", "a/b", {"new": True})


@pytest.mark.parametrize(
    ("text", "values", "cause"),
    [
        ('[defaults]\npermission = "read-only\n', {"model": "a/b"}, "line 2"),
        ("[defaults]\npermision = 1\n", {"model": "a/b"}, "line 2"),
        ("", {"model": "a/b", "effort": "hihg"}, "did you mean high"),
        ("", {"modle": "a/b"}, "did you mean model"),
        ("", {"options.a": [None]}, "cannot be written as TOML"),
    ],
)
def test_a_broken_file_or_a_bad_value_changes_nothing(home, put, text, values, cause):
    put(home.settings, text)
    with pytest.raises(InvalidInput, match=cause):
        save_defaults(home, values)
    assert home.settings.read_text() == text


SAVE = """
import sys
from pathlib import Path
from midturn.settings.defaults import save_defaults
from midturn.settings.home import Home
for n in range(5):
    save_defaults(Home.at(Path(sys.argv[1])), {f"options.{sys.argv[2]}-{n}": n})
"""


@pytest.mark.slow
def test_concurrent_saves_lose_no_key_and_are_never_seen_torn(home):
    save_defaults(home, {"permission": "read-only"})
    savers = [subprocess.Popen([sys.executable, "-c", SAVE, home.config, p]) for p in "abcdefghij"]
    while any(saver.poll() is None for saver in savers):
        assert defaults(home).permission == "read-only"
    assert defaults(home).options == {f"{p}-{n}": n for p in "abcdefghij" for n in range(5)}


def test_racing_first_uses_agree_on_one_private_token(home):
    with ThreadPoolExecutor(8) as pool:
        [token] = set(pool.map(read_token, [home] * 8))
    assert len(token) == 64
    assert (list(home.data.iterdir()), mode(home.token)) == ([home.token], 0o600)
    home.token.unlink()
    assert read_token(home) != token


def test_an_edited_token_is_read_and_an_empty_one_is_refused(home, put):
    put(home.token, "\ufeffmine\r\n").chmod(0o644)
    assert (read_token(home), mode(home.token)) == ("mine", 0o600)
    put(home.token, "\n")
    with pytest.raises(InvalidInput, match="delete it"):
        read_token(home)
