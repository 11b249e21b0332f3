"""Talks to the strict model server through the providers alone, without a session."""

from contextlib import asynccontextmanager
from pathlib import Path

import msgspec

from midturn.core.config import Change, Config
from midturn.core.context import Context
from midturn.core.entries import ConfigEntry, MessageEntry
from midturn.core.messages import ToolResult, UserMessage, content_of
from midturn.core.resources import ToolSpec
from midturn.providers.client import body_of, send
from midturn.providers.conversation import Conversation
from midturn.providers.directory import Directory
from midturn.providers.http import Http
from midturn.providers.transcript import Transcript
from midturn.settings.home import Home
from midturn.settings.schema import Settings
from midturn.testing import ModelServer

KEY = "sk-dummy-0123456789"
APIS = ("anthropic", "openai-responses", "openai-chat", "gemini")
EFFORTS = ("off", "low", "medium", "high")
TOOLS = {
    name: ToolSpec(name, f"The {name} tool.", {"type": "object", "properties": {}})
    for name in ("read", "write", "bash")
}

_BOUND = {"prefix_binding": True, "other_model_thinking": "refuse"}
# A model's name, its provider's settings, and the rules that the server holds it to.
DIALECTS = {
    "anthropic": ({"api": "anthropic"}, _BOUND | {"system_messages": False}),
    "claude-opus-5-5": ({"like": "anthropic", "api": "anthropic"}, _BOUND),
    "claude-haiku-4-5": (
        {"like": "anthropic", "api": "anthropic"},
        {"thinking_type": "enabled", "system_messages": False},
    ),
    "openai-responses": ({"api": "openai-responses"}, {"configuration_update": False}),
    "gpt-6-astra": ({"like": "openai", "api": "openai-responses"}, {}),
    "openai-chat": ({"api": "openai-chat"}, {"strict_template": True}),
    "gpt-5": ({"like": "openai", "api": "openai-chat"}, {"max_tokens": False}),
    "gemini": ({"api": "gemini"}, {}),
    "gemini-2.5-flash": (
        {"like": "google", "api": "gemini"},
        {"thought_signatures": False, "thinking_budget": (1, 24576)},
    ),
    **{
        like: ({"like": like, "api": "openai-chat"}, {"dialect": like})
        for like in ("openrouter", "deepseek", "mistral", "ollama")
    },
    "llamacpp": ({"like": "llamacpp", "api": "openai-chat"}, {"dialect": "llama.cpp"}),
    "blind": ({"api": "openai-chat"}, {"images": False, "efforts": ()}),
}


def user(text, *images):
    return UserMessage(content_of(text, images))


def results(reply, text="done", *images):
    return [ToolResult(call.id, call.name, content_of(text, images)) for call in reply.calls]


class Wire:
    """One model of each dialect, all on one server."""

    def __init__(self, server, http):
        self.server, self.http = server, http
        self.deltas = []
        self.rendered = None
        self._transcripts = {}
        providers = {}
        for name, (provider, rules) in DIALECTS.items():
            rules = {"efforts": EFFORTS, "images": True} | rules
            server.configure(name, **rules)
            model = {"efforts": rules["efforts"], "images": rules["images"]}
            address = {"base_url": server.base_url(provider["api"]), "api_key_env": "KEY"}
            providers[f"via-{name}"] = provider | address | {"models": {name: model}}
        settings = msgspec.convert({"providers": providers}, Settings)
        self._directory = Directory(settings, {"KEY": KEY}, Home.at(Path("/nonexistent")))

    def restart(self):
        """Forget all that was encoded, as a new process would."""
        self._transcripts.clear()

    def render(self, dialect, messages, **fields):
        transcript = self._transcripts.setdefault(dialect, self._transcript(dialect))
        return transcript.render(_conversation(messages, fields))

    def render_anew(self, dialect, messages, **fields):
        return self._transcript(dialect).render(_conversation(messages, fields))

    async def ask(self, dialect, messages, outcome="ok", **fields):
        """Add the model's reply to `messages`, and return the request that the server saw."""
        self.server.respond = lambda request: outcome
        self.rendered = self.render(dialect, messages, **fields)
        body = body_of(self.rendered.request)
        messages.append(await send(self.http, self.rendered, body, self._show))
        return self.server.requests[-1]

    def _transcript(self, dialect):
        return Transcript(self._directory.target(f"via-{dialect}/{dialect}"))

    async def _show(self, kind, text):
        self.deltas.append((kind, text))


def _conversation(messages, fields):
    usual = {"system": "Be brief.", "tools": TOOLS, "effort": "high"}
    return Conversation(messages=messages, **usual | fields)


@asynccontextmanager
async def open_wire():
    http = Http()
    async with ModelServer(key=KEY) as server:
        try:
            yield Wire(server, http)
        finally:
            await http.close()


def config_note(**changed):
    """The note that the session places for a change."""
    config = Config().updated(changed)
    entry = ConfigEntry(config, changes={key: Change(None, changed[key]) for key in changed})
    context = Context([ConfigEntry(Config()), MessageEntry(user("earlier")), entry])
    return context.messages[-1]
