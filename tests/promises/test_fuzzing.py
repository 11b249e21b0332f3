"""Coverage-guided fuzzing of the parsers that read what others send."""

import json
import re
import sys
from importlib.util import find_spec

import aiohttp
import pytest

from midturn.providers.apis.registry import load_api
from midturn.providers.client import body_of
from midturn.testing import Call, Failure, Reply
from tests.promises.size import SEED, size
from tests.support import pi
from tests.support.cli import started
from tests.support.wire import APIS, KEY, open_wire, user

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(0),
    pytest.mark.skipif(not find_spec("atheris"), reason="atheris has no build for this Python"),
]

REPLIES = [
    Reply(["a", "b"], thinking="hmm", calls=[Call("read", {"path": "a"}), Call("bash")]),
    Reply("a", thinking="hmm", redacted=True, stop="length"),
    Failure.overloaded().in_stream("a"),
]
FRAMES = [
    {"jsonrpc": "2.0", "id": 1, "method": "m", "params": {}},
    {"id": "1", "error": {"code": 1, "message": "no", "data": 1}},
    {"type": "control_request", "request_id": "r", "request": {"subtype": "can_use_tool"}},
    {"type": "control_response", "response": {"request_id": "1", "subtype": "error", "error": "e"}},
]


async def streams(api):
    async with open_wire() as wire, aiohttp.ClientSession() as client:
        wire.server.script(*REPLIES)
        request = wire.render(api, [user("go")]).request
        url = request.target.base_url + load_api(api).path(request.target)
        headers = load_api(api).headers(request) | {"authorization": f"Bearer {KEY}"}
        answers = [await client.post(url, data=body_of(request), headers=headers) for _ in REPLIES]
        assert [answer.status for answer in answers] == [200] * len(REPLIES)
        return [await answer.read() for answer in answers]


def pi_files():
    file = pi.PiFile()
    file.model("anthro/alpha")
    file.add("thinking_level_change", thinkingLevel="high")
    image = {"type": "image", "data": "aGk=", "mimeType": "image/png"}
    first = file.say({"role": "user", "content": [pi.text("look"), image]})
    file.say(pi.assistant({"type": "thinking", "thinking": "hmm"}, pi.call()), pi.result("seen"))
    file.add("compaction", summary="so far", firstKeptEntryId=first, tokensBefore=9)
    file.add("branch_summary", fromId=first, summary="elsewhere")
    file.add("custom", customType="mine", data={"a": 1})
    file.add("custom_message", customType="note", content="noted", display=True)
    file.add("label", targetId=first, label="start")
    file.add("session_info", name="named")
    return [bytes(file), bytes(file).replace(b'"version":3', b'"version":1')]


async def samples(target):
    if target == "frames":
        return [json.dumps(frame).encode() for frame in FRAMES]
    if target == "events":
        return [b"\xef\xbb\xbfdata: a\r\ndata:b\r\n\r\n: comment\revent: e\ndata\n\n"]
    return pi_files() if target == "pi" else await streams(target)


@pytest.mark.parametrize("target", ["events", *APIS, "frames", "pi"])
async def test_any_bytes_are_refused_or_usable(target, tmp_path, pytestconfig):
    for number, sample in enumerate(await samples(target)):
        (tmp_path / str(number)).write_bytes(sample)
    runs = size("FUZZ_RUNS", 600)
    flags = [f"-runs={runs}", f"-seed={SEED + 1}", f"-artifact_prefix={tmp_path}/"]
    flags += ["-timeout=30", "-rss_limit_mb=1024", "-max_len=16384", "-verbosity=1"]
    program = (sys.executable, "-m", "tests.promises.fuzz", target)
    async with started(tmp_path, *flags, program=program, cwd=pytestconfig.rootpath) as fuzzer:
        out, err = (each.decode(errors="replace") for each in await fuzzer.communicate())
    assert fuzzer.returncode == 0, out + err[-3000:]
    print(target, re.search(rf"#{runs}\s+DONE\s+cov: \d+", err)[0])
