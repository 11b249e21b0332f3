"""The real opencode, Gemini CLI and Qwen Code, each set up against a model server."""

import json

from midturn.testing import Call
from tests.support.agents import agent_table, program


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


class AcpRig:
    """`settings` takes more of the agent's own settings as `own`."""

    def settings(self, server, home, **own):
        write_json(home / self.file, self.own_settings(server) | own)
        server.ignore = lambda request, earlier=server.ignore: (
            self.is_aside(request) or earlier(request)
        )
        env = {"HOME": home, **self.env(server)}
        return agent_table(self.name, [program(self.name), *self.arguments], env)

    def is_aside(self, request):
        return request.api == self.api and request.model == "aside"

    def write(self, path, text):
        return Call("write_file", {"file_path": str(path), "content": text})

    def edit(self, path, old, new):
        return Call("edit", {"file_path": str(path), "old_string": old, "new_string": new})

    def read(self, path):
        return Call("read_file", {"file_path": str(path)})

    def run(self, command):
        return Call("run_shell_command", {"command": command, "description": "a command"})

    def effort(self, request):
        return request.effort


class OpencodeRig(AcpRig):
    name, api, arguments, file = (
        "opencode",
        "openai-chat",
        ("acp",),
        ".config/opencode/opencode.json",
    )
    models = {"mock/m1": "m1", "mock/m2": "m2"}  # noqa: RUF012
    efforts = ("low", "medium", "high")

    def own_settings(self, server):
        model = {
            "reasoning": True,
            "variants": {level: {"reasoningEffort": level} for level in self.efforts},
            "limit": {"context": 200_000, "output": 8000},
            "modalities": {"input": ["text", "image"], "output": ["text"]},
        }
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": server.base_url(self.api), "apiKey": server.key or "dummy"},
            "models": {"m1": model, "m2": model, "simple": {}, "aside": {}},
        }
        return {
            "model": "mock/m1",
            "small_model": "mock/aside",
            "enabled_providers": ["mock"],
            "provider": {"mock": provider},
        }

    def env(self, server):
        off = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        return {f"OPENCODE_DISABLE_{name}": "1" for name in off} | {"npm_config_offline": "true"}

    def write(self, path, text):
        return Call("write", {"filePath": str(path), "content": text})

    def edit(self, path, old, new):
        return Call("edit", {"filePath": str(path), "oldString": old, "newString": new})

    def read(self, path):
        return Call("read", {"filePath": str(path)})

    def run(self, command):
        return Call("bash", {"command": command, "description": "a command"})


class GeminiRig(AcpRig):
    name, api, arguments, file = "gemini", "gemini", ("--acp",), ".gemini/settings.json"
    models = {name: name for name in ("gemini-2.5-pro", "gemini-3.8-flash")}  # noqa: RUF012
    efforts = ()

    def own_settings(self, server):
        return {
            "model": {"name": "gemini-2.5-pro"},
            "security": {
                "auth": {"selectedType": "gemini-api-key"},
                "folderTrust": {"enabled": False},
            },
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "maxAttempts": 1},
        }

    def env(self, server):
        return {"GEMINI_API_KEY": server.key or "dummy", "GOOGLE_GEMINI_BASE_URL": server.url}

    def edit(self, path, old, new):
        return Call("replace", super().edit(path, old, new).arguments | {"instruction": "Edit it"})


class QwenRig(AcpRig):
    name, api, arguments, file = "qwen", "openai-chat", ("--acp",), ".qwen/settings.json"
    models = {"m1(openai)": "m1", "m2(openai)": "m2"}  # noqa: RUF012
    efforts = ("low", "medium", "high")

    def own_settings(self, server):
        shared = {
            "baseUrl": server.base_url(self.api),
            "envKey": "OPENAI_API_KEY",
            "generationConfig": {"maxRetries": 0, "modalities": {"image": True}},
        }
        models = [{"id": name, "name": name, **shared} for name in ("m1", "m2", "aside")]
        return {
            "security": {"auth": {"selectedType": "openai"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
            "model": {"name": "m1"},
            "fastModel": "aside",
            "modelProviders": {"openai": models},
        }

    def env(self, server):
        return {"OPENAI_API_KEY": server.key or "dummy"}


OPENCODE, GEMINI, QWEN = RIGS = OpencodeRig(), GeminiRig(), QwenRig()
