import pytest

from tests.support.cli import cli

pytestmark = pytest.mark.usefixtures("in_project")


@pytest.mark.slow
async def test_a_fork_keeps_the_history_when_its_origin_is_renamed_and_deleted(server):
    await cli("run", "--name", "a", "first")
    await cli("append", "a", "a note", stdin=b"and more")
    fork = (await cli("fork", "a")).out.strip()
    await cli("rename", "a", "alpha")
    assert "did you mean 'alpha'" in (await cli("delete", fork, "alpah")).refusal
    assert "--session" in (await cli("run", "--name", "alpha", "hi")).refusal
    await cli("delete", "alpha")
    await cli("run", "--session", fork, "second")
    assert "first" in server.requests[1].text
    assert "a note\n\nand more" in server.requests[1].text
    assert [each["id"] for each in (await cli("sessions", "--json")).json] == [fork]


@pytest.mark.slow
async def test_compact_replaces_the_old_history_in_the_next_request(server):
    server.script("one", "two", "The gist.")
    await cli("run", "--name", "a", "first")
    await cli("run", "--continue", "second")
    await cli("set", "a", "keep_tokens=0")
    assert "The gist." in (await cli("compact", "a", "keep", "the names")).out
    await cli("run", "--continue", "third")
    assert "keep the names" in server.requests[2].text
    assert "The gist." in server.requests[-1].text
    assert "first" not in server.requests[-1].text


async def test_a_name_that_is_taken_is_bad_input(tmp_path):
    for name in "ab":
        await cli("run", "--name", name, "hi")
    await cli("export", "b", "-o", file := tmp_path / "b.jsonl")
    for words in (["rename", "b"], ["fork", "b", "--name"], ["import", file, "--name"]):
        assert "another session is named 'a'" in (await cli(*words, "a")).refusal
    assert [each["name"] for each in (await cli("sessions", "--json")).json] == ["b", "a"]
