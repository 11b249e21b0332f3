"""Pi, set up against the model server."""

from benchmarks.bench import PROGRAMS, WINDOW

ENV = {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}


def set_up(bench):
    """Gives the function that runs and measures Pi."""
    provider = {
        "baseUrl": bench.server.base_url("openai-chat"),
        "api": "openai-completions",
        "apiKey": "dummy",
        "models": [{"id": "large", "contextWindow": WINDOW}],
    }
    folder = bench.home / ".pi/agent"
    bench.write(folder / "models.json", {"providers": {"chat": provider}})
    bench.write(folder / "settings.json", {"defaultProvider": "chat", "defaultModel": "large"})
    return lambda *arguments: bench.measure(PROGRAMS / "pi", *arguments, env=ENV)
