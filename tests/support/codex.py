"""The real Codex, set up against a model server."""

from midturn.testing import Call
from tests.support.agents import agent_table, program

PROVIDER = """
[model_providers.scripted]
name = "scripted"
base_url = "{url}"
wire_api = "responses"
env_key = "SCRIPTED_API_KEY"
request_max_retries = 0
stream_max_retries = {retries}
"""


class CodexRig:
    name = "codex"
    # Between these two, Codex does not compact on a switch.
    models = {"gpt-6.1-sol": "gpt-6.1-sol", "gpt-6.1-terra": "gpt-6.1-terra"}  # noqa: RUF012
    efforts = ("low", "medium", "high", "xhigh", "max")

    def settings(self, server, home, config="", retries=0):
        """`config` is more of the user's own config.toml."""
        (home / ".codex").mkdir(parents=True, exist_ok=True)
        provider = PROVIDER.format(url=server.base_url("openai-responses"), retries=retries)
        text = f'model_provider = "scripted"\n{config}\n{provider}'
        (home / ".codex" / "config.toml").write_text(text)
        env = {"HOME": home, "SCRIPTED_API_KEY": server.key or "dummy"}
        return agent_table(self.name, [program(self.name)], env)

    def write(self, path, text):
        lines = "".join(f"+{line}\n" for line in text.splitlines())
        return self.patch(f"*** Add File: {path}\n{lines}")

    def edit(self, path, old, new):
        return self.patch(f"*** Update File: {path}\n@@\n-{old}\n+{new}\n")

    def patch(self, changes):
        return Call("apply_patch", f"*** Begin Patch\n{changes}*** End Patch\n", custom=True)

    def read(self, path):
        return self.run(f"cat {path}")

    def run(self, command, **more):
        return Call("exec_command", {"cmd": command, "login": False, **more})

    def effort(self, request):
        return request.effort


RIG = CodexRig()
