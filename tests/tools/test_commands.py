import pytest

from midturn.tools.commands import starts_with


def test_a_prefix_covers_plain_commands_that_start_with_its_words():
    for command in ("pip install", " pip  install 'a>=1; b' \"c d\" x#y *.whl\n", "'pip' install"):
        assert starts_with(command, "pip install")


@pytest.mark.parametrize(
    "rest",
    [
        *("er", " a; ls", " a && ls", " a | sh", " a &", " a\nls", " $(ls)", " `ls`", ' "$(ls)"'),
        *(" > a", " < a", " <(ls)", " $X", " 'open", " \\'; ls; \\'", " # '\nls\n'", "\u00a0a"),
    ],
)
def test_nothing_can_ride_along(rest):
    assert not starts_with(f"pip install{rest}", "pip install")


def test_assignments_and_empty_prefixes_cover_nothing():
    assert not starts_with("A=1 pip install", "pip install")
    assert not starts_with("A=1 pip install", "A=1 pip")
    assert not starts_with("ls", " ")
    assert not starts_with("pip", "pip install")
