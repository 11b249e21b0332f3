"""A store as format 1 wrote it, which every later release must open whole. Never make it again.

Its one session died in a turn. It has every kind of entry, event and waiting item of that format,
and `contents.json` is what was put into it.
"""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

import midturn
from midturn.testing import ModelServer
from tests.support.sessions import ask

SAMPLE = Path(__file__).with_name("format_1")


@pytest.fixture
def url(tmp_path):
    return str(shutil.copy(SAMPLE / "store.db", tmp_path))


def narrowed(found, known):
    """`found` without the fields that later releases added."""
    if isinstance(found, dict) and isinstance(known, dict):
        return {key: narrowed(value, known[key]) for key, value in found.items() if key in known}
    if isinstance(found, list) and isinstance(known, list):
        return [narrowed(*pair) for pair in zip(found, known, strict=True)]
    return found


async def test_every_value_is_read_back(store):
    known = json.loads((SAMPLE / "contents.json").read_bytes())
    found = json.loads(msgspec.json.encode(await store.dump(await store.find("sample"))))
    assert narrowed(found, known) == known


async def test_its_session_goes_on(url, tmp_path):
    async with ModelServer() as server:
        (tmp_path / "settings.toml").write_text(server.settings())
        async with midturn.open(home=tmp_path, store=url) as runtime:
            await ask(await runtime.resume("sample"), "<resumed>")
    last = server.requests[-1]
    assert (last.api, last.model, last.effort, last.refusal) == ("gemini", "beta", "low", None)
    closings = [result.text.partition(":")[0] for result in last.results[-3:]]
    assert closings == ["Interrupted", "Monday", "Not run"]
    marks = ["They looked", "<pending>", "<steer>", "<next_turn>", "<resumed>", "<follow_up>"]
    assert sorted(marks, key=last.text.index) == marks
