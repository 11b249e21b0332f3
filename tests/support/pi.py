"""Pi's session files, written line by line, and the real Pi."""

import json
import os

from tests.support.agents import program
from tests.support.cli import ended, started


def text(words):
    return {"type": "text", "text": words}


def user(words):
    return {"role": "user", "content": [text(words)]}


def assistant(*content, model="alpha", **more):
    usage = {"input": 30, "output": 5, "cacheRead": 7, "cacheWrite": 0, "cost": {"total": 0.25}}
    blocks = [text(block) if isinstance(block, str) else block for block in content]
    served = {"api": "anthropic-messages", "provider": "anthro", "model": model, "usage": usage}
    return {"role": "assistant", "content": blocks, **served, "stopReason": "stop", **more}


def call(call_id="c1"):
    return {"type": "toolCall", "id": call_id, "name": "read", "arguments": {"path": "a.txt"}}


def result(words, call_id="c1"):
    fields = {"toolCallId": call_id, "toolName": "read", "isError": False}
    return {"role": "toolResult", "content": [text(words)], **fields}


class PiFile:
    """Each record is a child of the one before it, unless `leaf` is moved."""

    def __init__(self, cwd="/nowhere", **header):
        self.header = {"type": "session", "version": 3, "id": "s1", "cwd": str(cwd), **header}
        self.records, self.leaf = [], None

    def add(self, type, **fields):
        place = {"id": f"e{len(self.records)}", "parentId": self.leaf}
        self.records.append(
            {"type": type, **place, "timestamp": "2026-03-01T10:00:00.250Z", **fields}
        )
        self.leaf = self.records[-1]["id"]
        return self.leaf

    def say(self, *messages):
        """Gives the id of the last."""
        return [self.add("message", message=message) for message in messages][-1]

    def model(self, name):
        provider, _, model = name.partition("/")
        return self.add("model_change", provider=provider, modelId=model)

    def lines(self):
        compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
        return [compact.encode(each).encode() + b"\n" for each in [self.header, *self.records]]

    def __bytes__(self):
        return b"".join(self.lines())

    def save(self, folder):
        (path := folder / "séance de travail.jsonl").write_bytes(bytes(self))
        return path


async def run_pi(server, folder, cwd, *arguments):
    """One run of Pi against `server`, with `folder` as its HOME. Gives what it printed."""
    models = [
        {"id": name, "reasoning": True, "input": ["text", "image"]} for name in ("alpha", "beta")
    ]
    providers = {
        name: {"baseUrl": server.base_url(ours), "api": api, "apiKey": "dummy", "models": models}
        for name, ours, api in [
            ("chat", "openai-chat", "openai-completions"),
            ("anthro", "anthropic", "anthropic-messages"),
        ]
    }
    (own := folder / ".pi" / "agent").mkdir(parents=True, exist_ok=True)
    (own / "models.json").write_text(json.dumps({"providers": providers}))
    (own / "settings.json").write_text('{"defaultProvider": "chat", "defaultModel": "alpha"}')
    environ = {"HOME": str(folder), "TMPDIR": str(folder), "PATH": os.environ["PATH"]}
    environ |= {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}
    async with started(*arguments, program=[program("pi")], cwd=cwd, env=environ) as process:
        ran = await ended(process)
    assert ran.code == 0, ran.err
    return ran.out
