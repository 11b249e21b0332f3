"""The real Claude Code, set up against a model server."""

from midturn.testing import Call
from tests.support.agents import agent_table, program


class ClaudeRig:
    name = "claude"
    models = {"sonnet": "claude-sonnet-5-6", "opus": "claude-opus-5-6"}  # noqa: RUF012
    efforts = ("low", "medium", "high", "xhigh", "max")
    command = None  # another way to run the program, such as through setpriv

    def settings(self, server, home, **env):
        home.mkdir(parents=True, exist_ok=True)
        env = {
            "HOME": home,
            "ANTHROPIC_BASE_URL": server.url,
            "ANTHROPIC_API_KEY": server.key or "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            **env,
        }
        given = {name: value for name, value in env.items() if value is not None}
        return agent_table(self.name, self.command or [program(self.name)], given)

    def write(self, path, text):
        return Call("Write", {"file_path": str(path), "content": text})

    def edit(self, path, old, new):
        return Call("Edit", {"file_path": str(path), "old_string": old, "new_string": new})

    def read(self, path):
        return Call("Read", {"file_path": str(path)})

    def run(self, command):
        return Call("Bash", {"command": command})

    def effort(self, request):
        return request.effort


RIG = ClaudeRig()
