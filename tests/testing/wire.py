"""A bare HTTP client for the model server, and the pieces that request bodies are made of."""

import json

APIS = ("anthropic", "openai-responses", "openai-chat", "gemini")
PATHS = {
    "anthropic": "/v1/messages?beta=true",
    "openai-responses": "/v1/responses",
    "openai-chat": "/v1/chat/completions",
}
HISTORY = {"openai-responses": "input", "gemini": "contents"}


def user(content="hi"):
    return {"role": "user", "content": content}


def assistant(content="hello", **fields):
    return {"role": "assistant", "content": content, **fields}


def system(content="note", **fields):
    return {"role": "system", "content": content, **fields}


def text(value):
    return {"type": "text", "text": value}


def turn(role, *parts):
    return {"role": role, "parts": [{"text": p} if isinstance(p, str) else p for p in parts]}


def prompt(api, words="hi"):
    return turn("user", words) if api == "gemini" else user(words)


class Client:
    def __init__(self, server, http):
        self.server = server
        self.http = http

    async def post(self, api, history=None, *, model="alpha", stream=False, headers=(), **fields):
        """Send a request; only what differs from the least valid one need be given."""
        body = {HISTORY.get(api, "messages"): [prompt(api)] if history is None else history}
        if api == "gemini":
            method = "streamGenerateContent?alt=sse" if stream else "generateContent"
            path = f"/v1beta/models/{model}:{method}"
        else:
            path = PATHS[api]
            body |= {"model": model, "stream": stream}
        if api == "anthropic":
            body["max_tokens"] = 32000
        return await self.http.post(
            self.server.url + path,
            data=json.dumps(body | fields),
            headers={"anthropic-version": "2023-06-01", **dict(headers)},
        )

    async def ask(self, api, history=None, **fields):
        """The answer to a request that must be accepted."""
        response = await self.post(api, history, **fields)
        assert response.status == 200, await response.text()
        return await response.json()

    async def record(self, api, history=None, **fields):
        """The server's record of a request that must be accepted."""
        await self.ask(api, history, **fields)
        return self.server.requests[-1]

    async def twins(self, api, words, refused, accepted):
        """One request is refused with these words and its twin is not. Return the refusal."""
        responses = []
        for case in (refused, accepted):
            fields = dict(case) if isinstance(case, dict) else {"history": case}
            switches = fields.pop("rules", {})
            self.server.configure(**switches)
            responses.append(await self.post(api, **fields))
            await responses[-1].read()
        assert responses[0].status >= 400
        assert words in await responses[0].text()
        assert responses[1].status == 200, await responses[1].text()
        assert self.server.refusals[-1] is self.server.requests[-2]
        return responses[0]
